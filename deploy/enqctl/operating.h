// Planned changes to a serving cluster, for the commands and for drills.
#pragma once

#include "deploy/enqctl/frame/connect.h"

typedef struct {
    enq_result result;
    const char *message;   // Why it failed.
    const char *from, *to; // The server that took the command, and the one that serves now.
    uint64_t table_id, epoch, replica, locks, took_us;
    uint32_t quarantine_ms;
} Change;

Change change_failed(Ctl *ctl, enq_result result, const char *message);
// Ends the program if the change failed.
void change_check(Ctl *ctl, Change change);
json_t *json_of_change(const char *result, Change change);

// Each returns once a server serves in a higher epoch, or it has failed.
Change change_on_host(Ctl *ctl, const HostStatus *host, Enq__ClusterRequest command);
Change switch_over(Ctl *ctl);
// Sends the Adopt; `spare` is 0 for the best one.
Change adopt_spare(Ctl *ctl, const HostStatus *host, uint64_t spare, bool old_is_dead);
