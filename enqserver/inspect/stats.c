#include "enqserver/inspect/stats.h"

enum {
    MINUTE_S = 60
};

static Sample sample_now(const Statistics *stats, Instant now) {
    return (Sample){now.steady_us, stats->counters.enqueue_requests,
                    stats->counters.enqueue_rejects, stats->counters.overflows};
}

static const Sample *sample_back(const Statistics *stats, size_t steps) {
    return &stats->samples[(stats->sample_count - 1 - steps) % STATS_SAMPLES];
}

void stats_start(Statistics *stats, Instant now) {
    enq__counters__init(&stats->counters);
    stats->started_us = stats->minute_started_us = now.steady_us;
    stats->samples[stats->sample_count++] = sample_now(stats, now);
}

void stats_free(Statistics *stats) {
    oldest_free(&stats->oldest);
}

void stats_tick(Statistics *stats, const Inspection *inspection) {
    Instant now = inspection->now;
    if (now.steady_us >= sample_back(stats, 0)->at_us + US_PER_SECOND)
        stats->samples[stats->sample_count++ % STATS_SAMPLES] = sample_now(stats, now);
    if (now.steady_us >= stats->minute_started_us + MINUTE_S * US_PER_SECOND) {
        histogram_merge(&stats->before_this_minute, &stats->this_minute);
        stats->last_minute = stats->this_minute;
        stats->this_minute = (Histogram){0};
        stats->minute_started_us = now.steady_us;
    }
    if (inspection->serving)
        oldest_step(&stats->oldest, inspection->state->records);
}

// The newest sample that is at least `interval_s` old, or else the oldest.
static Sample sample_before(const Statistics *stats, Instant now, uint64_t interval_s) {
    size_t steps = 0, kept = MIN_OF(stats->sample_count, STATS_SAMPLES);
    while (steps + 1 < kept &&
           sample_back(stats, steps)->at_us + interval_s * US_PER_SECOND > now.steady_us)
        steps++;
    return *sample_back(stats, steps);
}

static Enq__Activity *activity_between(Sample start, Sample end, Arena *arena) {
    Enq__Activity *activity = message_new(&enq__activity__descriptor, arena);
    activity->span_ms = (end.at_us - start.at_us) / US_PER_MS;
    activity->enqueue_requests = end.enqueue_requests - start.enqueue_requests;
    activity->enqueue_rejects = end.enqueue_rejects - start.enqueue_rejects;
    activity->overflows = end.overflows - start.overflows;
    return activity;
}

static Enq__Latency *latency_with(const Statistics *stats, const Histogram *earlier, Arena *arena) {
    Enq__Latency *latency = message_new(&enq__latency__descriptor, arena);
    Histogram both = *earlier;
    histogram_merge(&both, &stats->this_minute);
    latency->replies = both.count;
    latency->p50_us = histogram_quantile(&both, 0.5);
    latency->p90_us = histogram_quantile(&both, 0.9);
    latency->p99_us = histogram_quantile(&both, 0.99);
    latency->p999_us = histogram_quantile(&both, 0.999);
    latency->max_us = both.max;
    return latency;
}

static Enq__Level *gauge_message(Gauge gauge, Arena *arena) {
    Enq__Level *level = message_new(&enq__level__descriptor, arena);
    level->now = gauge.now;
    level->peak = gauge.peak;
    level->max = gauge.max;
    return level;
}

static Enq__TableStats *table_stats(const Statistics *stats, const Inspection *inspection,
                                    Arena *arena) {
    Enq__TableStats *out = message_new(&enq__table_stats__descriptor, arena);
    TableUsage usage = table_usage(inspection->table);
    out->locks = gauge_message(usage.locks, arena);
    out->arguments = gauge_message(usage.arguments, arena);
    out->owners = gauge_message(usage.owners, arena);
    out->bytes = gauge_message(usage.bytes, arena);
    out->sessions = inspection->state->sessions.count;
    out->waiters = waiters_count(inspection->waiters);
    RowView oldest;
    if (oldest_row(&stats->oldest, inspection->state->records, &oldest))
        out->oldest = row_message(&oldest, arena);
    return out;
}

void stats_answer(const Statistics *stats, const Inspection *inspection,
                  const Enq__StatsRequest *request, const Answer *answer) {
    if (request->interval_s > STATS_INTERVAL_S_MAX) {
        answer_refuse(answer, ENQ__RESULT__INVALID, "the interval is at most 3600 seconds");
        return;
    }
    Arena *arena = answer->arena;
    Instant now = inspection->now;
    Enq__Stats *out = answer->body->stats = message_new(&enq__stats__descriptor, arena);
    if (inspection->serving)
        out->table = table_stats(stats, inspection, arena);
    out->counters = arena_allocate(arena, sizeof *out->counters);
    *out->counters = stats->counters;
    Sample end = sample_now(stats, now);
    uint64_t interval_s = request->interval_s ? request->interval_s : MINUTE_S;
    out->recent = activity_between(sample_before(stats, now, interval_s), end, arena);
    out->last_hour = activity_between(sample_before(stats, now, STATS_INTERVAL_S_MAX), end, arena);
    out->lifetime = activity_between((Sample){.at_us = stats->started_us}, end, arena);
    out->recent_latency = latency_with(stats, &stats->last_minute, arena);
    out->lifetime_latency = latency_with(stats, &stats->before_this_minute, arena);
    out->connections = inspection->connections;
    out->now_s = instant_wall_s(now);
}
