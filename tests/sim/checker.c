#include "tests/sim/checker.h"

#include "common/base/arena.h"
#include "common/base/memory.h"
#include "tests/sim/copies.h"
#include "tests/sim/grants.h"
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
    grants_begin();
}

void checker_end(void) {
    arena_free(&history.arena);
}

Tenancy *checker_new_session(void) {
    Tenancy *session = arena_allocate(&history.arena, sizeof *session);
    *session = (Tenancy){0};
    return session;
}

Owner *checker_new_owner(Keys keys, char mode, Binding binding) {
    REQUIRE(history.owner_count < OWNERS_MAX);
    Owner *owner = arena_allocate(&history.arena, sizeof *owner);
    *owner = (Owner){.keys = keys,
                     .keys_per_request = keys.count,
                     .mode = mode,
                     .binding = binding,
                     .let_go_us = NEVER,
                     .handed_over_us = NEVER};
    snprintf(owner->id, sizeof owner->id, "o%u", (uint16_t)history.owner_count);
    return history.owners[history.owner_count++] = owner;
}

Owner *checker_owner(size_t index) {
    return index < history.owner_count ? history.owners[index] : NULL;
}

Owner *checker_owner_named(Bytes id) {
    for (size_t index = 0; index < history.owner_count; index++)
        if (bytes_equal(id, bytes_of_string(history.owners[index]->id)))
            return history.owners[index];
    return NULL;
}

CheckerTally *checker_count(void) {
    return &history.tally;
}

void checker_review(void) {
    grants_review();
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

// ---- Promises 1 and 4: a grant exists twice, and its token is the highest yet ----

static void check_token(const Owner *owner, uint64_t token) {
    if (cluster.layout.deployment != DEPLOYMENT_STORE && token > cluster.copied_token)
        violation("promise 1: %s was told of a grant that no replicator had", owner->id);
    if (token <= owner->token_floor || token >= TOKEN_END)
        violation("promise 4: %s got the token %" PRIu64 " after %" PRIu64 " was given out",
                  owner->id, token, owner->token_floor);
    history.highest_token = MAX_OF(history.highest_token, token);
}

static void take_grant(Owner *owner, uint64_t token) {
    check_token(owner, token);
    history.tally.grants++;
    owner->last_token = token;
    if (owner->call != CALL_LOCK_MORE)
        owner->checked_token = token;
    if (owner->call == CALL_PROMOTE) {
        owner->promotion_token = token;
        history.tally.promotions++;
    } else if (owner->call == CALL_LOCK_MORE) {
        owner->size += owner->asked.count;
    } else if (owner->count++ == 0) {
        owner->size = owner->asked.count;
        owner->granted_to = owner->caller;
        owner->first_token = token;
    }
    grants_add(owner, token);
}

// ---- Promises 1 and 3: each acknowledged change is there, once and whole ----

static bool may_be_durable(const Owner *owner) {
    return owner->binding != BOUND_TO_SESSION || owner->asked_to_hand_over;
}

bool checker_may_be_back(const Owner *owner) {
    return may_be_durable(owner) && copies.losses_accepted > 0 &&
           (copies.backup_is_at_risk || owner->uncertain || owner->pending ||
            owner->found_empty_without_disk);
}

static bool was_empty_before(const Owner *owner, const Owner *asker) {
    return owner->empty_since_us < asker->called_us && !checker_may_be_back(owner);
}

static char mode_of(const Enq__Row *row) {
    return protobuf_c_enum_descriptor_get_value(&enq__mode__descriptor, (int)row->mode)->name[0];
}

static void check_named_holder(const Owner *refused, const Enq__Row *row) {
    Owner *holder = row ? checker_owner_named(row->update_owner) : NULL;
    const char *argument = holder ? keys_spelling(holder->keys, row->argument) : NULL;
    if (!argument)
        violation("promise 3: %s was refused because of a lock that nobody took", refused->id);
    else if (holder == refused || !mode_refuses(mode_of(row), asked_mode(refused)) ||
             !keys_overlap_argument(refused->asked, argument))
        violation("%s was refused because of %s, which is not in its way", refused->id, holder->id);
    else if (was_empty_before(holder, refused))
        violation("promise 3: %s was refused because of %s, which holds nothing", refused->id,
                  holder->id);
    else if (was_promoted_away(holder, argument, refused))
        violation("promise 3: %s was refused because of a lock of %s that a promotion has ended",
                  refused->id, holder->id);
    else if (refused->call == CALL_PROMOTE &&
             was_promoted_away(refused, refused->asked.arguments[0], refused))
        violation("%s asked to promote a lock that it has lost, and was not told so", refused->id);
    else if (!row->backup && holder->handed_over_us < refused->called_us &&
             is_owed_in(holder, refused->caller->table_id) && !checker_may_be_back(holder))
        violation("promise 3: %s is handed over only in part", holder->id);
    else if (row->backup)
        holder->handed_over_us = MIN_OF(holder->handed_over_us, timeline.now_us);
}

// Another session cannot tell whether the owner's own has expired.
static bool may_have_expired(const Owner *owner) {
    return owner->binding == BOUND_TO_SESSION && owner->granted_to != owner->caller &&
           owner->granted_to && owner->granted_to->safe_until_us < timeline.now_us;
}

// The server has found between `least` and `most` of the locks that the latest call is about.
static void expect_held(Owner *owner, size_t least, size_t most) {
    Keys keys = owner->asked;
    size_t due_least = owner->count > 0 ? keys.count : 0, due_most = due_least;
    for (unsigned index = 0; owner->mode == 'O' && owner->count > 0 && index < keys.count;
         index++) {
        due_least -= may_be_promoted_away(owner, keys.arguments[index]);
        due_most -= was_promoted_away(owner, keys.arguments[index], owner);
    }
    if (least > 0 && was_empty_before(owner, owner))
        violation("promise 3: %s has lost some of its locks, and kept others", owner->id);
    // Whatever has happened to it unseen has happened to all its locks.
    if ((owner->uncertain || may_have_expired(owner)) && least == 0)
        return;
    if (owner->uncertain && (owner->may_lock || copies.losses_accepted > 0))
        return;
    // An older backup file may have a grant that was undone.
    if (copies.backup_is_at_risk && checker_may_be_back(owner))
        due_most = owner->keys.count;
    if (most < due_least || least > due_most)
        violation("%s: %s should hold %zu to %zu locks, and the server found %zu",
                  most < due_least ? "promise 1 or 3" : "promise 3", owner->id, due_least, due_most,
                  most);
    if (owner->uncertain || owner->count == 0 || owner->binding != BOUND_TO_SESSION)
        return;
    bool takes_the_rest = owner->call == CALL_RELEASE && owner->caller != owner->granted_to;
    owner->notices_owed = MAX_OF(owner->notices_owed, keys.count - (takes_the_rest ? 0 : most));
}

static void expect_exactly(Owner *owner, size_t found) {
    expect_held(owner, found, found);
}

static void take_success(Owner *owner, Answer answer) {
    unsigned slots = owner->fills_both_slots ? 2 : 1;
    switch (owner->call) {
    case CALL_LOCK:
    case CALL_LOCK_MORE:
    case CALL_PROMOTE:
        take_grant(owner, answer.token);
        break;
    case CALL_UNLOCK:
        expect_exactly(owner, owner->asked.count - answer.not_held_count);
        owner->count -= owner->count > 0;
        break;
    case CALL_RELEASE:
        if (answer.count % slots != 0)
            violation("promise 3: %s has lost one slot of a lock, and kept the other", owner->id);
        expect_exactly(owner, answer.count / slots);
        owner->found_empty_without_disk |= answer.count == 0 && cluster.disks_have_failed;
        owner->count = 0;
        break;
    case CALL_HAND_OVER:
        expect_exactly(owner, answer.count);
        if (!owner->uncertain) {
            owner->binding = HANDED_OVER;
            owner->handed_over_us = MIN_OF(owner->handed_over_us, timeline.now_us);
        }
        break;
    case CALL_CHECK_TOKEN:
        expect_exactly(owner, 1);
        break;
    }
}

static void take_refusal(Owner *owner, Answer answer) {
    history.tally.failed_promotions += answer.result == ENQ_NO_OPTIMISTIC_LOCK;
    if (answer.result == ENQ_NOT_HELD && owner->call == CALL_CHECK_TOKEN)
        expect_exactly(owner, 0);
    else if (answer.result == ENQ_NO_OPTIMISTIC_LOCK && owner->call == CALL_PROMOTE)
        expect_held(owner, 0, owner->asked.count - 1);
    else if (answer.result == ENQ_FOREIGN_LOCK && asks_for_locks(owner->call))
        check_named_holder(owner, answer.holder);
    else if ((answer.result == ENQ_QUARANTINED && copies.losses_accepted > 0) ||
             (answer.result == ENQ_LIMIT_EXCEEDED && may_be_durable(owner) &&
              cluster.disks_have_failed))
        return;
    else if (answer.result != ENQ_QUEUED_AHEAD && answer.result != ENQ_DEADLOCK)
        violation("%s got the answer %d, which nothing explains", owner->id, answer.result);
}

static void lose_track(Owner *owner) {
    owner->uncertain = true;
    owner->let_go_us = MIN_OF(owner->let_go_us, owner->called_us);
}

static Keys keys_of_call(const Owner *owner, CallKind kind) {
    if (kind == CALL_CHECK_TOKEN)
        return some_keys(owner->keys, 0, 1);
    if (kind != CALL_LOCK && kind != CALL_LOCK_MORE)
        return some_keys(owner->keys, 0, owner->size);
    unsigned first = kind == CALL_LOCK ? 0 : owner->size;
    return some_keys(owner->keys, first,
                     MIN_OF(owner->keys_per_request, owner->keys.count - first));
}

void checker_called(Owner *owner, Tenancy *session, CallKind kind) {
    REQUIRE(!owner->pending);
    owner->pending = true;
    owner->call = kind;
    owner->asked = keys_of_call(owner, kind);
    owner->caller = session;
    if (!owner->first_caller)
        owner->first_caller = session;
    owner->called_us = timeline.now_us;
    owner->token_floor = history.highest_token;
    owner->may_lock |= asks_for_locks(kind);
    owner->asked_to_hand_over |= kind == CALL_HAND_OVER;
    owner->may_promote |= kind == CALL_PROMOTE;
    owner->released_by_another |= kind == CALL_RELEASE && session != owner->first_caller;
    if (asks_for_locks(kind))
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
    bool is_unknown = answer.result == ENQ_OUTCOME_UNKNOWN || answer.result == ENQ_SESSION_LOST;
    if (asks_for_locks(owner->call) && !is_unknown)
        owner->may_lock = owner->may_promote = false;
    if (is_unknown) {
        if (owner->call != CALL_CHECK_TOKEN)
            lose_track(owner);
    } else if (!changed_nothing(answer.result)) {
        history.tally.answers++;
        copies.both_existed_us = MAX_OF(copies.both_existed_us, owner->called_us);
        // After a loss, it may be gone.
        if (owner->granted_to && owner->granted_to->table_id != owner->caller->table_id &&
            (!is_owed_in(owner, owner->caller->table_id) || owner->found_empty_without_disk))
            lose_track(owner);
        if (answer.result == ENQ_OK)
            take_success(owner, answer);
        else
            take_refusal(owner, answer);
    }
    if (owner->count == 0 && !owner->uncertain)
        owner->empty_since_us = MIN_OF(owner->empty_since_us, timeline.now_us);
}
