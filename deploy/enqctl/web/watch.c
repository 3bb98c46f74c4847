#include "deploy/enqctl/web/watch.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/web/events.h"
#include "deploy/enqctl/web/history.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    CURRENT_MS = 8000 // Longer than a look at hosts that do not answer.
};

struct Watch {
    History history;
    Events events;
    pthread_mutex_t mutex; // For what follows.
    json_t *latest;
    uint64_t latest_us;
};

Watch *watch_new(void) {
    Watch *watch = allocate_zeroed(sizeof *watch);
    pthread_mutex_init(&watch->mutex, NULL);
    return watch;
}

void watch_free(Watch *watch) {
    json_decref(watch->latest);
    pthread_mutex_destroy(&watch->mutex);
    free(watch);
}

void watch_look(Watch *watch, const Ctl *ctl) {
    Summary summary;
    summary_take(ctl, 0, &summary);
    Health health = health_judge(ctl, &summary, OLD_LOCK_MS_DEFAULT);
    Instant now = instant_now();
    history_add(&watch->history, &summary, now);
    events_notice(&watch->events, &summary.survey, now);
    // clang-format off
    json_t *state = json_pack("{so so so so so}",
        "status", json_of_status(&health),
        "stats", json_of_summary(&summary),
        "history", json_of_history(&watch->history),
        "events", json_of_events(&watch->events),
        "missing_replicators", json_of_missing_replicators(&watch->events));
    // clang-format on
    summary_free(&summary);
    pthread_mutex_lock(&watch->mutex);
    json_decref(watch->latest);
    watch->latest = state;
    watch->latest_us = now.steady_us;
    pthread_mutex_unlock(&watch->mutex);
}

json_t *json_of_watch(Watch *watch) {
    pthread_mutex_lock(&watch->mutex);
    bool is_current = watch->latest && steady_us() - watch->latest_us < CURRENT_MS * US_PER_MS;
    json_t *state = is_current ? json_deep_copy(watch->latest)
                               : json_pack("{ss}", "problem", "the cluster has not answered yet");
    pthread_mutex_unlock(&watch->mutex);
    return state;
}
