// The server's life: start, each loop pass, and the clean stop.
#include "enqserver/core/internal.h"

#include <stdio.h>
#include <stdlib.h>

Server *server_new(const ServerSettings *settings, Files files, Arbiter *arbiter, Instant now) {
    Server *server = allocate_zeroed(sizeof *server);
    server->settings = *settings;
    server->files = files;
    server->timer = timer_start(now, settings->failover_timeout_ms);
    server->started_us = now.steady_us;
    server->process = server_random(server);
    snprintf(server->record_path, PATH_MAX, "%s/record", settings->state_dir);
    snprintf(server->copy_path, PATH_MAX, "%s/saved-copy", settings->state_dir);
    server->inspector = inspector_new(now);
    server->inspection = (Inspection){.platform = files.platform,
                                      .now = now,
                                      .core = server,
                                      .session_connected = presence_is_connected,
                                      .push = clients_push};
    if (settings->store_path) {
        stored_open(server);
        return server;
    }
    role_replace_table(server, files_read_copy(files, server->copy_path));
    authority_load(server, arbiter);
    server->copy_file_exists = server->state != NULL;
    LOG(server, ROLE, INFO, "standing by: the server has started, %s",
        server->state ? "with its saved table" : "without a table");
    return server;
}

void server_free(Server *server) {
    while (server->clients.count > 0)
        client_free(server, server->clients.items[0]);
    EACH_PEER (server, peer) {
        channel_free(&peer->channel);
        free(peer);
    }
    if (server->waiters)
        waiters_free(server->waiters);
    if (server->store)
        store_free(server->store);
    presences_end(server);
    state_free(server->takeover.incoming);
    state_free(server->state);
    commit_free(&server->commit);
    inspector_free(server->inspector);
    free(server->clients.items);
    free(server->holding.items);
    buffer_free(&server->frame);
    buffer_free(&server->labels);
    arena_free(&server->arena);
    free(server);
}

void server_set_time(Server *server, Instant now) {
    timer_set_time(&server->timer, now);
    server->inspection.now = now;
}

static void keep_time(Server *server) {
    if (server->serving) {
        presences_expire(server);
        if (server->state->quarantine_ms > 0 &&
            server->service_us >= quarantine_length_ms(server) * US_PER_MS) {
            state_end_quarantine(server->state, &server->commit.deltas);
            LOG(server, ROLE, INFO, "the quarantine is over: locks are granted again");
        }
        // An empty batch, so that the service clock runs while nobody asks for anything.
        server->commit.wanted |= server->commit.acknowledged == server->state->batch;
    }
    server->inspection.connections = server->clients.count;
    inspect_tick(server->inspector, &server->inspection);
}

static void update_serving(Server *server) {
    const Peer *replica = replica_peer(server);
    bool replicated =
        server->store || (replica && replica->feed.level && !peer_is_silent(server, replica));
    bool serving = server->role == ROLE_PRIMARY && replicated;
    if (serving == server->serving)
        return;
    server->serving = server->inspection.serving = serving;
    if (serving) {
        LOG(server, ROLE, INFO, "serving in epoch %" PRIu64, server->state->record.epoch);
        clients_announce_service(server);
    } else {
        LOG(server, ROLE, WARNING, "not serving: %s", status_why_not_serving(server));
    }
}

// Call with no deltas outstanding: a stream may start here.
static void decide(Server *server, bool ping) {
    server->decide_at_us = NEVER;
    peers_drop_dead(server);
    adoption_decide(server);
    bool busy = role_decide(server);
    views_send(server, ping);
    feeds_decide(server);
    update_serving(server);
    const Peer *replica = replica_peer(server);
    uint64_t next_us = timer_next_us(&server->timer, replica ? replica->channel.heard_us : 0);
    uint64_t call_us = authority_decide(server);
    if (server->decide_at_us != 0)
        server->decide_at_us = busy ? 0 : MIN_OF(next_us, call_us);
}

// The table is saved even if the replica has it too: the replica may not outlast the stop.
static void save_table(Server *server) {
    if (server->adoption.stage >= ADOPTION_RETIRING && !server->adoption.recovers)
        authority_note_unfinished(server, server->adoption.wanted);
    if (server->store && server->takeovers > 0) {
        store_seal(server->store);
    } else if (server->state && !server->store) {
        files_write_copy(server->files, server->copy_path, server->state);
        LOG(server, ROLE, INFO, "saved the table: %" PRIu64 " locks",
            table_row_count(server->state->table));
    }
    server->saved = true;
}

static bool may_save(const Server *server) {
    if (server->store && !store_is_idle(server->store))
        return false;
    // A claim or an adoption that is cut short leaves the table to the replicator.
    bool waited = server_now_us(server) >= server->drain_until_us;
    return server->stopping && !server->saved && !server_leads(server) &&
           (waited || (server->role == ROLE_STANDBY && !adoption_holds_batches(server)));
}

uint64_t server_end_pass(Server *server) {
    // A pass after the hand-over, so that the replica has been told and need not wait for the disk.
    if (may_save(server))
        save_table(server);
    if (server->saved)
        return NEVER;

    bool ping = timer_take_ping(&server->timer);
    if (ping)
        keep_time(server);
    if (server->role == ROLE_PRIMARY)
        waiters_settle(server->waiters, server_now_us(server), server_now_s(server));
    if (server_leads(server))
        commit_seal(server);
    bool busy = server->store && stored_pass(server);
    if (server_now_us(server) >= server->decide_at_us || server->role == ROLE_DRAINING)
        decide(server, ping);
    feeds_send_batches(server);
    busy |= feeds_continue_snapshots(server);
    commit_trim(server);
    arena_reset(&server->arena);

    if (busy || server->commit.wanted || may_save(server))
        return 0;
    uint64_t waiter_us =
        server->role == ROLE_PRIMARY ? waiters_next_deadline_us(server->waiters) : NEVER;
    return MIN_OF(server->decide_at_us, waiter_us);
}

void server_stop(Server *server) {
    if (!server->stopping)
        server->drain_until_us = server_now_us(server) + server->timer.timeout_us;
    server->stopping = true;
    server->decide_at_us = 0;
}

bool server_has_stopped(const Server *server) {
    return server->saved;
}

bool server_is_serving(const Server *server) {
    return server->serving;
}
