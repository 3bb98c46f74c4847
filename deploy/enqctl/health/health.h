// The one judgement of a cluster. `status`, `doctor`, `ensmon`, the metrics and the page only show
// it. Judging asks the cluster nothing more, and any thread may do it.
#pragma once

#include "deploy/enqctl/health/findings.h"
#include "deploy/enqctl/inspect/summary.h"

// What the loss of one host would do, if it is the host that matters most.
typedef enum {
    HOST_LOSS_UNKNOWN, // No server serves.
    HOST_LOSS_SURVIVED,
    HOST_LOSS_STOPS_SERVICE, // Until the host is back or an operator acts. The locks are kept.
    HOST_LOSS_LOSES_LOCKS,
} HostLoss;

// Lasts as long as its summary.
typedef struct {
    Summary *summary;
    Findings findings;
    HostLoss host_loss;
    const char *host_loss_verdict; // NULL while that is unknown.
    const char *shared_host;       // Of both copies. NULL if they are apart, and in a demo.
    Expiry first_expiry;
} Health;

enum {
    OLD_LOCK_MS_DEFAULT = 24 * 3600 * 1000
};

Health health_judge(const Ctl *ctl, Summary *summary, uint64_t old_lock_ms);
// "survived", "stops_service", "loses_locks", or NULL.
const char *host_loss_name(HostLoss host_loss);
// The document of `enqctl status --json`.
json_t *json_of_status(const Health *health);

// The parts of health_judge.
void judge_hosts(Health *health);
void judge_survival(Health *health);
void judge_daemons(Health *health);
void judge_certificates(Health *health, const TlsFiles *own);
void judge_workload(Health *health, uint64_t old_lock_ms);
