// `enqctl verify`: both copies recompute their checksum at one batch, while service goes on.
#pragma once

#include "enqserver/service/orders.h"

typedef struct {
    Context *context;
    const Node *node;
    Outbox *outbox;
    Inspector *inspector;

    bool is_wanted; // It has been ordered, and the second copy has yet to begin it.
    bool awaits_server, awaits_copy;
    Order order;
    Enq__Verification result;
} Verification;

// Takes the order. Returns why it cannot, or NULL.
const char *verification_accept(Verification *verification, Order order);
// Call with no deltas outstanding, as the second copy begins to recompute its side.
void verification_begin(Verification *verification);
// A step of the server's side. Returns true if there are more.
bool verification_step(Verification *verification);
// What the second copy has recomputed.
void verification_take(Verification *verification, uint64_t batch, StateRecount copy);
void verification_abandon(Verification *verification);
