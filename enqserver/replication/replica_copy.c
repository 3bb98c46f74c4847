#include "enqserver/replication/replica_copy.h"

#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>

static void append(SecondCopy *copy, Bytes deltas) {
    ReplicaCopy *self = (ReplicaCopy *)copy;
    backlog_append(&self->feeds.backlog, self->node->state, deltas);
}

static void restart(SecondCopy *copy) {
    feeds_restart(&((ReplicaCopy *)copy)->feeds);
}

// Call with no deltas outstanding: a stream may start here.
static void decide(ReplicaCopy *self, bool ping) {
    Context *context = self->context;
    context->decide_at_us = NEVER;
    if (timer_take_check(&context->timer) && !context->stopping) {
        state_dir_check(self->authority.dir);
        role_review_leases(self->roles);
    }
    links_drop_dead(&self->links);
    adoption_decide(&self->adoption);
    bool busy = grants_decide(&self->grants);
    views_send(&self->views, ping);
    if (!adoption_holds_batches(&self->adoption))
        feeds_decide(&self->feeds);
    const Peer *replica = replica_peer(&self->peers);
    connections_update_roster(self->roles->connections, self->authority.record.table_id,
                              replica ? replica->view.hosts : NULL);
    role_update_serving(self->roles, replica && replica->feed.in_sync &&
                                         !peer_is_silent(&self->peers, replica) &&
                                         !adoption_stops_service(&self->adoption));
    uint64_t next_us = replica
                           ? timer_next_us(&context->timer, replica->channel.heard_us,
                                           channel_timeout_us(&replica->channel, &context->timer))
                           : timer_next_tick_us(&context->timer);
    uint64_t call_us = authority_decide(&self->authority);
    if (context->decide_at_us != 0)
        context->decide_at_us = busy ? 0 : MIN_OF(next_us, call_us);
}

// At a batch that the replica has been sent.
static void begin_verification(ReplicaCopy *self) {
    Peer *replica = replica_peer(&self->peers);
    if (!replica || !replica->feed.in_sync) {
        verification_abandon(self->verification);
    } else if (replica->feed.sent == self->node->state->batch) {
        verification_begin(self->verification);
        Enq__Audit question = ENQ__AUDIT__INIT;
        question.batch = self->node->state->batch;
        channel_send(&replica->channel, PEER_MESSAGE(AUDIT, audit, &question));
    }
}

static uint64_t pass(SecondCopy *copy, bool ping) {
    ReplicaCopy *self = (ReplicaCopy *)copy;
    uint64_t warm_due_us = warm_copy_pass(&self->warm, ping);
    if (now_us(self->context) >= self->context->decide_at_us || self->node->role == ROLE_DRAINING)
        decide(self, ping);
    bool busy = false;
    if (!adoption_holds_batches(&self->adoption)) {
        feeds_send_batches(&self->feeds);
        busy = feeds_continue_snapshots(&self->feeds);
        if (self->verification->is_wanted)
            begin_verification(self);
    }
    busy |= verification_step(self->verification);
    backlog_trim(&self->feeds.backlog, self->context->settings.backlog_bytes_max);
    return busy ? 0 : MIN_OF(warm_due_us, self->context->decide_at_us);
}

static const char *why_not_serving(SecondCopy *copy) {
    return status_why_not_serving(&((ReplicaCopy *)copy)->reporter);
}

static const char *why_no_backup(SecondCopy *copy) {
    const Peer *replica = replica_peer(&((ReplicaCopy *)copy)->peers);
    return replica && replica->view.backup_fails ? replica->view.disk_problem : NULL;
}

static void describe(SecondCopy *copy, Enq__Status *status) {
    status_describe(&((ReplicaCopy *)copy)->reporter, status);
}

// Not a refusal, so the operator's tool asks again.
static const char *put_off(ReplicaCopy *self, Order order) {
    order_answer(self->outbox, &order, ENQ__RESULT__NOT_SERVING, "the replica is being changed");
    return NULL;
}

static const char *verify(ReplicaCopy *self, Order order) {
    if (adoption_holds_batches(&self->adoption))
        return put_off(self, order);
    Peer *replica = replica_peer(&self->peers);
    if (!replica || !replica->feed.in_sync)
        return "the replica is not in sync with the server";
    return verification_accept(self->verification, order);
}

static const char *switch_over(ReplicaCopy *self, Order order) {
    const Peer *replica = replica_peer(&self->peers);
    bool has_standby = replica && replica->view.standbys > 0;
    if (!authority_is_sound(&self->authority))
        return self->authority.problem;
    if (self->adoption.stage != ADOPTION_NONE ||
        (!has_standby && now_us(self->context) < self->adoption.settles_at_us))
        return put_off(self, order);
    if (replica && replica->view.disk_problem[0])
        return replica->view.disk_problem;
    if (!has_standby)
        return "no standby is waiting";
    order_answer(self->outbox, &order, ENQ__RESULT__OK, NULL);
    role_drain(self->roles, "an operator asks for a switchover");
    return NULL;
}

static const char *obey(SecondCopy *copy, Order order, const Enq__ClusterRequest *request) {
    ReplicaCopy *self = (ReplicaCopy *)copy;
    switch (request->command_case) {
    case ENQ__CLUSTER_REQUEST__COMMAND_VERIFY:
        return verify(self, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER:
        return switch_over(self, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_RECOVER:
        return adoption_recover(&self->adoption, order, request->recover);
    case ENQ__CLUSTER_REQUEST__COMMAND_ADOPT:
        return adoption_order(&self->adoption, order, request->adopt);
    case ENQ__CLUSTER_REQUEST__COMMAND_PARK:
        return adoption_park(&self->adoption, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_DISOWN:
        return order_answer_unless(self->outbox, order,
                                   adoption_disown(&self->adoption, request->disown->epoch));
    default:
        return "this server does not know the command";
    }
}

// A claim or an adoption that is cut short leaves the table to the replicator.
static bool may_save(const SecondCopy *copy) {
    const ReplicaCopy *self = (const ReplicaCopy *)copy;
    return state_dir_is_idle(self->authority.dir) &&
           (now_us(self->context) >= self->roles->drain_until_us ||
            (self->node->role == ROLE_STANDBY && !adoption_has_begun(&self->adoption)));
}

// The table is saved even if the replica has it too: the replica may not outlast the stop.
static void save(SecondCopy *copy) {
    ReplicaCopy *self = (ReplicaCopy *)copy;
    if (self->adoption.stage >= ADOPTION_RETIRING && !self->adoption.recovers)
        authority_note_unfinished(&self->authority, self->adoption.wanted);
    const State *state = self->node->state;
    if (!state)
        return;
    state_dir_save(self->authority.dir, state);
    LOG(self->context, ROLE, INFO, "saved the table: %" PRIu64 " locks",
        records_row_count(state->records));
}

static void free_copy(SecondCopy *copy) {
    ReplicaCopy *self = (ReplicaCopy *)copy;
    while (self->peers.count > 0)
        peers_remove(&self->peers, self->peers.items[0]);
    warm_copy_free(&self->warm);
    backlog_free(&self->feeds.backlog);
    state_dir_free(self->authority.dir);
    free(self);
}

ReplicaCopy *replica_copy_open(Context *context, Node *node, Commit *commit, Outbox *outbox,
                               Verification *verification, Roles *roles, Arbiter *arbiter) {
    ReplicaCopy *self = allocate_zeroed(sizeof *self);
    Authority *authority = &self->authority;
    Peers *peers = &self->peers;
    *self = (ReplicaCopy){
        {append, restart, pass, why_not_serving, why_no_backup, describe, obey, may_save, save,
         free_copy},
        context,
        node,
        commit,
        outbox,
        verification,
        roles,
        .authority = {context, node, .arbiter = arbiter},
        .peers = {context, authority, .count = 0},
        .feeds = {context, node, authority, peers, .outbox = outbox},
        .adoption = {context, node, authority, peers, &self->feeds, roles, commit, outbox,
                     .verification = verification},
        .warm = {context, node, peers, .roles = roles},
        .views = {context, node, authority, peers, &self->adoption, &roles->takeover, &self->warm,
                  random_number(context)},
        .grants = {context, node, authority, peers, &self->views, &self->adoption, &self->warm,
                   .roles = roles},
        .links = {context, authority, peers, &self->feeds, &self->adoption, &self->views,
                  &self->grants, &self->warm, verification},
        .reporter = {context, node, authority, peers, &self->feeds.backlog},
    };
    node->second_copy = &self->second_copy;
    char memory_path[PATH_MAX], copy_path[PATH_MAX];
    snprintf(memory_path, PATH_MAX, "%s/record", context->settings.state_dir);
    snprintf(copy_path, PATH_MAX, "%s/saved-copy", context->settings.state_dir);
    authority->dir = state_dir_new(context->files, peers_keepalive(peers), memory_path, copy_path);
    role_replace_table(roles, state_dir_read_copy(authority->dir));
    authority_load(authority);
    LOG(context, ROLE, INFO, "standing by: the server has started, %s",
        node->state ? "with its saved table" : "without a table");
    return self;
}
