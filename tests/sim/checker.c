#include "tests/sim/checker.h"

#include "common/base/arena.h"
#include "common/base/memory.h"
#include "tests/sim/copies.h"
#include "tests/sim/world/cluster.h"

#include <inttypes.h>

enum {
    OWNERS_MAX = 4096,
    TABLES_MAX = 64,
};

static const uint64_t TOKEN_END = (uint64_t)1 << 53;

Copies copies;

static struct {
    Arena arena;
    Owner *owners[OWNERS_MAX];
    size_t owner_count;
    uint64_t table_ids[TABLES_MAX];
    size_t table_count;
    uint64_t highest_token;
    CheckerTally tally;
} history;

void checker_begin(void) {
    copies = (Copies){0};
    history.owner_count = history.table_count = history.highest_token = 0;
    history.tally = (CheckerTally){0};
}

void checker_end(void) {
    arena_free(&history.arena);
}

Tenancy *checker_new_session(void) {
    Tenancy *session = arena_allocate(&history.arena, sizeof *session);
    *session = (Tenancy){0};
    return session;
}

Owner *checker_new_owner(const Keys *keys, char mode, Binding binding) {
    REQUIRE(history.owner_count < OWNERS_MAX);
    Owner *owner = arena_allocate(&history.arena, sizeof *owner);
    *owner = (Owner){.keys = keys, .mode = mode, .binding = binding, .let_go_us = NEVER};
    snprintf(owner->id, sizeof owner->id, "o%u", (uint16_t)history.owner_count);
    return history.owners[history.owner_count++] = owner;
}

Owner *checker_owner(size_t index) {
    return index < history.owner_count ? history.owners[index] : NULL;
}

CheckerTally checker_tally(void) {
    return history.tally;
}

// ---- Promise 5: no silent loss ----

void checker_welcomed(Tenancy *session, uint64_t table_id) {
    if (session->table_id != 0 && session->table_id != table_id)
        violation("promise 5: a session went on in another table");
    session->table_id = table_id;
    for (size_t index = 0; index < history.table_count; index++)
        if (history.table_ids[index] == table_id)
            return;
    REQUIRE(history.table_count < TABLES_MAX);
    history.table_ids[history.table_count++] = table_id;
    history.tally.losses = history.table_count - 1;
    if (history.tally.losses > copies.losses_accepted)
        violation("promise 5: a new table serves, and nobody accepted a loss");
}

void checker_session_lost(Tenancy *session, bool was_safe) {
    session->over = true;
    if (was_safe && copies.losses_accepted == 0)
        violation("promise 5: a session that was safe is lost, and nobody accepted a loss");
}

// Whether the owner's locks are owed to it in the table of `session`.
static bool is_owed_in(const Owner *owner, const Tenancy *session) {
    return owner->granted_to->table_id == session->table_id ||
           (owner->binding == HANDED_OVER && !copies.backup_is_at_risk);
}

// ---- Promise 2: no grant collides with a lock that is held ----

// Until when `holder` had every right to rely on its locks, against a grant to `rival`.
static uint64_t relied_until_us(const Owner *holder, const Owner *rival) {
    if (holder->binding == BOUND_TO_SESSION)
        return MIN_OF(holder->let_go_us, holder->granted_to->safe_until_us);
    return is_owed_in(holder, rival->granted_to) ? holder->let_go_us : 0;
}

// Tokens give the order of the grants, so the earlier holder must have been done by the time that
// the later one was told.
static void check_for_collision(const Owner *later) {
    for (size_t index = 0; index < history.owner_count; index++) {
        const Owner *earlier = history.owners[index];
        if (earlier->first_token == 0 || earlier->first_token >= later->first_token ||
            !(earlier->keys->cells & later->keys->cells) ||
            (earlier->mode == 'S' && later->mode == 'S'))
            continue;
        if (relied_until_us(earlier, later) >= later->granted_us)
            violation("promise 2: %s was granted %c on %s while %s held %c on %s", later->id,
                      later->mode, later->keys->arguments[0], earlier->id, earlier->mode,
                      earlier->keys->arguments[0]);
    }
}

void checker_review(void) {
    for (size_t index = 0; index < history.owner_count; index++)
        check_for_collision(history.owners[index]);
}

// ---- Promises 1 and 4: a grant exists twice, and its token is the highest yet ----

static void check_token(const Owner *owner, uint64_t token) {
    if (cluster.layout.deployment != DEPLOYMENT_STORE && token > cluster.copied_token)
        violation("promise 1: %s was told of a grant that no replicator had", owner->id);
    if (token <= owner->token_floor || token >= TOKEN_END)
        violation("promise 4: %s got the token %" PRIu64 " after %" PRIu64 " was given out",
                  owner->id, token, owner->token_floor);
    for (size_t index = 0; index < history.owner_count; index++)
        if (history.owners[index]->first_token == token ||
            history.owners[index]->last_token == token)
            violation("promise 4: %s and %s got the same token", history.owners[index]->id,
                      owner->id);
    history.highest_token = MAX_OF(history.highest_token, token);
}

static void take_grant(Owner *owner, uint64_t token) {
    check_token(owner, token);
    history.tally.grants++;
    owner->last_token = token;
    if (owner->count++ > 0)
        return;
    owner->granted_to = owner->caller;
    owner->granted_us = timeline.now_us;
    owner->first_token = token;
    check_for_collision(owner);
}

// ---- Promises 1 and 3: each acknowledged change is there, once ----

static void check_named_holder(const Owner *refused, Bytes id) {
    for (size_t index = 0; index < history.owner_count; index++) {
        const Owner *holder = history.owners[index];
        if (!bytes_equal(id, bytes_of_string(holder->id)))
            continue;
        // A release may not have reached the backup file before a loss.
        bool may_be_back = holder->binding == HANDED_OVER && copies.losses_accepted > 0;
        if (holder->empty_since_us < refused->called_us && !may_be_back)
            violation("promise 3: %s was refused because of %s, which holds nothing", refused->id,
                      holder->id);
        return;
    }
    violation("promise 3: %s was refused because of an owner that nobody knows", refused->id);
}

static void expect_held(const Owner *owner, size_t locks_found) {
    size_t expected = owner->count > 0 ? owner->keys->count : 0;
    if (owner->uncertain || locks_found == expected)
        return;
    violation("%s: %s should hold %zu locks, and the server found %zu",
              locks_found < expected ? "promise 1 or 3" : "promise 3", owner->id, expected,
              locks_found);
}

static void take_success(Owner *owner, Answer answer) {
    switch (owner->call) {
    case CALL_LOCK:
        take_grant(owner, answer.token);
        break;
    case CALL_UNLOCK:
        expect_held(owner, owner->keys->count - answer.not_held_count);
        owner->count -= owner->count > 0;
        break;
    case CALL_RELEASE:
        expect_held(owner, answer.count);
        owner->count = 0;
        break;
    case CALL_HAND_OVER:
        expect_held(owner, answer.count);
        if (!owner->uncertain)
            owner->binding = HANDED_OVER;
        break;
    case CALL_CHECK_TOKEN:
        expect_held(owner, owner->keys->count);
        break;
    }
}

static void take_refusal(Owner *owner, Answer answer) {
    bool is_lock = owner->call == CALL_LOCK;
    if (answer.result == ENQ_NOT_HELD && owner->call == CALL_CHECK_TOKEN)
        expect_held(owner, 0);
    else if (answer.result == ENQ_FOREIGN_LOCK && is_lock)
        check_named_holder(owner, answer.holder);
    else if ((answer.result == ENQ_QUARANTINED && copies.losses_accepted > 0) ||
             (answer.result == ENQ_LIMIT_EXCEEDED && owner->call == CALL_HAND_OVER &&
              cluster.disks_have_failed))
        return;
    else if (answer.result != ENQ_QUEUED_AHEAD && answer.result != ENQ_DEADLOCK)
        violation("%s got the answer %d, which nothing explains", owner->id, answer.result);
}

static void lose_track(Owner *owner) {
    owner->uncertain = true;
    owner->let_go_us = MIN_OF(owner->let_go_us, owner->called_us);
}

void checker_called(Owner *owner, Tenancy *session, CallKind kind) {
    REQUIRE(!owner->pending);
    owner->pending = true;
    owner->call = kind;
    owner->caller = session;
    owner->called_us = timeline.now_us;
    owner->token_floor = history.highest_token;
    if (kind == CALL_LOCK)
        owner->empty_since_us = NEVER;
    if (owner->count > 0 && (kind == CALL_RELEASE || (kind == CALL_UNLOCK && owner->count == 1)))
        owner->let_go_us = MIN_OF(owner->let_go_us, timeline.now_us);
}

static bool changed_nothing(enq_result result) {
    return result == ENQ_UNREACHABLE || result == ENQ_CANCELLED;
}

void checker_answered(Owner *owner, Answer answer) {
    owner->pending = false;
    owner->result = answer.result;
    if (answer.result == ENQ_OUTCOME_UNKNOWN || answer.result == ENQ_SESSION_LOST) {
        if (owner->call != CALL_CHECK_TOKEN)
            lose_track(owner);
    } else if (!changed_nothing(answer.result)) {
        history.tally.answers++;
        copies.both_existed_us = MAX_OF(copies.both_existed_us, owner->called_us);
        // After a loss, it may be gone; and a release that it was told of may be undone.
        if (owner->granted_to && owner->granted_to->table_id != owner->caller->table_id &&
            (!is_owed_in(owner, owner->caller) || owner->let_go_us < owner->called_us))
            lose_track(owner);
        if (answer.result == ENQ_OK)
            take_success(owner, answer);
        else
            take_refusal(owner, answer);
    }
    if (owner->count == 0 && !owner->uncertain)
        owner->empty_since_us = MIN_OF(owner->empty_since_us, timeline.now_us);
}
