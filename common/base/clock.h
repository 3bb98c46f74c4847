// The system's clocks, for drivers and tools. A core is told the time instead.
#pragma once

#include "common/base/instant.h"

#include <time.h>

// Never goes back, and stands still while the machine is suspended.
uint64_t steady_us(void);
// Never goes back, and counts a suspend too.
uint64_t since_boot_us(void);
// Unix time. It can jump.
uint64_t wall_us(void);

Instant instant_now(void);
struct timespec timespec_of(uint64_t us);

static inline uint64_t steady_ms(void) {
    return steady_us() / US_PER_MS;
}

static inline int64_t wall_s(void) {
    return (int64_t)(wall_us() / US_PER_S);
}
