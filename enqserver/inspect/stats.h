// Request counters, their last hour, and latency.
#pragma once

#include "common/base/histogram.h"
#include "common/listing/answer.h"
#include "enqserver/inspect/inspect.h"
#include "enqserver/inspect/oldest.h"

enum {
    STATS_SAMPLES = STATS_INTERVAL_S_MAX + 2
};

typedef struct {
    uint64_t at_us;
    uint64_t enqueue_requests, enqueue_rejects, overflows;
} Sample;

typedef struct {
    Enq__Counters counters;
    uint64_t started_us;
    uint64_t minute_started_us;
    Histogram this_minute, last_minute, before_this_minute;
    Oldest oldest;
    size_t sample_count; // Ever taken; the ring keeps the last ones.
    Sample samples[STATS_SAMPLES];
} Statistics;

// `stats` is zeroed.
void stats_start(Statistics *stats, Instant now);
void stats_free(Statistics *stats);
void stats_tick(Statistics *stats, const Inspection *inspection);
void stats_answer(const Statistics *stats, const Inspection *inspection,
                  const Enq__StatsRequest *request, const Answer *answer);
