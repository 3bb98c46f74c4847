// A histogram of durations, with 16 buckets for each power of two. A zeroed one is empty.
#pragma once

#include "proto/inspect.pb-c.h"

enum {
    LATENCY_STEP_BITS = 4,
    LATENCY_BUCKETS = (33 - LATENCY_STEP_BITS) << LATENCY_STEP_BITS, // Up to 2^32 microseconds.
};

typedef struct {
    uint64_t counts[LATENCY_BUCKETS];
    uint64_t total;
    uint64_t max_us;
} Histogram;

void histogram_add(Histogram *histogram, uint64_t duration_us, uint64_t count);
void histogram_merge(Histogram *into, const Histogram *from);
// Summarises two histograms as one.
void histogram_summarise(const Histogram *first, const Histogram *second, Enq__Latency *summary);
