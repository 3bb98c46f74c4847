#include "enqserver/store/store_copy.h"

#include "enqserver/store/parking.h"
#include "enqserver/store/store.h"

#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    SecondCopy second_copy;
    Context *context;
    const Node *node;
    Outbox *outbox;
    Verification *verification;
    Roles *roles;

    Store *store;
    uint64_t audited_batch;
    bool has_checked_for_stop;
    bool parks_at_stop;
    char loss[REASON_BYTES]; // Why the store has no table; empty if it has.
} StoreCopy;

static void append(SecondCopy *copy, Bytes deltas) {
    store_append(((StoreCopy *)copy)->store, deltas);
}

// The store has one table for as long as the process runs.
static void restart(SecondCopy *copy) {
    (void)copy;
}

// Only an operator recovers a store, and that quarantine is never below the limit.
static uint32_t lease_to_cover_ms(const StoreCopy *self) {
    return MAX_OF(self->node->longest_lease_ms, self->context->settings.max_lease_ms);
}

// Why nothing can be acknowledged, or NULL.
static const char *obstacle(const StoreCopy *self) {
    bool covers_leases = lease_to_cover_ms(self) <= store_longest_lease_ms(self->store);
    return covers_leases ? store_failure(self->store) : store_problem(self->store);
}

// Returns true if it has more to do without waiting for the disk.
static bool verify(StoreCopy *self) {
    Verification *verification = self->verification;
    StateRecount read;
    if (store_take_audit(self->store, &read))
        verification_take(verification, self->audited_batch, read);
    if (obstacle(self)) {
        verification_abandon(verification);
    } else if (verification->is_wanted && store_begin_audit(self->store)) {
        self->audited_batch = self->node->state->batch;
        verification_begin(verification);
        return true;
    }
    return verification_step(verification);
}

// Returns true if it has more to do without waiting for the disk.
static bool write_batches(StoreCopy *self) {
    bool busy = store_pass(self->store);
    if (!node_leads(self->node))
        return busy;
    self->outbox->commit->covered_lease_ms = lease_to_cover_ms(self);
    if (store_cover_lease(self->store, lease_to_cover_ms(self)))
        outbox_acknowledged(self->outbox, store_durable_batch(self->store),
                            store_backed_up_batch(self->store));
    role_update_serving(self->roles, !obstacle(self));
    return verify(self) || busy;
}

// A stop checks once more, and then lets the store become idle.
static void check_files(StoreCopy *self) {
    bool is_stopping = self->context->stopping;
    bool is_due = timer_take_check(&self->context->timer) || is_stopping;
    if (!is_due || self->roles->takeovers == 0 || self->has_checked_for_stop)
        return;
    self->has_checked_for_stop = is_stopping;
    store_check(self->store);
    role_review_leases(self->roles);
}

static void decide(StoreCopy *self) {
    const Node *node = self->node;
    self->context->decide_at_us = timer_next_tick_us(&self->context->timer);
    if (node->role == ROLE_INDEXING && self->context->stopping)
        role_stand_by(self->roles, "the server is stopping");
    if (node->role == ROLE_INDEXING && role_index_step(self->roles)) {
        role_become_primary(self->roles, 0);
        store_follow(self->store, node->state);
    }
    if (node->role == ROLE_INDEXING)
        decide_soon(self->context);
    if (node_leads(node))
        role_hand_over_if_due(self->roles, true);
}

static uint64_t pass(SecondCopy *copy, bool ping) {
    (void)ping;
    StoreCopy *self = (StoreCopy *)copy;
    check_files(self);
    bool busy = self->roles->takeovers > 0 && write_batches(self);
    if (now_us(self->context) >= self->context->decide_at_us || self->node->role == ROLE_DRAINING)
        decide(self);
    return busy ? 0 : self->context->decide_at_us;
}

static const char *why_not_serving(SecondCopy *copy) {
    const StoreCopy *self = (StoreCopy *)copy;
    if (self->node->role == ROLE_STANDBY)
        return self->loss;
    return obstacle(self) ? obstacle(self) : role_name(self->node->role);
}

static const char *why_no_backup(SecondCopy *copy) {
    return store_backup_problem(((StoreCopy *)copy)->store);
}

static void describe(SecondCopy *copy, Enq__Status *status) {
    const StoreCopy *self = (StoreCopy *)copy;
    const State *state = self->node->state;
    status->store = true;
    status->loss = self->loss[0] != '\0';
    status->holds_table = state != NULL;
    *status->record = record_message(state ? state->record : (Record){0});
    status->longest_lease_ms = store_longest_lease_ms(self->store);
    const char *problem = store_problem(self->store);
    status->disk_problem = (char *)(problem ? problem : "");
    const char *unsafe = status->serving ? problem : status->reason;
    status->failover_safe = !unsafe;
    status->failover_verdict =
        (char *)(unsafe
                     ? unsafe
                     : "every acknowledged change is in the store, and a restart finds it there");
}

static void take_over(StoreCopy *self, State *state) {
    self->loss[0] = '\0';
    role_replace_table(self->roles, state);
    role_take_over(self->roles, state->record, ROLE_INDEXING);
}

static const char *recover(StoreCopy *self) {
    Context *context = self->context;
    if (self->node->state || context->stopping)
        return "nothing is lost: the store has the table";
    const char *problem = NULL;
    State *state = store_recover(self->store, context->timer.now.wall_us,
                                 context->settings.max_lease_ms, &problem);
    if (!state)
        return problem;
    LOG(context, ROLE, WARNING, "an operator has accepted the loss of the table");
    take_over(self, state);
    return NULL;
}

static const char *park(StoreCopy *self) {
    if (store_problem(self->store))
        return store_problem(self->store);
    LOG(self->context, ROLE, WARNING, "an operator asks to park the table at the next clean stop");
    self->parks_at_stop = true;
    return NULL;
}

static const char *obey(SecondCopy *copy, Order order, const Enq__ClusterRequest *request) {
    StoreCopy *self = (StoreCopy *)copy;
    switch (request->command_case) {
    case ENQ__CLUSTER_REQUEST__COMMAND_VERIFY:
        return verification_accept(self->verification, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_RECOVER:
        return order_answer_unless(self->outbox, order, recover(self));
    case ENQ__CLUSTER_REQUEST__COMMAND_PARK:
        return order_answer_unless(self->outbox, order, park(self));
    case ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER:
        return "this server replicates into a store, and has no standby";
    case ENQ__CLUSTER_REQUEST__COMMAND_ADOPT:
    case ENQ__CLUSTER_REQUEST__COMMAND_DISOWN:
        return "this server replicates into a store, and has no replica";
    default:
        return "this server does not know the command";
    }
}

static bool may_save(const SecondCopy *copy) {
    const StoreCopy *self = (const StoreCopy *)copy;
    return store_is_idle(self->store) && self->node->role == ROLE_STANDBY;
}

static void save(SecondCopy *copy) {
    StoreCopy *self = (StoreCopy *)copy;
    if (self->roles->takeovers > 0)
        store_seal(self->store);
    const ServerSettings *settings = &self->context->settings;
    if (self->parks_at_stop)
        store_park(self->context->files, settings->state_dir, settings->store_path,
                   self->node->state);
}

static void free_copy(SecondCopy *copy) {
    store_free(((StoreCopy *)copy)->store);
    free(copy);
}

void store_copy_open(Context *context, Node *node, Outbox *outbox, Verification *verification,
                     Roles *roles) {
    const ServerSettings *settings = &context->settings;
    char marker_path[PATH_MAX];
    snprintf(marker_path, sizeof marker_path, "%s/record", settings->state_dir);
    StoreCopy *self = allocate_zeroed(sizeof *self);
    *self = (StoreCopy){
        {append, restart, pass, why_not_serving, why_no_backup, describe, obey, may_save, save,
         free_copy},
        context,
        node,
        outbox,
        verification,
        roles,
        .store = store_new(context->files,
                           &(StoreSettings){settings->store_path, marker_path,
                                            settings->backup_path, settings->store_is_shared}),
    };
    node->second_copy = &self->second_copy;
    store_unpark(context->files, settings->state_dir, settings->store_path);
    const char *problem = NULL;
    State *state = store_open(self->store, context->timer.now.wall_us, &problem);
    if (state) {
        take_over(self, state);
        return;
    }
    snprintf(self->loss, sizeof self->loss, "%s", problem);
    LOG(context, ROLE, ERROR, "not serving: %s", problem);
}
