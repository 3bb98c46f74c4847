// enqctl-web. The main thread watches the cluster. Each HTTP connection has a thread of its own,
// which asks the cluster afresh for metrics and for locks.
#pragma once

#include "common/net/address.h"
#include "deploy/enqctl/inspect/summary.h"
#include "deploy/enqctl/web/secret.h"
#include "deploy/enqctl/web/watch.h"

typedef struct {
    const Ctl *ctl;
    Watch *watch;
    Secret secret;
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
