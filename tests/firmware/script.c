/* The firmware in virtual time, two seconds before its clock wraps, with a ceiling of 90.
 * On stdin, `@MS Y` lets MS pass with the sensor at Y, and `|` blocks or frees the outgoing wire.
 * Other lines are commands. After each `@` it prints `=` and the output on the pin. */
#include <stdio.h>
#include <stdlib.h>

#include "loopbench.h"

static float reading = 20.0f, pin = -1.0f;
static bool blocked;
static int waiting = -1;

static float read_sensor(void) { return reading; }
static void write_output(float output) { pin = output; }
static bool write_byte(uint8_t byte) { return !blocked && putchar(byte) != EOF; }

static int read_byte(void) {
    int byte = waiting;
    waiting = -1;
    return byte;
}

int main(void) {
    static lb_device device;
    lb_config config = lb_defaults();
    config.read_sensor = read_sensor, config.write_output = write_output;
    config.read_byte = read_byte, config.write_byte = write_byte;
    config.ceiling = 90.0f, config.measurement_unit = "deg C";
    lb_begin(&device, &config);
    uint32_t now_ms = UINT32_MAX - 1999;
    lb_poll(&device, now_ms);
    for (int byte; (byte = getchar()) != EOF;) {
        char step[64], *rest;
        if (byte == '@' && fgets(step, sizeof step, stdin)) {
            now_ms += (uint32_t)strtoul(step, &rest, 10);
            reading = strtof(rest, NULL);
            lb_poll(&device, now_ms);
            printf("=%.9g\n", (double)pin);
        } else if (byte == '|') {
            blocked = !blocked;
        } else {
            waiting = byte;
            lb_poll(&device, now_ms);
        }
    }
    return 0;
}
