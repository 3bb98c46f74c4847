// The work between requests: expiry, waiters, requests that were put off, and the table's own. Each
// gets a slice at the end of every pass, so none of it holds up a light request for long.
#pragma once

#include "enqserver/service/connections.h"

typedef struct {
    const Context *context;
    const Node *node;
    const Commit *commit;
    LiveSessions *live;
    Postponed *postponed;

    // What the table's own work has sent that the second copy has not acknowledged.
    uint64_t epoch, last_batch;
    size_t unacknowledged_bytes;
} Chores;

// Both are for a primary.
void chores_run(Chores *chores);
// When they next want a pass. An acknowledgement also causes one.
uint64_t chores_due_us(const Chores *chores);
