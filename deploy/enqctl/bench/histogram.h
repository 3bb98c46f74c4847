// Latencies in fixed memory, to within 1%. A zeroed Histogram is empty and ready.
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 7, // Each doubling has this many bits of resolution.
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

typedef struct {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count, max;
} Histogram;

static inline void histogram_add(Histogram *histogram, uint64_t value) {
    int shift = 63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);
    histogram->buckets[((uint64_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift)]++;
    histogram->count++;
    if (value > histogram->max)
        histogram->max = value;
}

// The upper edge of the bucket that holds this quantile, so it never flatters.
static inline uint64_t histogram_quantile(const Histogram *histogram, double quantile) {
    uint64_t rank = (uint64_t)((double)histogram->count * quantile), seen = 0;
    for (uint64_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->buckets[bucket];
        if (seen <= rank)
            continue;
        uint64_t doublings = bucket >> HISTOGRAM_STEP_BITS, shift = doublings ? doublings - 1 : 0;
        uint64_t edge = ((bucket - (shift << HISTOGRAM_STEP_BITS) + 1) << shift) - 1;
        return edge < histogram->max ? edge : histogram->max;
    }
    return histogram->max;
}
