// The timing of a replication link, and of the checks of the disk. A link's times derive from
// enq/failover_timeout.
#pragma once

#include "common/base/instant.h"
#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdbool.h>

enum {
    PINGS_PER_TIMEOUT = 5
};

typedef struct {
    Instant now;
    uint64_t timeout_us;
    uint64_t awake_since_us; // This process's start, or the end of its last stall.
    uint64_t next_ping_us;
    uint64_t next_check_us;
} LinkTimer;

static inline LinkTimer timer_start(Instant now, uint32_t timeout_ms) {
    return (LinkTimer){now, timeout_ms * US_PER_MS, now.steady_us, now.steady_us, now.steady_us};
}

static inline uint64_t timer_interval_us(const LinkTimer *timer) {
    return timer->timeout_us / PINGS_PER_TIMEOUT;
}

static inline void timer_set_time(LinkTimer *timer, Instant now) {
    if (now.steady_us - timer->now.steady_us > timer->timeout_us / 2)
        timer->awake_since_us = now.steady_us;
    timer->now = now;
}

// True once in each interval.
static inline bool timer_take_ping(LinkTimer *timer) {
    if (timer->now.steady_us < timer->next_ping_us)
        return false;
    timer->next_ping_us = timer->now.steady_us + timer_interval_us(timer);
    return true;
}

// True once in each FILE_CHECK_INTERVAL_MS.
static inline bool timer_take_check(LinkTimer *timer) {
    if (timer->now.steady_us < timer->next_check_us)
        return false;
    timer->next_check_us = timer->now.steady_us + FILE_CHECK_INTERVAL_MS * US_PER_MS;
    return true;
}

// Silence counts only while this process runs: what it slept through proves nothing.
static inline uint64_t timer_silence_us(const LinkTimer *timer, uint64_t heard_us) {
    return timer->now.steady_us - MAX_OF(heard_us, timer->awake_since_us);
}

// The next ping or check.
static inline uint64_t timer_next_tick_us(const LinkTimer *timer) {
    return MIN_OF(timer->next_ping_us, timer->next_check_us);
}

// The next tick, or the moment when something last heard at `heard_us` will have been silent for
// `timeout_us`.
static inline uint64_t timer_next_us(const LinkTimer *timer, uint64_t heard_us,
                                     uint64_t timeout_us) {
    uint64_t silence_us = timer_silence_us(timer, heard_us);
    if (silence_us >= timeout_us)
        return timer_next_tick_us(timer);
    return MIN_OF(timer_next_tick_us(timer), timer->now.steady_us + timeout_us - silence_us);
}
