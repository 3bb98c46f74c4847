#include "enqserver/service/waits.h"

#include <stdlib.h>

void waits_begin(const Waits *waits, Client *client, Ticket ticket, Waiter *waiter) {
    if (ticket.reply_slot >= client->wait_slots) {
        uint32_t slots = MAX_OF(ticket.reply_slot + 1, client->wait_slots * 2);
        client->waits = grow_zeroed(client->waits, client->wait_slots, slots, sizeof(Wait));
        client->wait_slots = slots;
    }
    client->waits[ticket.reply_slot] = (Wait){waiter, ticket.id, now_us(waits->context)};
    client->wait_count++;
    client->relies_on_table = true;
}

void waits_end(const Waits *waits, Client *client, Ticket ticket, const Verdict *verdict) {
    Wait *wait = &client->waits[ticket.reply_slot];
    wait->waiter = NULL;
    Inspection inspection = node_inspection(waits->node, waits->context);
    inspect_judged(waits->inspector, &inspection, ticket, NULL, verdict,
                   now_us(waits->context) - wait->since_us);
    if (--client->wait_count == 0) {
        free(client->waits);
        client->waits = NULL;
        client->wait_slots = 0;
    }
}

void waits_cancel(const Waits *waits, Client *client, uint32_t reply_slot) {
    const Wait *wait = &client->waits[reply_slot];
    waiters_cancel(waits->node->waiters, wait->waiter);
    waits_end(waits, client, (Ticket){client->session, reply_slot, wait->id, client},
              &(Verdict){.result = ENQ__RESULT__CANCELLED});
}

void waits_cancel_all(const Waits *waits, Client *client) {
    for (uint32_t reply_slot = 0; reply_slot < client->wait_slots; reply_slot++)
        if (client->waits[reply_slot].waiter)
            waits_cancel(waits, client, reply_slot);
}
