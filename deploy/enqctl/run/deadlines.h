// The one rule for when a command must be gone.
//
// The lock cannot pass to anyone else until a lease after `confirmed_us`, the time at which enqctl
// sent the last request that a server confirmed. Every deadline counts from there, and none from
// when a process noticed something. So it does not matter who pauses, or when.
//
//     confirmed                       SIGTERM <- grace -> SIGKILL   backstop   earliest expiry
//     0                               40 to 90%           90%       95%        100% of the lease
//
// Times are by since_boot_us, so that a suspended host finds its deadlines passed.
#pragma once

#include "common/base/clock.h"

enum {
    DEFAULT_GRACES_PER_LEASE = 10,
    GRACES_PER_LEASE_MIN = 2, // Confirmations come up to a quarter of the lease apart.
    KILL_PERCENT_OF_LEASE = 90,
    BACKSTOP_PERCENT_OF_LEASE = 95,
};

typedef struct {
    uint64_t confirmed_us;
    uint32_t lease_ms;
    uint32_t grace_ms;
} Deadlines;

static inline uint64_t deadline_at_percent_us(Deadlines deadlines, unsigned percent) {
    return deadlines.confirmed_us + deadlines.lease_ms * US_PER_MS * percent / 100;
}

static inline uint64_t kill_deadline_us(Deadlines deadlines) {
    return deadline_at_percent_us(deadlines, KILL_PERCENT_OF_LEASE);
}

static inline uint64_t term_deadline_us(Deadlines deadlines) {
    return kill_deadline_us(deadlines) - deadlines.grace_ms * US_PER_MS;
}

static inline uint64_t backstop_deadline_us(Deadlines deadlines) {
    return deadline_at_percent_us(deadlines, BACKSTOP_PERCENT_OF_LEASE);
}
