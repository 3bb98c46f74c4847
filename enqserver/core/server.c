// Puts the server together from its parts, and passes each event to the part that it concerns.
#include "enqserver/core/server.h"

#include "enqserver/core/commands.h"
#include "enqserver/replication/replica_copy.h"
#include "enqserver/service/chores.h"
#include "enqserver/store/store_copy.h"

#include <stdlib.h>

enum {
    QUICK_REQUEST_NS = 1000
};

struct Server {
    Context context;
    Node node;
    Inspector *inspector;
    Commit commit;
    Outbox outbox;
    Waits waits;
    LiveSessions live;
    Requests requests;
    Connections connections;
    Chores chores;
    Verification verification;
    Roles roles;
    Commands commands;
    ReplicaCopy *replica_copy; // NULL with a store.
    bool saved;
};

Server *server_new(const ServerSettings *settings, Files files, Arbiter *arbiter, Instant now) {
    Server *server = allocate_zeroed(sizeof *server);
    Context *context = &server->context;
    Node *node = &server->node;
    Commit *commit = &server->commit;
    Outbox *outbox = &server->outbox;
    Inspector *inspector = inspector_new(now);
    *server = (Server){
        .context = {*settings, files, .timer = timer_start(now, settings->failover_timeout_ms)},
        .inspector = inspector,
        .commit = {context, node, .inspector = inspector},
        .outbox = {context, node, .commit = commit},
        .waits = {context, node, inspector},
        .live = {context, node, commit, outbox, &server->waits, .inspector = inspector},
        .requests = {context, node, commit, outbox, &server->waits, &server->live,
                     .inspector = inspector},
        .connections = {context, node, commit, outbox, &server->live, &server->requests,
                        .inspector = inspector},
        .chores = {context, node, commit, &server->live,
                   .postponed = &server->connections.postponed},
        .verification = {context, node, outbox, .inspector = inspector},
        .roles = {context, node, commit, outbox, &server->live, &server->requests,
                  &server->connections, .verification = &server->verification},
        .commands = {context, node, commit, outbox, &server->roles, now.steady_us},
    };
    connections_init(&server->connections);
    if (settings->store_path)
        store_copy_open(context, node, outbox, &server->verification, &server->roles);
    else
        server->replica_copy = replica_copy_open(context, node, commit, outbox,
                                                 &server->verification, &server->roles, arbiter);
    return server;
}

void server_free(Server *server) {
    server->node.second_copy->free(server->node.second_copy);
    connections_free(&server->connections);
    roles_free(&server->roles);
    requests_free(&server->requests);
    live_sessions_end(&server->live);
    outbox_free(&server->outbox);
    commit_free(&server->commit);
    inspector_free(server->inspector);
    arena_free(&server->context.arena);
    free(server);
}

void server_reconfigure(Server *server, const ServerSettings *settings) {
    server->context.settings = *settings;
    if (node_leads(&server->node))
        table_resize(server->node.table, settings->table_bytes, settings->quota_percent);
}

// ---- Passes ----

void server_set_time(Server *server, Instant now) {
    timer_set_time(&server->context.timer, now);
    if (node_leads(&server->node))
        table_set_time(server->node.table, commit_service_us(&server->commit) / US_PER_MS,
                       commit_service_step_us(&server->commit) / US_PER_MS);
}

static bool may_save(const Server *server) {
    const SecondCopy *copy = server->node.second_copy;
    return server->context.stopping && !server->saved && !node_leads(&server->node) &&
           copy->may_save(copy);
}

uint64_t server_end_pass(Server *server) {
    const Node *node = &server->node;
    // A pass after the hand-over, so that the replica has been told and need not wait for the disk.
    if (may_save(server)) {
        node->second_copy->save(node->second_copy);
        server->saved = true;
    }
    if (server->saved)
        return NEVER;

    bool ping = timer_take_ping(&server->context.timer);
    if (ping)
        connections_tick(&server->connections);
    if (node->role == ROLE_PRIMARY)
        chores_run(&server->chores);
    if (node_leads(node))
        commit_seal(&server->commit);
    uint64_t due_us = node->second_copy->pass(node->second_copy, ping);
    connections_review_stall(&server->connections);
    arena_reset(&server->context.arena);

    if (server->commit.wanted || may_save(server))
        return 0;
    return node->role == ROLE_PRIMARY ? MIN_OF(due_us, chores_due_us(&server->chores)) : due_us;
}

void server_stop(Server *server) {
    if (!server->context.stopping)
        server->roles.drain_until_us = after_timeouts(&server->context, 1);
    server->context.stopping = true;
    decide_soon(&server->context);
}

bool server_has_stopped(const Server *server) {
    return server->saved;
}

bool server_is_serving(const Server *server) {
    return server->node.serving;
}

uint64_t server_spent_ns(const Server *server) {
    return server->node.waiters ? waiters_spent_ns(server->node.waiters) : 0;
}

const Node *server_node(const Server *server) {
    return &server->node;
}

// ---- Clients ----

Client *server_client_opened(Server *server, Link *link, const Credentials *credentials) {
    return connections_open(&server->connections, link, credentials);
}

void server_prefetch(Server *server, const Enq__Request *request) {
    if (server->node.role != ROLE_PRIMARY)
        return;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK)
        table_prefetch(server->node.table, request->lock);
    else if (request->body_case == ENQ__REQUEST__BODY_RENEW)
        table_prefetch_owner(server->node.table, request->renew->owner);
}

bool server_client_request(Server *server, Client *client, const Enq__Request *request) {
    uint64_t before_ns = server_spent_ns(server);
    if (!connections_request(&server->connections, client, request))
        commands_run(&server->commands, client, request);
    if (server->node.role == ROLE_PRIMARY) {
        waiters_settle_briefly(server->node.waiters, now_us(&server->context),
                               now_s(&server->context));
        if (server->commit.deltas.len >= BATCH_SEAL_BYTES)
            commit_seal(&server->commit);
    }
    if (server->context.arena.blocks)
        arena_reset(&server->context.arena);
    return request->body_case == ENQ__REQUEST__BODY_LOCK &&
           server_spent_ns(server) - before_ns <= QUICK_REQUEST_NS;
}

void server_client_heard(Server *server, Client *client) {
    if (client->session != 0)
        live_sessions_renew(&server->live, client->session);
}

void server_client_closed(Server *server, Client *client) {
    connections_closed(&server->connections, client);
}

// ---- Replicators and the arbiter ----

Peer *server_peer_opened(Server *server, Link *link) {
    Peer *peer = server->replica_copy ? links_opened(&server->replica_copy->links, link) : NULL;
    if (!peer)
        server->context.files.platform->close(server->context.files.platform, link);
    return peer;
}

void server_peer_heard(Server *server, Peer *peer) {
    links_heard(&server->replica_copy->links, peer);
}

void server_peer_frame(Server *server, Peer *peer, Bytes payload) {
    links_frame(&server->replica_copy->links, peer, payload);
}

void server_peer_closed(Server *server, Peer *peer) {
    links_closed(&server->replica_copy->links, peer);
}

void server_arbiter_answered(Server *server, Record current, const char *problem) {
    authority_arbiter_answered(&server->replica_copy->authority, current, problem);
}
