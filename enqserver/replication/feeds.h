// The streams to the replica and the spares: where each starts, and what it has acknowledged.
#pragma once

#include "enqserver/replication/backlog.h"
#include "enqserver/replication/peers.h"
#include "enqserver/service/outbox.h"

typedef struct {
    Context *context;
    const Node *node;
    const Authority *authority;
    const Peers *peers;
    Outbox *outbox;

    Backlog backlog;
    uint64_t epoch; // The last in which this server has led.
    uint64_t quiet_until_us;
    uint64_t successor; // A spare that the record may name by now, or 0.
} Feeds;

void feed_stop(Peer *peer);
// Stops them all, and forgets the batches.
void feeds_restart(Feeds *feeds);

// None of these three is for a time when an adoption holds the batches back.
// Starts and stops streams. Call with no deltas outstanding.
void feeds_decide(Feeds *feeds);
void feeds_send_batches(Feeds *feeds);
// Call only when every delta has been sent: a chunk must not be ahead of the batches. Returns true
// if it has more to do without waiting.
bool feeds_continue_snapshots(Feeds *feeds);

// Returns why the link must be closed, or NULL.
const char *feeds_on_ack(Feeds *feeds, Peer *peer, const Enq__Ack *ack);
