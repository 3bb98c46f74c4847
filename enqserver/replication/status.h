// The state of replication, in words and figures for an operator.
#pragma once

#include "enqserver/replication/feeds.h"

typedef struct {
    Context *context;
    const Node *node;
    const Authority *authority;
    const Peers *peers;
    const Backlog *backlog;
} Reporter;

// For a standby or a primary.
const char *status_why_not_serving(const Reporter *reporter);
void status_describe(const Reporter *reporter, Enq__Status *status);
