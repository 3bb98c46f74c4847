#include "enqserver/replication/status.h"

#include "common/listing/answer.h"

static const char *why_no_replica(const Reporter *reporter) {
    if (reporter->authority->record.replica == 0)
        return "the replica was declared dead: run `enqctl replica adopt --old-is-dead`";
    if (reporter->peers->count == 0 || reporter->authority->arbiter)
        return "the replica is not connected";
    return "the replica is not connected, only a spare: if it is gone for good, run `enqctl "
           "replica adopt --old-is-dead`, or `enqctl recover --accept-loss` if no server has the "
           "table";
}

static const char *why_standing_by(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (!authority_is_sound(reporter->authority))
        return reporter->authority->problem;
    if (reporter->authority->record.epoch == 0) {
        EACH_PEER (reporter->peers, peer) {
            if (peer->view.waiting_for[0])
                return peer->view.waiting_for;
        }
        return reporter->peers->count ? "no table has started yet" : "no replicator is connected";
    }
    if (!replica)
        return why_no_replica(reporter);
    if (peer_is_silent(reporter->peers, replica))
        return "the replica is silent";
    return replica->view.waiting_for[0] ? replica->view.waiting_for : "this server is a standby";
}

const char *status_why_not_serving(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (reporter->node->role == ROLE_STANDBY)
        return why_standing_by(reporter);
    if (!replica)
        return why_no_replica(reporter);
    return peer_is_silent(reporter->peers, replica) ? "the replica is silent"
                                                    : "the replica is copying the table";
}

// NULL if it is safe.
static const char *why_failover_is_unsafe(const Reporter *reporter) {
    const Peer *replica = replica_peer(reporter->peers);
    if (!reporter->node->serving)
        return node_why_not_serving(reporter->node, reporter->context);
    if (!authority_is_sound(reporter->authority))
        return reporter->authority->problem;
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
    if (peer->feed.in_sync)
        status->lag_batches = reporter->node->state->batch - peer->feed.acknowledged;
    status->lag_bytes = status->replica ? fifo_len(&reporter->backlog->frames)
                                        : platform->unsent(platform, peer->channel.link);
    return status;
}

void status_describe(const Reporter *reporter, Enq__Status *status) {
    status->replicators = arena_allocate(&reporter->context->arena,
                                         reporter->peers->count * sizeof(Enq__ReplicatorStatus *));
    EACH_PEER (reporter->peers, peer) {
        if (peer->view.identity != 0)
            status->replicators[status->n_replicators++] = describe_replicator(reporter, peer);
    }
    const Peer *replica = replica_peer(reporter->peers);
    status->standbys = replica ? replica->view.standbys : 0;
    status->loss = replica && replica->view.loss;
    const char *unsafe = why_failover_is_unsafe(reporter);
    status->failover_safe = !unsafe;
    status->failover_verdict = (char *)failover_verdict(reporter, unsafe);
    *status->record = record_message(reporter->authority->record);
    status->holds_table = authority_table_is_current(reporter->authority);
    status->arbiter = reporter->authority->arbiter != NULL;
    status->arbiter_problem = (char *)reporter->authority->problem;
}
