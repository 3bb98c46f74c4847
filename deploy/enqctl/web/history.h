// The last ten minutes of the rates and the fill.
#pragma once

#include "common/base/instant.h"
#include "deploy/enqctl/inspect/summary.h"
#include "deploy/enqctl/web/watch.h"

enum {
    HISTORY_POINTS = 10 * 60 * 1000 / WATCH_STEP_MS
};

typedef struct {
    uint64_t at_ms;
    double requests_per_s, refusals_per_s, fill; // NAN if unknown.
} Point;

// A primary's counters at one time.
typedef struct {
    uint64_t epoch; // 0 if none served.
    uint64_t at_us, requests, refusals;
} Reading;

// A zeroed History is empty and ready.
typedef struct {
    Reading last;
    size_t count; // Ever added.
    Point points[HISTORY_POINTS];
} History;

void history_add(History *history, const Summary *summary, Instant now);
// [[Unix time in ms, requests a second, refusals a second, fill], ...], with null where unknown.
// The fill is unknown exactly if no server served.
json_t *json_of_history(const History *history);
