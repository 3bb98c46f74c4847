// Durations in fixed memory, to within 1%. A zeroed Histogram is empty and ready.
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 7, // Each doubling is split into 2^7 buckets.
    HISTOGRAM_BUCKETS = (33 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS,
};

typedef struct {
    uint64_t count, max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} Histogram;

// In the quantiles, a value above 2^32 counts as that.
void histogram_add(Histogram *histogram, uint64_t value, uint64_t times);
void histogram_merge(Histogram *into, const Histogram *from);
// The upper edge of the bucket that holds this quantile, so it never flatters. 0 if empty.
uint64_t histogram_quantile(const Histogram *histogram, double quantile);
