#include "tests/sim/world/effort.h"

#include "enqserver/service/node.h"
#include "enqserver/table/layout.h"

Effort effort_total;

static Effort effort_now(const Node *node) {
    Effort now = {.sweeps = node->table->sweeps.count,
                  .scans = scanner_is_busy(&node->table->scanner),
                  .rows = node->table->records->row_count,
                  .leads = true};
    for (uint32_t index = 0; index < node->clients.count; index++) {
        const Client *client = node->clients.items[index];
        const Session *session = sessions_get(&node->state->sessions, client->session);
        now.put_off += client->backlog != NULL;
        now.confirmations += session && session->confirmed_below > 0;
    }
    return now;
}

static uint64_t rise(uint64_t before, uint64_t now) {
    return now > before ? now - before : 0;
}

void effort_look(const Server *server, Effort *seen) {
    const Node *node = server_node(server);
    Effort now = node_leads(node) ? effort_now(node) : (Effort){0};
    if (seen->leads)
        effort_total.sweeps += rise(seen->sweeps, now.sweeps);
    else
        effort_total.inherited_sweeps += now.sweeps;
    effort_total.scans += rise(seen->scans, now.scans);
    effort_total.put_off += rise(seen->put_off, now.put_off);
    effort_total.confirmations += rise(seen->confirmations, now.confirmations);
    *seen = now;
}
