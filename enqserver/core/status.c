// The server's state, in words and figures for an operator.
#include "enqserver/core/internal.h"

static const char *why_no_replica(const Server *server) {
    if (server->authority.record.replica == 0)
        return "the replica was declared dead: run `enqctl replica adopt --old-is-dead`";
    if (server->peer_count == 0 || server->authority.arbiter)
        return "the replica is not connected";
    return "the replica is not connected, only a spare: if it is gone for good, run `enqctl "
           "replica adopt --old-is-dead`, or `enqctl recover --accept-loss` if no server has the "
           "table";
}

static const char *why_standing_by(Server *server) {
    const Peer *replica = replica_peer(server);
    if (server->store)
        return server->store_problem;
    if (!authority_is_sound(server))
        return server->authority.problem;
    if (server->authority.record.epoch == 0) {
        EACH_PEER (server, peer) {
            if (peer->view.waiting_for[0])
                return peer->view.waiting_for;
        }
        return server->peer_count ? "no table has started yet" : "no replicator is connected";
    }
    if (!replica)
        return why_no_replica(server);
    if (peer_is_silent(server, replica))
        return "the replica is silent";
    return replica->view.waiting_for[0] ? replica->view.waiting_for : "this server is a standby";
}

const char *status_why_not_serving(Server *server) {
    const Peer *replica = replica_peer(server);
    if (server->stopping)
        return "the server is stopping";
    if (server->role == ROLE_STANDBY)
        return why_standing_by(server);
    if (server->role != ROLE_PRIMARY || server->store)
        return role_name(server->role);
    if (!replica)
        return why_no_replica(server);
    return peer_is_silent(server, replica) ? "the replica is silent"
                                           : "the replica is copying the table";
}

// NULL if it is safe.
static const char *why_failover_is_unsafe(Server *server) {
    const Peer *replica = replica_peer(server);
    if (!server->serving)
        return status_why_not_serving(server);
    if (server->store)
        return NULL;
    if (!authority_is_sound(server))
        return server->authority.problem;
    const Arbiter *arbiter = server->authority.arbiter;
    if (!(arbiter && arbiter->starts_servers) && (!replica || replica->view.standbys == 0))
        return "no standby is waiting: the locks are safe, but service pauses until a server starts";
    return NULL;
}

static const char *failover_verdict(Server *server, const char *problem) {
    if (problem)
        return problem;
    if (server->store)
        return "every acknowledged change is in the store, and a restart finds it there";
    return peer_shares_host(server, replica_peer(server))
               ? "the replica is level and another server can take over, but the replica shares the server's "
                 "host: losing that host loses both copies"
               : "the replica is level and another server can take over";
}

static Enq__ReplicatorStatus__Phase phase_of(const Server *server, const Peer *peer) {
    if (peer_is_silent(server, peer))
        return ENQ__REPLICATOR_STATUS__PHASE__SILENT;
    if (peer->feed.table.epoch == 0)
        return ENQ__REPLICATOR_STATUS__PHASE__IDLE;
    return peer->feed.level ? ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC
                            : ENQ__REPLICATOR_STATUS__PHASE__COPYING;
}

static Enq__ReplicatorStatus *describe_replicator(Server *server, Peer *peer) {
    Platform *platform = server->files.platform;
    Enq__ReplicatorStatus *status = arena_allocate(&server->arena, sizeof *status);
    enq__replicator_status__init(status);
    status->identity = peer->view.identity;
    status->host = peer->view.host;
    status->replica = peer_is_replica(server, peer);
    status->phase = phase_of(server, peer);
    status->has_copy = peer->view.copy.epoch != 0;
    status->shares_host = peer_shares_host(server, peer);
    status->locks = peer->view.locks;
    if (peer->feed.level)
        status->lag_batches = server->state->batch - peer->feed.acknowledged;
    status->lag_bytes = status->replica ? fifo_len(&server->commit.frames)
                                        : platform->unsent(platform, peer->channel.link);
    return status;
}

Enq__Status *status_describe(Server *server) {
    Enq__Status *status = arena_allocate(&server->arena, sizeof *status);
    enq__status__init(status);
    status->primary = server_leads(server);
    status->serving = server->serving;
    if (!server->serving)
        status->reason = (char *)status_why_not_serving(server);
    status->table_id = server->authority.record.table_id;
    status->epoch = server->authority.record.epoch;
    if (server_leads(server)) {
        status->locks = table_row_count(server->state->table);
        status->sessions = server->state->sessions.count;
        status->waiters = waiters_count(server->waiters);
        status->quarantine_ms = quarantine_left_ms(server);
    }
    status->store = server->store != NULL;
    status->replicators =
        arena_allocate(&server->arena, server->peer_count * sizeof(Enq__ReplicatorStatus *));
    EACH_PEER (server, peer) {
        if (peer->view.identity != 0)
            status->replicators[status->n_replicators++] = describe_replicator(server, peer);
    }
    const Peer *replica = replica_peer(server);
    status->standbys = replica ? replica->view.standbys : 0;
    status->loss = server->store ? server->store_problem[0] != '\0' : replica && replica->view.loss;
    const char *unsafe = why_failover_is_unsafe(server);
    status->failover_safe = !unsafe;
    status->failover_verdict = (char *)failover_verdict(server, unsafe);
    status->record = arena_allocate(&server->arena, sizeof *status->record);
    *status->record = record_message(server->authority.record);
    status->holds_table = role_holds_table(server);
    status->arbiter = server->authority.arbiter != NULL;
    status->arbiter_problem = server->authority.problem;
    status->host = (char *)server->settings.host;
    status->version = ENQ_VERSION;
    status->uptime_s = (server_now_us(server) - server->started_us) / (1000 * US_PER_MS);
    status->takeovers = server->takeovers;
    return status;
}
