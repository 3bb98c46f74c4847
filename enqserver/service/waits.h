// Which of a connection's requests wait in the queue.
#pragma once

#include "enqserver/service/node.h"

struct Wait {
    Waiter *waiter; // NULL if nothing waits in this reply slot.
    uint64_t id;
    uint64_t since_us;
};

typedef struct {
    const Context *context;
    const Node *node;
    Inspector *inspector;
} Waits;

// NULL if nothing waits there.
static inline const Wait *wait_in(const Client *client, uint32_t reply_slot) {
    bool waits = reply_slot < client->wait_slots && client->waits[reply_slot].waiter;
    return waits ? &client->waits[reply_slot] : NULL;
}

void waits_begin(const Waits *waits, Client *client, Ticket ticket, Waiter *waiter);
// The queue has finished it.
void waits_end(const Waits *waits, Client *client, Ticket ticket, const Verdict *verdict);
// Neither replies, and no reply is cached, so the client may ask again with the same ids.
void waits_cancel(const Waits *waits, Client *client, uint32_t reply_slot);
void waits_cancel_all(const Waits *waits, Client *client);
