// A replicator as the second copy.
#pragma once

#include "enqserver/replication/links.h"
#include "enqserver/replication/status.h"

typedef struct {
    SecondCopy second_copy;
    Context *context;
    const Node *node;
    Commit *commit;
    Outbox *outbox;
    Verification *verification;
    Roles *roles;

    Authority authority;
    Peers peers;
    Feeds feeds;
    Adoption adoption;
    WarmCopy warm;
    Views views;
    Grants grants;
    Links links;
    Reporter reporter;
} ReplicaCopy;

// Becomes the node's second copy, and reads the state directory. `arbiter` may be NULL.
ReplicaCopy *replica_copy_open(Context *context, Node *node, Commit *commit, Outbox *outbox,
                               Verification *verification, Roles *roles, Arbiter *arbiter);
