#include "common/base/histogram.h"

#include "common/base/memory.h"

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

static size_t bucket_of(uint32_t value) {
    unsigned shift = 31 - __builtin_clz(value | STEPS) - HISTOGRAM_STEP_BITS;
    return shift * STEPS + (value >> shift);
}

static uint64_t upper_edge(size_t bucket) {
    if (bucket < STEPS)
        return bucket;
    return ((uint64_t)(bucket % STEPS + STEPS + 1) << (bucket / STEPS - 1)) - 1;
}

void histogram_add(Histogram *histogram, uint64_t value, uint64_t times) {
    histogram->buckets[bucket_of(MIN_OF(value, UINT32_MAX))] += times;
    histogram->count += times;
    histogram->max = MAX_OF(histogram->max, value);
}

void histogram_merge(Histogram *into, const Histogram *from) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->max = MAX_OF(into->max, from->max);
}

uint64_t histogram_quantile(const Histogram *histogram, double quantile) {
    uint64_t rank = (uint64_t)((double)histogram->count * quantile), seen = 0;
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS && histogram->count > 0; bucket++) {
        seen += histogram->buckets[bucket];
        if (seen > rank)
            return MIN_OF(upper_edge(bucket), histogram->max);
    }
    return histogram->max;
}
