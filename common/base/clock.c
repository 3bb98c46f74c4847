#include "common/base/clock.h"

enum {
    NS_PER_US = 1000
};

static uint64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / NS_PER_US;
}

uint64_t steady_us(void) {
    return read_us(CLOCK_MONOTONIC);
}

uint64_t since_boot_us(void) {
    return read_us(CLOCK_BOOTTIME);
}

uint64_t wall_us(void) {
    return read_us(CLOCK_REALTIME);
}

Instant instant_now(void) {
    return (Instant){steady_us(), wall_us()};
}

struct timespec timespec_of(uint64_t us) {
    return (struct timespec){(time_t)(us / US_PER_S), (long)(us % US_PER_S * NS_PER_US)};
}
