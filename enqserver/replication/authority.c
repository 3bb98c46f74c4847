#include "enqserver/replication/authority.h"

#include "common/state/cluster_id.h"
#include "proto/replication.pb-c.h"

#include <stdio.h>

enum {
    RETRY_US = 25 * US_PER_MS
};

// Only the server that adopts a spare serves in the epoch of the adoption. So if it stopped before
// it knew the outcome, and the change did happen, its saved table is the table of that epoch.
static void finish_adoption(Authority *authority) {
    Record record = authority->record;
    if (authority->node->state && authority->node->state->record.epoch < record.epoch &&
        record_equal(record, authority->unfinished))
        authority->node->state->record = record;
}

static bool sync_memory(Authority *authority, Record record, bool may_wait) {
    Enq__Record current = record_message(record);
    Enq__Record unfinished = record_message(authority->unfinished);
    Enq__ServerMemory stored = ENQ__SERVER_MEMORY__INIT;
    stored.record = &current;
    stored.token_ceiling = authority->token_ceiling;
    stored.longest_lease_ms = authority->longest_lease_ms;
    stored.may_have_forgotten = authority->may_have_forgotten;
    stored.adopting = &unfinished;
    if (may_wait)
        state_dir_note(authority->dir, &stored.base);
    return may_wait || state_dir_write(authority->dir, &stored.base);
}

void authority_note_unfinished(Authority *authority, Record wanted) {
    authority->unfinished = wanted;
    sync_memory(authority, authority->record, true);
}

void authority_trust_record(Authority *authority) {
    if (!authority->may_have_forgotten)
        return;
    authority->may_have_forgotten = false;
    sync_memory(authority, authority->record, true);
}

void authority_load(Authority *authority) {
    if (authority->arbiter)
        snprintf(authority->problem, REASON_BYTES, "the arbiter has not answered yet");
    const Enq__ServerMemory *stored =
        state_dir_read(authority->dir, &enq__server_memory__descriptor, &authority->context->arena);
    authority->may_have_forgotten = !authority->arbiter && (!stored || stored->may_have_forgotten);
    if (!stored)
        return;
    if (stored->store)
        platform_fail(authority->context->files.platform,
                      "%s belongs to a store, but enq/replication is tcp: set it to store, and see "
                      "`enqctl migrate --help` to move that table's locks",
                      authority->context->settings.state_dir);
    authority->record = record_from(stored->record);
    authority->token_ceiling = stored->token_ceiling;
    authority->longest_lease_ms = stored->longest_lease_ms;
    authority->unfinished = record_from(stored->adopting);
    finish_adoption(authority);
}

bool authority_learn_all(Authority *authority, Record record, uint64_t token_ceiling,
                         uint32_t longest_lease_ms) {
    bool is_new = !record_equal(record, authority->record);
    bool bounds_are_new =
        token_ceiling > authority->token_ceiling || longest_lease_ms != authority->longest_lease_ms;
    if (!is_new && !bounds_are_new)
        return true;
    authority->token_ceiling = MAX_OF(authority->token_ceiling, token_ceiling);
    authority->longest_lease_ms = longest_lease_ms;
    if (!sync_memory(authority, record, authority->arbiter || !is_new)) {
        if (bounds_are_new)
            sync_memory(authority, authority->record, true);
        return false;
    }
    if (record.replica != authority->record.replica)
        authority->replica_seen_us = 0;
    authority->record = record;
    finish_adoption(authority);
    decide_soon(authority->context);
    return true;
}

bool authority_learn(Authority *authority, Record record) {
    return authority_learn_all(authority, record, 0, authority->longest_lease_ms);
}

const char *authority_disk_obstacle(const Authority *authority) {
    bool needs_disk = !authority->arbiter || state_dir_has_copy(authority->dir);
    return needs_disk && !state_dir_takes_writes(authority->dir) ? state_dir_problem(authority->dir)
                                                                 : NULL;
}

bool authority_is_sound(const Authority *authority) {
    return authority->problem[0] == '\0';
}

bool authority_table_is_current(const Authority *authority) {
    const State *state = authority->node->state;
    return state && state->record.epoch == authority->record.epoch &&
           state->record.table_id == authority->record.table_id;
}

bool authority_table_is_parked(const Authority *authority) {
    const State *state = authority->node->state;
    return state && record_is_parked(state->record, authority->record, authority->unfinished);
}

bool authority_proves_writable(Authority *authority) {
    if (authority->arbiter && authority->trial == TRIAL_NONE)
        authority->trial = TRIAL_WANTED;
    return !authority->arbiter || authority->trial == TRIAL_PASSED;
}

bool authority_is_in_doubt(const Authority *authority) {
    return authority->swap_unresolved && !authority->reachable;
}

bool authority_allows(const Authority *authority, RecordChange change) {
    Record record = authority->record, wanted = change.wanted;
    if (wanted.epoch <= record.epoch)
        return false;
    if (change.kind == CHANGE_RECOVER)
        return record_equal(record, change.given_up);
    if (authority->arbiter && !record_equal(authority->seen, record))
        return false;
    if (change.kind == CHANGE_ADOPT)
        return authority_table_is_current(authority);
    return (change.kind == CHANGE_FOUND && record.epoch == 0) ||
           (record.table_id == wanted.table_id && record.replica == wanted.replica);
}

static void step_change(Authority *authority) {
    if (authority->status != CHANGE_PENDING || authority->call_outstanding ||
        authority->swap_unresolved)
        return;
    if (record_equal(authority->record, authority->change.wanted)) {
        authority->status = CHANGE_DONE;
    } else if (!authority_allows(authority, authority->change)) {
        authority->status = CHANGE_LOST;
    } else if (authority->arbiter) {
        authority->swap_unresolved = true;
        authority->call_at_us = 0;
    } else {
        authority->status =
            authority_learn(authority, authority->change.wanted) ? CHANGE_DONE : CHANGE_LOST;
    }
}

const char *authority_why_lost(const Authority *authority) {
    const char *obstacle = authority_disk_obstacle(authority);
    return obstacle ? obstacle : "the record has moved on meanwhile";
}

void authority_begin_change(Authority *authority, RecordChange change, const char *replica_host) {
    REQUIRE(authority->status == CHANGE_NONE);
    // Once the swap has left, another server may get the table, even if this one crashes.
    if (authority->arbiter && authority_table_is_parked(authority))
        authority_note_unfinished(authority, change.wanted);
    authority->status = CHANGE_PENDING;
    authority->change = change;
    snprintf(authority->replica_host, sizeof authority->replica_host, "%s", replica_host);
}

ChangeStatus authority_take_outcome(Authority *authority) {
    step_change(authority);
    ChangeStatus status = authority->status;
    if (status != CHANGE_PENDING)
        authority->status = CHANGE_NONE;
    return status;
}

static bool is_of_other_cluster(const Authority *authority, Record record) {
    return record.epoch != 0 &&
           cluster_id_of(record.table_id) != cluster_id_of(authority->record.table_id);
}

// A parked table brings its record along, to an arbiter that has none or where it was parked
// before.
static bool must_fill_arbiter(const Authority *authority) {
    Record seen = authority->seen;
    return authority->reachable && authority_table_is_parked(authority) && seen.replica == 0 &&
           seen.epoch < authority->record.epoch && !is_of_other_cluster(authority, seen);
}

uint64_t authority_decide(Authority *authority) {
    Arbiter *arbiter = authority->arbiter;
    if (!arbiter || authority->call_outstanding)
        return NEVER;
    bool tries = authority->trial == TRIAL_WANTED && authority_is_sound(authority) &&
                 !authority->swap_unresolved;
    authority->trial = tries ? TRIAL_RUNNING : TRIAL_NONE;
    if (!tries && now_us(authority->context) < authority->call_at_us)
        return authority->call_at_us;
    authority->call_outstanding = true;
    if (authority->swap_unresolved)
        arbiter->swap(arbiter, authority->seen, authority->change.wanted, authority->replica_host);
    else if (tries)
        arbiter->try_write(arbiter);
    else if (must_fill_arbiter(authority))
        arbiter->swap(arbiter, authority->seen, authority->record, "");
    else
        arbiter->read(arbiter);
    return NEVER;
}

static void report_regression(Authority *authority, Record current) {
    Record known = authority->record;
    snprintf(authority->problem, REASON_BYTES,
             "the arbiter's record has %s, so no server takes over; this host last saw table "
             "%016" PRIx64 ", epoch %" PRIu64 ", replica %016" PRIx64,
             current.epoch == 0 ? "vanished" : "gone backwards", known.table_id, known.epoch,
             known.replica);
}

void authority_arbiter_answered(Authority *authority, Record current, const char *problem) {
    bool was_sound = authority_is_sound(authority);
    bool was_reachable = authority->reachable || !authority->has_answered;
    authority->has_answered = true;
    authority->call_outstanding = false;
    authority->reachable = !problem;
    if (authority->trial == TRIAL_RUNNING)
        authority->trial = problem ? TRIAL_NONE : TRIAL_PASSED;
    authority->call_at_us = now_us(authority->context) + authority->arbiter->poll_ms * US_PER_MS;
    decide_soon(authority->context);
    if (problem) {
        snprintf(authority->problem, REASON_BYTES, "the arbiter is unavailable: %s", problem);
        // Only a server that nothing depends on can afford to wait for the next poll.
        if (!authority->node->serving)
            authority->call_at_us = now_us(authority->context) + RETRY_US;
        else
            authority->call_at_us =
                now_us(authority->context) + timer_interval_us(&authority->context->timer);
    } else {
        authority->swap_unresolved = false;
        authority->seen = current;
        authority->problem[0] = '\0';
        if (must_fill_arbiter(authority)) {
            snprintf(authority->problem, REASON_BYTES, "the arbiter has yet to take the record");
            authority->call_at_us = now_us(authority->context) + RETRY_US;
        } else if (authority_table_is_parked(authority) && is_of_other_cluster(authority, current))
            snprintf(authority->problem, REASON_BYTES,
                     "the arbiter has the record of another cluster, so the table stays parked");
        else if (current.epoch > authority->record.epoch)
            authority_learn(authority, current);
        else if (!record_equal(current, authority->record))
            report_regression(authority, current);
    }
    if (!authority_is_sound(authority) && (was_sound || was_reachable != authority->reachable))
        LOG(authority->context, ROLE, WARNING, "%s", authority->problem);
    else if (!was_sound && authority_is_sound(authority))
        LOG(authority->context, ROLE, INFO, "the arbiter answers, with epoch %" PRIu64,
            current.epoch);
}
