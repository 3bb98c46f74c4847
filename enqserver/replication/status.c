#include "enqserver/replication/status.h"

#include "common/listing/answer.h"
#include "common/state/cluster_id.h"

#include <stdarg.h>
#include <stdio.h>

// The text lasts as long as the context's arena.
__attribute__((format(printf, 2, 3))) static const char *say(const Reporter *reporter,
                                                             const char *format, ...) {
    char *text = arena_allocate(&reporter->context->arena, 2 * (size_t)REASON_BYTES);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, 2 * (size_t)REASON_BYTES, format, arguments);
    va_end(arguments);
    return text;
}

static const char *replica_disk_problem(const Reporter *reporter, const Peer *replica) {
    return say(reporter, "the replica on %s %s", replica->view.host, replica->view.disk_problem);
}

static const char *stranger_problem(const Reporter *reporter) {
    EACH_PEER (reporter->peers, peer) {
        if (peer->view.is_replica && peer->view.active > 0 &&
            clusters_differ(peer->view.table_id, reporter->authority->record.table_id))
            return say(reporter, "the replicator on %s or this server " OTHER_CLUSTER_ADVICE,
                       peer->view.host);
    }
    return NULL;
}

static const char *why_no_record(const Reporter *reporter) {
    EACH_PEER (reporter->peers, peer) {
        const ReplicatorView *view = &peer->view;
        if (reporter->authority->arbiter && view->is_replica && view->active > 0)
            return say(reporter,
                       "the arbiter has no record, so no server takes over; the replica last saw "
                       "table %016" PRIx64 ", epoch %" PRIu64 ", replica %016" PRIx64,
                       view->table_id, view->active, view->identity);
    }
    EACH_PEER (reporter->peers, peer) {
        if (peer->view.waiting_for[0])
            return peer->view.waiting_for;
    }
    return reporter->peers->count ? "no table has started yet" : "no replicator is connected";
}

static const char *why_no_replica(const Reporter *reporter) {
    if (authority_table_is_parked(reporter->authority))
        return node_leads(reporter->node)
                   ? "the table is parked here: stop this server, and start it in the new deployment"
                   : "the table is parked here, and waits for a replicator";
    if (reporter->authority->record.replica == 0)
        return "the replica was declared dead: run `enqctl replica adopt --old-is-dead`, unless "
               "another host has parked the table";
    if (!authority_table_is_current(reporter->authority))
        return "this server has no table, and cannot reach the replica: bring the replica back, or "
               "if it is gone for good and no server has the table, see `enqctl recover --help`";
    if (reporter->peers->count == 0 || reporter->authority->arbiter)
        return "the replica is not connected";
    return "the replica is not connected, only a spare: if it is gone for good, run `enqctl "
           "replica adopt --old-is-dead`";
}

static const char *why_standing_by(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (!authority_is_sound(reporter->authority))
        return reporter->authority->problem;
    if (authority_disk_obstacle(reporter->authority))
        return say(reporter, "this standby %s", authority_disk_obstacle(reporter->authority));
    if (reporter->authority->record.epoch == 0)
        return why_no_record(reporter);
    if (!replica)
        return why_no_replica(reporter);
    if (peer_is_silent(reporter->peers, replica))
        return "the replica is silent";
    return replica->view.waiting_for[0] ? replica->view.waiting_for : "this server is a standby";
}

const char *status_why_not_serving(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (stranger_problem(reporter))
        return stranger_problem(reporter);
    if (reporter->node->role == ROLE_STANDBY)
        return why_standing_by(reporter);
    if (!replica)
        return why_no_replica(reporter);
    if (peer_is_silent(reporter->peers, replica))
        return "the replica is silent";
    if (authority_is_in_doubt(reporter->authority))
        return say(reporter,
                   "the record may name the replica's successor, which is not in sync, and %s",
                   reporter->authority->problem);
    return replica->view.disk_problem[0] ? replica_disk_problem(reporter, replica)
                                         : "the replica is copying the table";
}

// NULL if it is safe.
static const char *why_failover_is_unsafe(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (!reporter->node->serving)
        return node_why_not_serving(reporter->node, reporter->context);
    if (!authority_is_sound(reporter->authority))
        return reporter->authority->problem;
    if (replica && replica->view.disk_problem[0])
        return replica_disk_problem(reporter, replica);
    if (replica && replica->view.standby_problem[0])
        return replica->view.standby_problem;
    if (stranger_problem(reporter))
        return stranger_problem(reporter);
    if (state_dir_problem(reporter->authority->dir))
        return say(reporter, "the primary %s", state_dir_problem(reporter->authority->dir));
    const Arbiter *arbiter = reporter->authority->arbiter;
    if (!(arbiter && arbiter->starts_servers) && (!replica || replica->view.standbys == 0))
        return "no standby is waiting: the locks are safe, but service pauses until a server starts";
    return NULL;
}

static const char *failover_verdict(const Reporter *reporter, const char *problem) {
    if (problem)
        return problem;
    return peer_shares_host(reporter->peers, replica_peer(reporter->peers))
               ? "the replica is in sync and another server can take over, but the replica shares the server's "
                 "host: losing that host loses both copies"
               : "the replica is in sync and another server can take over";
}

static Enq__ReplicatorStatus__Phase phase_of(const Reporter *reporter, const Peer *peer) {
    if (peer_is_silent(reporter->peers, peer))
        return ENQ__REPLICATOR_STATUS__PHASE__SILENT;
    if (peer->feed.table.epoch == 0)
        return ENQ__REPLICATOR_STATUS__PHASE__IDLE;
    return peer->feed.in_sync ? ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC
                              : ENQ__REPLICATOR_STATUS__PHASE__COPYING;
}

static Enq__ReplicatorStatus *describe_replicator(const Reporter *reporter, Peer *peer) {
    Platform *platform = reporter->context->files.platform;
    Enq__ReplicatorStatus *status =
        message_new(&enq__replicator_status__descriptor, &reporter->context->arena);
    status->identity = peer->view.identity;
    status->host = peer->view.host;
    status->replica = peer_is_replica(reporter->peers, peer);
    status->phase = phase_of(reporter, peer);
    status->has_copy = peer->view.copy.epoch != 0;
    status->shares_host = peer_shares_host(reporter->peers, peer);
    status->locks = peer->view.locks;
    status->disk_problem = peer->view.disk_problem;
    status->settings = &peer->view.settings;
    status->upkeep = upkeep_message(&peer->view.upkeep, &reporter->context->arena);
    if (peer->feed.in_sync)
        status->lag_batches = reporter->node->state->batch - peer->feed.acknowledged;
    status->lag_bytes =
        status->replica ? reporter->backlog->bytes : platform->unsent(platform, peer->channel.link);
    return status;
}

static void describe_standbys(const Reporter *reporter, const Peer *replica, Enq__Status *status) {
    Arena *arena = &reporter->context->arena;
    status->n_standby_list = status->standbys = replica->view.standbys;
    status->standby_list = arena_allocate(arena, status->standbys * sizeof(Enq__StandbyStatus *));
    for (uint32_t index = 0; index < status->standbys; index++) {
        const Standby *standby = &replica->view.standby_list[index];
        Enq__StandbyStatus *told = message_new(&enq__standby_status__descriptor, arena);
        told->address = (char *)standby->address;
        told->warmth = standby->warmth;
        told->lag_batches = standby->lag_batches;
        told->lag_bytes = standby->lag_bytes;
        told->expiry_s = standby->expiry_s;
        upkeep_include(status->upkeep, told->expiry_s, "standby", told->address, arena);
        status->standby_list[index] = told;
    }
}

void status_describe(const Reporter *reporter, Enq__Status *status) {
    status->replicators = arena_allocate(&reporter->context->arena,
                                         reporter->peers->count * sizeof(Enq__ReplicatorStatus *));
    EACH_PEER (reporter->peers, peer) {
        if (peer->view.identity != 0)
            status->replicators[status->n_replicators++] = describe_replicator(reporter, peer);
        upkeep_include(status->upkeep, peer->view.upkeep.own.at_s, "replicator", peer->view.host,
                       &reporter->context->arena);
    }
    const Peer *replica = replica_peer(reporter->peers);
    if (replica)
        describe_standbys(reporter, replica, status);
    status->loss = replica && replica->view.loss;
    const char *unsafe = why_failover_is_unsafe(reporter);
    status->failover_safe = !unsafe;
    status->failover_verdict = (char *)failover_verdict(reporter, unsafe);
    *status->record = record_message(reporter->authority->record);
    const char *disk_problem = state_dir_problem(reporter->authority->dir);
    status->disk_problem = (char *)(disk_problem ? disk_problem : "");
    status->longest_lease_ms = reporter->authority->longest_lease_ms;
    status->may_have_forgotten = reporter->authority->may_have_forgotten;
    status->holds_table = authority_table_is_current(reporter->authority);
    status->arbiter = reporter->authority->arbiter != NULL;
    status->arbiter_problem = (char *)reporter->authority->problem;
}
