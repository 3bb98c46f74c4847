// Waking a sleeping thread can cost more than serving a request. So after a write, a loop polls
// for a moment before it sleeps, as long as the answer has lately come within that moment.
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    LINGER_US = 80,
    LINGERS_SKIPPED_MAX = 255,
};

typedef struct {
    uint64_t until_us; // 0 unless it lingers.
    unsigned penalty;  // Doubles with each moment spent in vain.
    unsigned to_skip;
} Linger;

// Call in each pass. `wrote` starts a wait for an answer, and `answered` ends it.
// Returns true if the loop should not sleep.
static inline bool linger_pass(Linger *linger, uint64_t now_us, bool answered, bool wrote) {
    if (linger->until_us != 0 && answered) {
        *linger = (Linger){0};
    } else if (linger->until_us != 0 && now_us >= linger->until_us) {
        unsigned penalty = MIN_OF(2 * linger->penalty + 1, LINGERS_SKIPPED_MAX);
        *linger = (Linger){.penalty = penalty, .to_skip = penalty};
    }
    if (wrote && linger->to_skip > 0)
        linger->to_skip--;
    else if (wrote)
        linger->until_us = now_us + LINGER_US;
    return linger->until_us != 0;
}
