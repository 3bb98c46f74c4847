// Replies, and their wait for the second copy. This is where promise 1 is kept: a held reply leaves
// only when the batch that was open while it was made has been acknowledged.
#pragma once

#include "enqserver/service/commit.h"

typedef struct {
    Context *context;
    const Node *node;
    Commit *commit;

    Buffer frame;
    ClientList holding; // Those with held replies.
    size_t held_bytes;
} Outbox;

void outbox_free(Outbox *outbox);

// Valid until the next reply is encoded.
Bytes outbox_encode(Outbox *outbox, const Enq__Reply *reply);
// Only for replies that say nothing about locks or sessions.
void outbox_send_now(Outbox *outbox, Client *client, const Enq__Reply *reply);
void outbox_hold(Outbox *outbox, Client *client, const Enq__Reply *reply);
void outbox_hold_result(Outbox *outbox, Client *client, uint64_t id, Enq__Result result,
                        const char *message);
void outbox_hold_frame(Outbox *outbox, Client *client, Bytes frame, bool until_backed_up);

// The second copy has the batches up to `batch`, and the backup file those up to `backed_up`.
void outbox_acknowledged(Outbox *outbox, uint64_t batch, uint64_t backed_up);
void outbox_discard(Outbox *outbox, Client *client);
bool outbox_is_congested(const Outbox *outbox, const Client *client, size_t bytes_max);
