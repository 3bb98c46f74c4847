// The record: what this server knows of it, and changing it, in the state directory or through an
// arbiter. The arbiter is never on the path of a request.
#include "enqserver/core/internal.h"

#include <stdio.h>

enum {
    RETRY_US = 25 * US_PER_MS
};

// Only the server that adopts a spare serves in the epoch of the adoption. So if it stopped before
// it knew the outcome, and the change did happen, its saved table is the table of that epoch.
static void finish_adoption(Server *server) {
    Record record = server->authority.record;
    if (server->state && server->state->record.epoch < record.epoch &&
        record_equal(record, server->authority.unfinished))
        server->state->record = record;
}

static void sync_memory(Server *server) {
    Enq__Record record = record_message(server->authority.record);
    Enq__Record unfinished = record_message(server->authority.unfinished);
    Enq__ServerMemory stored = ENQ__SERVER_MEMORY__INIT;
    stored.record = &record;
    stored.token_ceiling = server->authority.token_ceiling;
    stored.adopting = &unfinished;
    files_write_message(server->files, server->record_path, &stored.base);
}

void authority_note_unfinished(Server *server, Record wanted) {
    server->authority.unfinished = wanted;
    sync_memory(server);
}

// Call once the saved table is loaded.
void authority_load(Server *server, Arbiter *arbiter) {
    Authority *authority = &server->authority;
    authority->arbiter = arbiter;
    if (arbiter)
        snprintf(authority->problem, REASON_BYTES, "the arbiter has not answered yet");
    const Enq__ServerMemory *stored = files_read_message(
        server->files, server->record_path, &enq__server_memory__descriptor, &server->arena);
    if (!stored)
        return;
    if (stored->store)
        platform_fail(server->files.platform,
                      "%s belongs to a store, but enq/replication is tcp: set it to store, or use "
                      "another enq/state_dir to start without that table's locks",
                      server->settings.state_dir);
    authority->record = record_from(stored->record);
    authority->token_ceiling = stored->token_ceiling;
    authority->unfinished = record_from(stored->adopting);
    finish_adoption(server);
}

void authority_learn(Server *server, Record record, uint64_t token_ceiling) {
    Authority *authority = &server->authority;
    if (record_equal(record, authority->record) && token_ceiling <= authority->token_ceiling)
        return;
    if (record.replica != authority->record.replica)
        server->replica_seen_us = 0;
    authority->record = record;
    authority->token_ceiling = MAX_OF(authority->token_ceiling, token_ceiling);
    sync_memory(server);
    finish_adoption(server);
    server->decide_at_us = 0;
}

bool authority_is_sound(const Server *server) {
    return server->authority.problem[0] == '\0';
}

bool authority_allows(const Server *server, ChangeKind kind, Record wanted) {
    const Authority *authority = &server->authority;
    Record record = authority->record;
    if (wanted.epoch <= record.epoch)
        return false;
    if (kind == CHANGE_RECOVER)
        return record_equal(record, server->adoption.from);
    if (authority->arbiter && !record_equal(authority->seen, record))
        return false;
    if (kind == CHANGE_ADOPT)
        return role_holds_table(server);
    return (kind == CHANGE_FOUND && record.epoch == 0) ||
           (record.table_id == wanted.table_id && record.replica == wanted.replica);
}

static void step_change(Server *server) {
    Authority *authority = &server->authority;
    if (authority->status != CHANGE_PENDING || authority->call_outstanding ||
        authority->swap_unresolved)
        return;
    if (record_equal(authority->record, authority->wanted)) {
        authority->status = CHANGE_DONE;
    } else if (!authority_allows(server, authority->kind, authority->wanted)) {
        authority->status = CHANGE_LOST;
    } else if (authority->arbiter) {
        authority->swap_unresolved = true;
        authority->call_at_us = 0;
    } else {
        authority_learn(server, authority->wanted, 0);
        authority->status = CHANGE_DONE;
    }
}

void authority_begin_change(Server *server, ChangeKind kind, Record wanted, const Peer *replica) {
    Authority *authority = &server->authority;
    REQUIRE(authority->status == CHANGE_NONE);
    authority->status = CHANGE_PENDING;
    authority->kind = kind;
    authority->wanted = wanted;
    snprintf(authority->replica_host, sizeof authority->replica_host, "%s",
             replica ? replica->view.host : "");
}

// A change cannot be called off: a swap whose answer was lost may still take effect.
ChangeStatus authority_take_outcome(Server *server) {
    step_change(server);
    ChangeStatus status = server->authority.status;
    if (status != CHANGE_PENDING)
        server->authority.status = CHANGE_NONE;
    return status;
}

// Returns when it next wants to call the arbiter.
uint64_t authority_decide(Server *server) {
    Authority *authority = &server->authority;
    Arbiter *arbiter = authority->arbiter;
    if (!arbiter || authority->call_outstanding)
        return NEVER;
    if (server_now_us(server) < authority->call_at_us)
        return authority->call_at_us;
    authority->call_outstanding = true;
    if (authority->swap_unresolved)
        arbiter->swap(arbiter, authority->seen, authority->wanted, authority->replica_host);
    else
        arbiter->read(arbiter);
    return NEVER;
}

static void report_regression(Server *server, Record current) {
    Record known = server->authority.record;
    snprintf(server->authority.problem, REASON_BYTES,
             "the arbiter's record has %s, so no server takes over; this host last saw table "
             "%016" PRIx64 ", epoch %" PRIu64 ", replica %016" PRIx64,
             current.epoch == 0 ? "vanished" : "gone backwards", known.table_id, known.epoch,
             known.replica);
}

void server_arbiter_answered(Server *server, Record current, const char *problem) {
    Authority *authority = &server->authority;
    bool was_sound = authority_is_sound(server);
    bool was_reachable = authority->reachable;
    authority->call_outstanding = false;
    authority->reachable = !problem;
    authority->call_at_us = server_now_us(server) + authority->arbiter->poll_ms * US_PER_MS;
    server->decide_at_us = 0;
    if (problem) {
        snprintf(authority->problem, REASON_BYTES, "the arbiter is unavailable: %s", problem);
        // Only a server that nothing depends on can afford to wait for the next poll.
        if (!server->serving)
            authority->call_at_us = server_now_us(server) + RETRY_US;
        else
            authority->call_at_us = server_now_us(server) + timer_interval_us(&server->timer);
    } else {
        authority->swap_unresolved = false;
        authority->seen = current;
        authority->problem[0] = '\0';
        if (current.epoch > authority->record.epoch)
            authority_learn(server, current, 0);
        else if (!record_equal(current, authority->record))
            report_regression(server, current);
    }
    if (!authority_is_sound(server) && (was_sound || was_reachable != authority->reachable))
        LOG(server, ROLE, WARNING, "%s", authority->problem);
    else if (!was_sound && authority_is_sound(server))
        LOG(server, ROLE, INFO, "the arbiter answers, with epoch %" PRIu64, current.epoch);
}
