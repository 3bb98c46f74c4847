// A standby's copy of the replica's copy, kept indexed so that a takeover has little left to do.
// It may lack acknowledged changes. So it is never saved, refills nobody, and becomes the server's
// table only if it matches a grant.
#pragma once

#include "enqserver/replication/peers.h"
#include "enqserver/service/role.h"

typedef struct {
    Context *context;
    const Node *node;
    const Peers *peers;
    Roles *roles;

    const Peer *source; // NULL while it is cold, and then the rest is zero too.
    State *state;
    Table *table;    // Once the state is whole.
    bool is_indexed; // It has been, though the latest batches may not be.
    bool has_work;
    uint64_t work_at_us;
    uint64_t reported_batch;
} WarmCopy;

// Has no effects.
void warm_copy_free(WarmCopy *warm);

// What it cannot use makes it cold, and ends a takeover that is loading. The replica learns that
// from the next view.
void warm_copy_on_stream(WarmCopy *warm, Peer *peer, const Enq__Stream *stream);
void warm_copy_on_batch(WarmCopy *warm, const Peer *peer, const Enq__Batch *batch);
void warm_copy_on_chunk(WarmCopy *warm, const Peer *peer, const Enq__Chunk *chunk);
void warm_copy_on_link_lost(WarmCopy *warm, const Peer *peer);

// For a server that is loading. Once the copy is whole, it goes to the takeover if it is the state
// that the grant describes, and is dropped if not.
void warm_copy_deliver(WarmCopy *warm, uint64_t batch, uint64_t checksum);

// A step of indexing, if one is due. Returns when it wants the next.
uint64_t warm_copy_pass(WarmCopy *warm, bool ping);
// As far as the peer's stream goes.
Enq__Warmth warm_copy_warmth(const WarmCopy *warm, const Peer *peer);
