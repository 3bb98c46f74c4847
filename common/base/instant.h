// The time, as the cores are told it. They read no clock themselves.
#pragma once

#include <stdint.h>

#define US_PER_MS ((uint64_t)1000)
#define US_PER_S (1000 * US_PER_MS)
#define NEVER UINT64_MAX

typedef struct {
    uint64_t steady_us; // Monotonic; the only clock that decisions use.
    uint64_t wall_us;   // For display, and as the floor of a new table's tokens.
} Instant;
