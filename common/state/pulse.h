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
} Pulse;

static inline Pulse pulse_start(Instant now, uint32_t timeout_ms) {
    return (Pulse){now, timeout_ms * US_PER_MS, now.steady_us, now.steady_us};
}

static inline uint64_t pulse_interval_us(const Pulse *pulse) {
    return pulse->timeout_us / PINGS_PER_TIMEOUT;
}

static inline void pulse_set_time(Pulse *pulse, Instant now) {
    if (now.steady_us - pulse->now.steady_us > pulse->timeout_us / 2)
        pulse->awake_since_us = now.steady_us;
    pulse->now = now;
}

// True once in each interval.
static inline bool pulse_take_ping(Pulse *pulse) {
    if (pulse->now.steady_us < pulse->next_ping_us)
        return false;
    pulse->next_ping_us = pulse->now.steady_us + pulse_interval_us(pulse);
    return true;
}

// Silence counts only while this process runs: what it slept through proves nothing.
static inline uint64_t pulse_silence_us(const Pulse *pulse, uint64_t heard_us) {
    return pulse->now.steady_us - MAX_OF(heard_us, pulse->awake_since_us);
}

static inline bool pulse_is_silent(const Pulse *pulse, uint64_t heard_us) {
    return pulse_silence_us(pulse, heard_us) >= pulse->timeout_us;
}

// The next ping, or the moment when something last heard at `heard_us` will count as silent.
static inline uint64_t pulse_next_us(const Pulse *pulse, uint64_t heard_us) {
    if (pulse_is_silent(pulse, heard_us))
        return pulse->next_ping_us;
    uint64_t left_us = pulse->timeout_us - pulse_silence_us(pulse, heard_us);
    return MIN_OF(pulse->next_ping_us, pulse->now.steady_us + left_us);
}
