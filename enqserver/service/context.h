// What every part of the server may use: the settings, the time, the log and scratch memory.
#pragma once

#include "common/base/limits.h"
#include "common/files/files.h"
#include "common/state/link_timer.h"
#include "enqserver/service/settings.h"

#include <inttypes.h>

#define LOG(context, topic, level, ...)                                                            \
    platform_log((context)->files.platform, LOG_TOPIC_##topic, LOG_##level##_LEVEL, __VA_ARGS__)

typedef struct {
    ServerSettings settings;
    Files files;
    LinkTimer timer;
    Arena arena;           // Emptied after each event and each pass.
    uint64_t decide_at_us; // When the role is next looked at.
    bool stopping;
} Context;

static inline uint64_t now_us(const Context *context) {
    return context->timer.now.steady_us;
}

static inline uint64_t now_s(const Context *context) {
    return context->timer.now.wall_us / (1000 * US_PER_MS);
}

static inline uint64_t after_timeouts(const Context *context, uint64_t timeouts) {
    return now_us(context) + timeouts * context->timer.timeout_us;
}

static inline uint64_t random_number(const Context *context) {
    return context->files.platform->random(context->files.platform);
}

// Something has happened that bears on the role.
static inline void decide_soon(Context *context) {
    context->decide_at_us = 0;
}
