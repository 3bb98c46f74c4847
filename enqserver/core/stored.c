// The server with a store as its second copy. The store stands in for the replica and the record.
#include "enqserver/core/internal.h"

#include <stdio.h>

static void take_over(Server *server, State *state) {
    server->store_problem[0] = '\0';
    role_replace_table(server, state);
    server->authority.record = state->record;
    role_take_over(server, state->record, NULL, false);
}

void stored_open(Server *server) {
    const ServerSettings *settings = &server->settings;
    server->store =
        store_new(server->files, &(StoreSettings){settings->store_path, server->record_path,
                                                  settings->backup_path});
    const char *problem = NULL;
    State *state = store_open(server->store, server->timer.now.wall_us, &problem);
    if (state) {
        take_over(server, state);
        return;
    }
    snprintf(server->store_problem, REASON_BYTES, "%s", problem);
    LOG(server, ROLE, ERROR, "not serving: %s", problem);
}

const char *stored_recover(Server *server) {
    if (server->state || server->stopping)
        return "nothing is lost: the store has the table";
    const char *problem = NULL;
    State *state = store_recover(server->store, server->timer.now.wall_us,
                                 server->settings.max_lease_ms, &problem);
    if (!state)
        return problem;
    LOG(server, ROLE, WARNING, "an operator has accepted the loss of the table");
    take_over(server, state);
    return NULL;
}

static void set_all_reading(Server *server, bool reading) {
    for (uint32_t index = 0; index < server->clients.count; index++) {
        Client *client = server->clients.items[index];
        if (client->session == 0 || client->reading_paused == !reading)
            continue;
        server->files.platform->set_reading(server->files.platform, client->link, reading);
        client->reading_paused = !reading;
    }
}

// The file can be compared with the table only while nothing is on its way there.
static void audit_when_idle(Server *server) {
    set_all_reading(server, store_is_idle(server->store));
    if (!store_is_idle(server->store))
        return;
    audit_begin(server);
    State *copy = store_read_back(server->store);
    audit_finish(server, server->state->batch, copy ? state_recompute_checksum(copy) : 0,
                 copy ? table_row_count(copy->table) : 0);
    state_free(copy);
}

// Returns true if it has more to do without waiting for the disk.
bool stored_pass(Server *server) {
    if (server->takeovers == 0)
        return false;
    bool busy = store_pass(server->store);
    if (!server_leads(server))
        return busy;
    commit_acknowledged(server, store_durable_batch(server->store),
                        store_backed_up_batch(server->store));
    if (server->audit.running)
        audit_when_idle(server);
    return busy;
}
