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
    Roles *roles;

    ChangeKind claim; // How the takeover that is under way changes the record.

} Grants;

void grants_on_grant(Grants *grants, Peer *peer, const Enq__Grant *grant);
// Returns why the link must be closed, or NULL.
const char *grants_on_chunk(Grants *grants, Peer *peer, const Enq__Chunk *chunk);
void grants_on_link_lost(Grants *grants, const Peer *peer);
// Returns true if it has more to do without waiting.
bool grants_decide(Grants *grants);
