/* The firmware on a pseudo-terminal, wired to a quick heater. It prints the port's path, and
 * appends each change of the heater's power to the file named by its argument. */
#define _XOPEN_SOURCE 700
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "loopbench.h"

static const float AMBIENT = 20.0f, GAIN = 0.8f, TAU_S = 0.4f;
static float temperature = 20.0f, power = -1.0f;
static int port;
static FILE *truth;

static float read_sensor(void) { return temperature; }

static void write_output(float output) {
    if (output != power) fprintf(truth, "%g\n", (double)output), fflush(truth);
    power = output;
}

static int read_byte(void) {
    uint8_t byte;
    return read(port, &byte, 1) == 1 ? byte : -1;
}

static bool write_byte(uint8_t byte) { return write(port, &byte, 1) == 1; }

static uint32_t millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000 + (uint32_t)(now.tv_nsec / 1000000);
}

int main(int count, char **words) {
    struct termios raw;
    port = posix_openpt(O_RDWR | O_NOCTTY);
    if (count != 2 || port < 0 || grantpt(port) || unlockpt(port)) return 1;
    /* Held open, so that the port outlives each program that uses it. */
    int far_end = open(ptsname(port), O_RDWR | O_NOCTTY);
    if (tcgetattr(far_end, &raw) || !(truth = fopen(words[1], "w"))) return 1;
    cfmakeraw(&raw);
    if (tcsetattr(far_end, TCSANOW, &raw) || fcntl(port, F_SETFL, O_NONBLOCK)) return 1;
    fputs("power\n", truth);

    static lb_device device;
    lb_config config = lb_defaults();
    config.read_sensor = read_sensor, config.write_output = write_output;
    config.read_byte = read_byte, config.write_byte = write_byte;
    config.period_ms = 20, config.measurement_unit = "°C", config.output_unit = "%";
    lb_begin(&device, &config);
    puts(ptsname(port)), fflush(stdout);
    for (uint32_t boot_ms = millis(), then_ms = 0;; usleep(1000)) {
        for (uint32_t now_ms = millis() - boot_ms; then_ms < now_ms; then_ms++) {
            temperature += 0.001f * (AMBIENT + GAIN * power - temperature) / TAU_S;
        }
        lb_poll(&device, then_ms);
    }
}
