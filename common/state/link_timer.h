// The timing of a replication link. Everything derives from enq/failover_timeout.
#pragma once

#include "common/base/instant.h"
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
} LinkTimer;

static inline LinkTimer timer_start(Instant now, uint32_t timeout_ms) {
    return (LinkTimer){now, timeout_ms * US_PER_MS, now.steady_us, now.steady_us};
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

// Silence counts only while this process runs: what it slept through proves nothing.
static inline uint64_t timer_silence_us(const LinkTimer *timer, uint64_t heard_us) {
    return timer->now.steady_us - MAX_OF(heard_us, timer->awake_since_us);
}

static inline bool timer_is_silent(const LinkTimer *timer, uint64_t heard_us) {
    return timer_silence_us(timer, heard_us) >= timer->timeout_us;
}

// The next ping, or the moment when something last heard at `heard_us` will count as silent.
static inline uint64_t timer_next_us(const LinkTimer *timer, uint64_t heard_us) {
    if (timer_is_silent(timer, heard_us))
        return timer->next_ping_us;
    uint64_t left_us = timer->timeout_us - timer_silence_us(timer, heard_us);
    return MIN_OF(timer->next_ping_us, timer->now.steady_us + left_us);
}
