// Leading by the replica's grant: taking one, loading the copy, claiming the record, being deposed.
#pragma once

#include "enqserver/replication/views.h"

typedef struct {
    Context *context;
    const Node *node;
    Authority *authority;
    const Peers *peers;
    const Views *views;
    const Adoption *adoption;
    WarmCopy *warm;
    Roles *roles;

    // Of the takeover that is under way.
    ChangeKind claim;         // How it changes the record.
    uint64_t batch, checksum; // Of the replica's copy, which it loads.
} Grants;

void grants_on_grant(Grants *grants, Peer *peer, const Enq__Grant *grant);
// Returns true if it has more to do without waiting.
bool grants_decide(Grants *grants);
