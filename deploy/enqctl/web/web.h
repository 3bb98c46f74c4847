// The parts of enqctl-web. Each HTTP connection has a thread, which asks the cluster afresh, so no
// answer is stale. The main thread only keeps the history for the plots.
#pragma once

#include "common/net/address.h"
#include "deploy/enqctl/inspect/summary.h"

typedef struct History History;

typedef struct {
    const Ctl *ctl;
    History *history;
    const char *allowed_hosts; // Comma-separated.
    bool only_metrics;
} Site;

// http.c
struct MHD_Daemon;
// Sets `bound` to where it listens. NULL on failure, with errno.
struct MHD_Daemon *http_start(Site *site, const struct sockaddr *address,
                              char bound[ADDRESS_TEXT_BYTES]);
void http_stop(struct MHD_Daemon *daemon);

// metrics.c: in Prometheus's text format.
void metrics_write(const Site *site, FILE *out);

// api.c: what the page asks for.
json_t *api_state(const Site *site);
// The next locks from `cursor` on that contain `search`, which may be empty.
json_t *api_locks(const Site *site, const char *search, bool only_orphans, uint64_t cursor);

// history.c
enum {
    HISTORY_STEP_MS = 2000
};

History *history_new(void);
void history_free(History *history);
void history_sample(History *history, const Ctl *ctl);
// [[Unix time in ms, requests a second, rejects a second, fill], ...], with null where unknown.
json_t *json_of_history(History *history);
