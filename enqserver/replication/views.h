// What the server tells each replicator about itself, and what it learns from theirs.
#pragma once

#include "enqserver/replication/adoption.h"
#include "enqserver/replication/warm_copy.h"

typedef struct {
    const Context *context;
    const Node *node;
    Authority *authority;
    const Peers *peers;
    const Adoption *adoption;
    const Takeover *takeover;
    const WarmCopy *warm;

    uint64_t process; // Random, and new at each start.
} Views;

// Whether this server would take a grant from the peer.
bool views_asks(const Views *views, const Peer *peer);
void views_send(const Views *views, bool ping);
// For a view of the right version and identity.
void views_on_view(const Views *views, Peer *peer, const Enq__ReplicatorView *view);
