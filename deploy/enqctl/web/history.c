// The last ten minutes of the rates and the fill.
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "deploy/enqctl/web/web.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    POINTS_MAX = 10 * 60 * 1000 / HISTORY_STEP_MS
};

typedef struct {
    int64_t at_ms;
    double requests_per_s, rejects_per_s, fill; // NAN while no server serves.
} Point;

struct History {
    Summary summary; // Kept for its connection, as long as that server serves.
    pthread_mutex_t mutex;
    size_t count; // Ever taken.
    Point points[POINTS_MAX];
};

History *history_new(void) {
    History *history = allocate_zeroed(sizeof *history);
    pthread_mutex_init(&history->mutex, NULL);
    return history;
}

void history_free(History *history) {
    summary_free(&history->summary);
    pthread_mutex_destroy(&history->mutex);
    free(history);
}

// NULL unless the summary's server still serves.
static const Enq__Stats *ask_again(const Summary *summary) {
    Enq__StatsRequest request = ENQ__STATS_REQUEST__INIT;
    request.interval_s = HISTORY_STEP_MS / 1000;
    if (!summary->table || inspect_call(summary->client, INSPECT(STATS, stats, &request)) != ENQ_OK)
        return NULL;
    return inspect_reply()->stats->table ? inspect_reply()->stats : NULL;
}

void history_sample(History *history, const Ctl *ctl) {
    const Enq__Stats *stats = ask_again(&history->summary);
    if (!stats) {
        summary_free(&history->summary);
        summary_take(ctl, HISTORY_STEP_MS / 1000, &history->summary);
        stats = history->summary.table ? history->summary.stats : NULL;
    }
    Point point = {(int64_t)(wall_us() / US_PER_MS), NAN, NAN, NAN};
    if (stats) {
        double span_s = (double)MAX_OF(stats->recent->span_ms, 1) / 1000;
        point.requests_per_s = (double)stats->recent->enqueue_requests / span_s;
        point.rejects_per_s = (double)stats->recent->enqueue_rejects / span_s;
        point.fill = table_fill(stats->table);
    }
    pthread_mutex_lock(&history->mutex);
    history->points[history->count++ % POINTS_MAX] = point;
    pthread_mutex_unlock(&history->mutex);
}

json_t *json_of_history(History *history) {
    json_t *list = json_array();
    pthread_mutex_lock(&history->mutex);
    for (size_t i = history->count - MIN_OF(history->count, POINTS_MAX); i < history->count; i++) {
        const Point *point = &history->points[i % POINTS_MAX];
        // json_real makes NULL of NAN, and "o?" makes null of that.
        json_array_append_new(list,
                              json_pack("[I o? o? o?]", (json_int_t)point->at_ms,
                                        json_real(point->requests_per_s),
                                        json_real(point->rejects_per_s), json_real(point->fill)));
    }
    pthread_mutex_unlock(&history->mutex);
    return list;
}
