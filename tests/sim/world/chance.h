// The one source of randomness in a simulation, so that a seed decides everything.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void chance_seed(uint64_t seed);
uint64_t any_number(void);

// From 0 to count - 1.
static inline uint64_t any_below(uint64_t count) {
    return any_number() % count;
}

static inline uint64_t any_between(uint64_t low, uint64_t high) {
    return low + any_below(high - low + 1);
}

static inline bool one_in(uint64_t count) {
    return any_below(count) == 0;
}

// Each order of magnitude is about as likely as the next: races are short, and timeouts long.
uint64_t any_scale(uint64_t low, uint64_t high);
