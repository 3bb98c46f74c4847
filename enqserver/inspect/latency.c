#include "enqserver/inspect/latency.h"

#include "common/base/memory.h"

enum {
    STEPS = 1 << LATENCY_STEP_BITS
};

static size_t bucket_of(uint32_t duration_us) {
    if (duration_us < STEPS)
        return duration_us;
    unsigned shift = 31 - __builtin_clz(duration_us) - LATENCY_STEP_BITS;
    return shift * STEPS + (duration_us >> shift);
}

static uint64_t bucket_top_us(size_t bucket) {
    if (bucket < STEPS)
        return bucket;
    return ((uint64_t)(bucket % STEPS + STEPS + 1) << (bucket / STEPS - 1)) - 1;
}

void histogram_add(Histogram *histogram, uint64_t duration_us, uint64_t count) {
    histogram->counts[bucket_of(MIN_OF(duration_us, UINT32_MAX))] += count;
    histogram->total += count;
    histogram->max_us = MAX_OF(histogram->max_us, duration_us);
}

void histogram_merge(Histogram *into, const Histogram *from) {
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        into->counts[i] += from->counts[i];
    into->total += from->total;
    into->max_us = MAX_OF(into->max_us, from->max_us);
}

static uint64_t percentile_us(const Histogram *histogram, uint64_t per_mille) {
    uint64_t rank = (histogram->total * per_mille + 999) / 1000;
    size_t bucket = 0;
    for (uint64_t seen = histogram->counts[0]; seen < rank;)
        seen += histogram->counts[++bucket];
    return MIN_OF(bucket_top_us(bucket), histogram->max_us);
}

void histogram_summarise(const Histogram *first, const Histogram *second, Enq__Latency *summary) {
    Histogram both = *first;
    histogram_merge(&both, second);
    summary->replies = both.total;
    summary->p50_us = percentile_us(&both, 500);
    summary->p90_us = percentile_us(&both, 900);
    summary->p99_us = percentile_us(&both, 990);
    summary->p999_us = percentile_us(&both, 999);
    summary->max_us = both.max_us;
}
