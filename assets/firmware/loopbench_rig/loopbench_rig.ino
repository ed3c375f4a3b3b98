// A control loop that loopbench can tune. Fill in the three numbered parts for your rig.
//
// As it comes: a heater's transistor on pin 3, a TMP36 on A0, and 3.3 V on AREF (the TCLab shield's
// wiring). Software can fail with the output on, so give anything that can burn a thermal cut-out.

#include "loopbench.h"

#ifdef ARDUINO_AVR_UNO
#include <avr/wdt.h>
#endif

const uint8_t SENSOR_PIN = A0;
const uint8_t OUTPUT_PIN = 3;

// 1. Read the sensor. Return NAN for a reading that cannot be true: that stops the output.
//    Take no more than 3 ms, or commands may be lost; start a slow conversion and fetch it next time.
float readSensor() {
  const int READS = 8;
  long sum = 0;
  for (int k = 0; k < READS; k++) sum += analogRead(SENSOR_PIN);
  float millivolts = sum * (3300.0f / 1024.0f / READS);
  float celsius = (millivolts - 500.0f) / 10.0f;
  // Outside the TMP36's range, a wire is broken or shorted.
  return celsius < -40.0f || celsius > 150.0f ? NAN : celsius;
}

// 2. Write the output, which lies between output_min and output_max.
void writeOutput(float percent) {
  analogWrite(OUTPUT_PIN, (int)(percent * 2.55f + 0.5f));
}

int readByte() {
  return Serial.read();
}

bool writeByte(uint8_t value) {
  return Serial.availableForWrite() > 0 && Serial.write(value) == 1;
}

lb_device device;

void setup() {
  // 3. Set up the pins, and describe the rig.
  pinMode(OUTPUT_PIN, OUTPUT);
#ifdef __AVR__
  analogReference(EXTERNAL);
#endif
  lb_config config = lb_defaults();
  config.period_ms = 50;
  config.output_min = 0;
  config.output_max = 100;
  config.output_off = 0;
  config.ceiling = 90;  // The board stops by itself above this; INFINITY for no ceiling.
  config.p = 2;
  config.i = 0.1;
  config.d = 0;
  config.measurement_unit = "°C";
  config.output_unit = "%";

  config.read_sensor = readSensor;
  config.write_output = writeOutput;
  config.read_byte = readByte;
  config.write_byte = writeByte;
  lb_begin(&device, &config);
  Serial.begin(115200);
#ifdef ARDUINO_AVR_UNO
  // A sketch that hangs would leave the output on. This resets the board, which boots stopped.
  wdt_enable(WDTO_1S);
#endif
}

// Keep delay() out of here.
void loop() {
  lb_poll(&device, millis());
#ifdef ARDUINO_AVR_UNO
  wdt_reset();
#endif
}
