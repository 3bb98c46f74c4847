#include "deploy/enqctl/web/history.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#include <math.h>

void history_add(History *history, const Summary *summary, Instant now) {
    Point point = {now.wall_us / US_PER_MS, NAN, NAN, NAN};
    Reading last = history->last, reading = {0};
    if (summary->table) {
        const Enq__Counters *counters = summary->stats->counters;
        reading =
            (Reading){summary->survey.serving->status->epoch, now.steady_us,
                      counters->enqueue_requests, counters->enqueue_rejects + counters->overflows};
        point.fill = table_fill(summary->table);
    }
    // Another epoch may be another process, with counters of its own.
    if (reading.epoch && reading.epoch == last.epoch && reading.requests >= last.requests) {
        double span_s = (double)(reading.at_us - last.at_us) / 1e6;
        point.requests_per_s = (double)(reading.requests - last.requests) / span_s;
        point.refusals_per_s = (double)(reading.refusals - last.refusals) / span_s;
    }
    history->last = reading;
    history->points[history->count++ % HISTORY_POINTS] = point;
}

json_t *json_of_history(const History *history) {
    json_t *list = json_array();
    for (size_t i = history->count - MIN_OF(history->count, HISTORY_POINTS); i < history->count;
         i++) {
        const Point *point = &history->points[i % HISTORY_POINTS];
        // json_real makes NULL of NAN, and "o?" makes null of that.
        json_array_append_new(list,
                              json_pack("[I o? o? o?]", (json_int_t)point->at_ms,
                                        json_real(point->requests_per_s),
                                        json_real(point->refusals_per_s), json_real(point->fill)));
    }
    return list;
}
