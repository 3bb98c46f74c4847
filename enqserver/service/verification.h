// `enqctl verify`: both copies recompute their checksum at one batch.
#pragma once

#include "enqserver/service/orders.h"

typedef struct {
    Context *context;
    const Node *node;
    Outbox *outbox;
    Inspector *inspector;

    bool running;
    Order order;
    Enq__Verification result;
} Verification;

// Takes the order. Returns why it cannot, or NULL.
const char *verification_accept(Verification *verification, Order order);
// Recomputes the server's side. Call with no deltas outstanding.
void verification_begin(Verification *verification);
// What the second copy has recomputed.
void verification_finish(Verification *verification, uint64_t batch, uint64_t checksum,
                         uint64_t locks);
void verification_abandon(Verification *verification);
