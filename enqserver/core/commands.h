// The operator's commands to the cluster.
#pragma once

#include "enqserver/service/role.h"

typedef struct {
    Context *context;
    const Node *node;
    const Commit *commit;
    Outbox *outbox;
    const Roles *roles;

    uint64_t started_us;
} Commands;

void commands_run(const Commands *commands, const Client *client, const Enq__Request *request);
