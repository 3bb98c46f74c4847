// Judges a lock request by docs/locks.md.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "enqserver/table/change.h"
#include "enqserver/table/clearing.h"
#include "enqserver/table/collision.h"
#include "enqserver/table/keys.h"
#include "enqserver/table/lifetimes.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/sweeps.h"
#include "enqserver/table/taking.h"
#include "enqserver/table/usage.h"

// One pass over a request's locks.
typedef struct {
    Table *table;
    const ParsedRequest *parsed;
    Verdict *verdict;
    uint32_t owner[SLOT_COUNT]; // 0 until it holds something.
    uint64_t token;
    Judged judged;
    bool needs_scan;
    Shortage shortage;
} Trial;

// Sets the verdict if not. An owner whose rows a promotion has ended may be gone once they are
// swept.
static inline bool may_use_owners(const Trial *trial) {
    Table *table = trial->table;
    EACH_SLOT (slot, BOTH_SLOTS) {
        const Entry *owner = trial->owner[slot] ? entry_at(table, slot, trial->owner[slot]) : NULL;
        if (owner && belongs_to_another(owner, trial->parsed->caller)) {
            *trial->verdict =
                may_have_promoted_rows(table, slot, owner) ? put_off() : not_permitted();
            return false;
        }
    }
    return true;
}

// The slots whose owner is bound otherwise than the request asks.
static inline unsigned owners_in_use(const Trial *trial) {
    unsigned slots = 0;
    EACH_SLOT (slot, BOTH_SLOTS) {
        const Entry *owner =
            trial->owner[slot] ? entry_at(trial->table, slot, trial->owner[slot]) : NULL;
        if (owner && (owner->session != trial->parsed->session ||
                      owner->has_lifetime != (trial->parsed->ttl_ms > 0)))
            slots |= 1U << slot;
    }
    return slots;
}

static const char *why_in_use(const Entry *owner) {
    if (owner->has_lifetime)
        return "the owner has a time to live, and the request gives none";
    return owner->session ? "the owner holds locks that belong to a session, and the request is "
                            "detached, has a time to live or is from another session"
                          : "the owner holds locks that are detached or handed over";
}

static bool refuse_owner_in_use(const Trial *trial, unsigned slots) {
    Kind slot = __builtin_ctz(slots);
    const Entry *owner = entry_at(trial->table, slot, trial->owner[slot]);
    trial->table->met_swept_row |= may_have_promoted_rows(trial->table, slot, owner);
    *trial->verdict = refusal(ENQ__RESULT__OWNER_IN_USE, why_in_use(owner));
    return false;
}

// The view is a copy, because the row may be the request's own and go with the rollback.
static Enq__Result name_holder(const Trial *trial, RowId id) {
    Table *table = trial->table;
    RowView *view = arena_allocate(&table->scratch, sizeof *view);
    const Row *row = row_at(table, id);
    table_row(table, id, view);
    row_view_keep(view, &table->scratch);
    view->token = change_token_before(table, id);
    view->id = view->token ? id : 0;
    trial->verdict->holder = view;
    return slots_are_own(row, row_live_slots(table, row), trial->owner) ? ENQ__RESULT__OWN_LOCK
                                                                        : ENQ__RESULT__FOREIGN_LOCK;
}

static inline RowId add_row(Trial *trial, const ParsedLock *lock, Probe *probe) {
    Table *table = trial->table;
    const Caller *caller = trial->parsed->caller;
    uint32_t labels = entry_find(table, KIND_LABELS, caller->labels);
    bool founder = !labels || !probe->name;
    if (!labels) {
        REQUIRE(caller->labels.len <= PACKED_LABELS_BYTES_MAX);
        labels = change_add_entry(table, KIND_LABELS, caller->labels);
    }
    if (!probe->name)
        probe->name = change_add_entry(table, KIND_NAME, lock->name);
    probe->order = trial->token << ORDER_INDEX_BITS | (lock - trial->parsed->locks);
    return change_add_row(table, probe, labels, founder, caller->now_s);
}

static inline uint32_t add_owner(const Trial *trial, Kind slot) {
    const ParsedRequest *parsed = trial->parsed;
    Lifetime lifetime;
    if (parsed->ttl_ms)
        lifetime = lifetime_first(trial->table, parsed->ttl_ms, trial->token);
    return change_add_owner(trial->table, slot, parsed->owner[slot], parsed->session,
                            parsed->caller->identity, parsed->ttl_ms ? &lifetime : NULL);
}

// An owner with a time to live holds a lock once, however often it asks.
static inline void raise_count(Trial *trial, RowId id, Kind slot, uint32_t by) {
    if (!trial->owner[slot])
        trial->owner[slot] = add_owner(trial, slot);
    if (!trial->parsed->ttl_ms || !row_at(trial->table, id)->owner[slot])
        change_raise_count(trial->table, id, slot, trial->owner[slot], by);
}

static bool counts_fit(const Table *table, RowId id, unsigned slots, const uint32_t *by) {
    EACH_SLOT (slot, slots)
        if (row_numbers(table->records, row_at(table, id)).count[slot] > UINT32_MAX - by[slot])
            return false;
    return true;
}

// `inherited` is the history of the row that is promoted into this one, or NULL.
static void count_up(Trial *trial, RowId id, unsigned slots, const uint32_t *by,
                     const History *inherited) {
    Row *row = change_edit(trial->table, id);
    History history = history_of(trial->table->records, row);
    history.latest = trial->token;
    EACH_SLOT (slot, slots) {
        raise_count(trial, id, slot, by[slot]);
        for (size_t i = 0; inherited && i < SINGLE_TOKENS_KEPT; i++)
            if (inherited->slots[slot].singles[i])
                tokens_add_single(&history.slots[slot], inherited->slots[slot].singles[i]);
        tokens_add_grant(&history.slots[slot], trial->token, row->key.mode);
    }
    history_store(trial->table->records, row, &history);
}

// Returns true if a row refuses the lock, or may, and then sets *result.
static inline bool collides(Trial *trial, const Probe *probe, TrieRef same, Enq__Result *result) {
    Collision collision = collision_find(&trial->judged, probe, same);
    trial->needs_scan = collision.is_unknown;
    *result = collision.row ? name_holder(trial, collision.row) : ENQ__RESULT__FOREIGN_LOCK;
    return collision.row || collision.is_unknown;
}

static inline Enq__Result acquire(Trial *trial, const ParsedLock *lock, Probe *probe) {
    static const uint32_t one[SLOT_COUNT] = {1, 1};
    Enq__Result refused;
    TrieRef same = keys_find(trial->table, probe);
    if (collides(trial, probe, same, &refused))
        return refused;
    RowId id = same ? find_own_row(trial->table, probe, trial->owner, 0) : 0;
    if (id && !counts_fit(trial->table, id, lock->slots, one))
        return ENQ__RESULT__COUNT_OVERFLOW;
    if (id) {
        count_up(trial, id, lock->slots, one, NULL);
        return ENQ__RESULT__OK;
    }
    id = add_row(trial, lock, probe);
    EACH_SLOT (slot, lock->slots)
        raise_count(trial, id, slot, 1);
    return ENQ__RESULT__OK;
}

static void move_counts(Trial *trial, RowId from, RowId to, unsigned slots) {
    Table *table = trial->table;
    Row *source = change_edit(table, from);
    History history = history_of(table->records, source);
    RowNumbers moved = row_numbers(table->records, source);
    count_up(trial, to, slots, moved.count, &history);
    change_clear_slots(table, from, slots);
    history = history_of(table->records, source);
    history.latest = trial->token;
    history_store(table->records, source, &history);
}

// The foreign O rows stay until the request has committed. Its later locks see through them.
static Enq__Result promote(Trial *trial, const ParsedLock *lock, Probe *probe) {
    Table *table = trial->table;
    probe->mode = ENQ__MODE__O;
    RowId from = probe->name ? find_own_row(table, probe, trial->owner, lock->slots) : 0;
    if (!from)
        return ENQ__RESULT__NO_OPTIMISTIC_LOCK;
    Enq__Result refused;
    if (collides(trial, probe, keys_find(table, probe), &refused))
        return refused;
    probe->mode = ENQ__MODE__E;
    RowId to = find_own_row(table, probe, trial->owner, 0);
    RowNumbers moved = row_numbers(table->records, row_at(table, from));
    if (to && !counts_fit(table, to, lock->slots, moved.count))
        return ENQ__RESULT__COUNT_OVERFLOW;
    move_counts(trial, from, to ? to : add_row(trial, lock, probe), lock->slots);
    return ENQ__RESULT__OK;
}

// The row that an owner with a time to live has from an earlier request for this lock, or 0.
static RowId find_held_row(Table *table, const uint32_t *owner, const ParsedLock *lock) {
    Probe probe;
    probe_of_lock(table, lock, &probe);
    if (!owner[KIND_DIALOG] || !probe.name)
        return 0;
    probe.mode = ENQ__MODE__O;
    if (lock->mode == ENQ__MODE__R && find_own_row(table, &probe, owner, lock->slots))
        return 0;
    probe.mode = mode_granted(lock->mode);
    return find_own_row(table, &probe, owner, lock->slots);
}

uint64_t find_held_token(Table *table, const ParsedRequest *parsed) {
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, parsed, owner);
    uint64_t token = 0;
    for (uint32_t i = 0; i < parsed->lock_count; i++) {
        RowId id = find_held_row(table, owner, &parsed->locks[i]);
        if (!id || (token && token != row_token(table->records, row_at(table, id))))
            return 0;
        token = row_token(table->records, row_at(table, id));
    }
    return token;
}

static inline Enq__Result take_lock(Trial *trial, const ParsedLock *lock) {
    static const uint32_t none[SLOT_COUNT];
    Table *table = trial->table;
    RowId held = trial->parsed->ttl_ms ? find_held_row(table, trial->owner, lock) : 0;
    if (held) {
        if (row_token(table->records, row_at(table, held)) != trial->token)
            count_up(trial, held, lock->slots, none, NULL);
        return ENQ__RESULT__OK;
    }
    Probe probe;
    probe_of_lock(table, lock, &probe);
    return lock->mode == ENQ__MODE__R ? promote(trial, lock, &probe) : acquire(trial, lock, &probe);
}

// Returns false at a collision. A count that is full ranks lower, so the search goes on past it.
static inline bool take_locks(Trial *trial, bool with_checks) {
    Verdict *verdict = trial->verdict;
    trial->judged.with_checks = with_checks;
    for (uint32_t i = 0; i < trial->parsed->lock_count; i++) {
        const ParsedLock *lock = &trial->parsed->locks[i];
        if (lock->check && !with_checks)
            continue;
        trial->judged.index = i;
        Enq__Result result = take_lock(trial, lock);
        bool full_count = result == ENQ__RESULT__COUNT_OVERFLOW;
        if (result == ENQ__RESULT__OK || (full_count && verdict->result))
            continue;
        verdict->result = result;
        verdict->message = full_count ? "the lock has been taken 4294967295 times" : NULL;
        verdict->lock_index = i;
        if (!full_count)
            return false;
    }
    return true;
}

static inline size_t owner_bytes(const Trial *trial, Kind slot) {
    return trial->owner[slot] ? owner_quota_bytes(entry_at(trial->table, slot, trial->owner[slot]))
                              : 0;
}

static inline bool has_room(Trial *trial, const size_t *bytes_before) {
    Table *table = trial->table;
    if (table->held_rows <= table->records->row_count)
        return true;
    unsigned grown_slots = 0;
    EACH_SLOT (slot, BOTH_SLOTS)
        grown_slots |= (owner_bytes(trial, slot) > bytes_before[slot]) << slot;
    trial->shortage = usage_find_shortage(table, trial->owner, grown_slots);
    if (trial->shortage.result)
        *trial->verdict = refusal(trial->shortage.result, trial->shortage.message);
    return !trial->shortage.result;
}

static bool has_lost_lock(const Trial *trial) {
    Table *table = trial->table;
    uint32_t id = trial->owner[KIND_DIALOG];
    const Entry *owner = id ? entry_at(table, KIND_DIALOG, id) : NULL;
    table->met_swept_row |= owner && may_have_promoted_rows(table, KIND_DIALOG, owner);
    return owner && entry_lifetime(owner)->has_lost_lock;
}

static bool refuse_unless_from_grant(const Trial *trial, uint64_t token) {
    for (uint32_t i = 0; i < trial->parsed->lock_count; i++) {
        const ParsedLock *lock = &trial->parsed->locks[i];
        if (grant_holds(trial->table, trial->owner, token, lock->name, lock->argument))
            continue;
        *trial->verdict = not_held_by_grant();
        trial->verdict->lock_index = i;
        return false;
    }
    return true;
}

// Leaves a change in progress, whatever the outcome.
static bool try_locks(Trial *trial, bool with_checks) {
    // An owner that was handed over is judged last, because its rows are foreign to everyone.
    unsigned in_use = owners_in_use(trial);
    if (in_use && (in_use != 1U << KIND_UPDATE ||
                   !owner_handed_over(trial->table, entry_at(trial->table, KIND_UPDATE,
                                                             trial->owner[KIND_UPDATE]))))
        return refuse_owner_in_use(trial, in_use);
    if (trial->parsed->ttl_ms && has_lost_lock(trial)) {
        *trial->verdict = lock_was_lost();
        return false;
    }
    uint64_t of_grant = trial->parsed->request->token;
    if (of_grant && !refuse_unless_from_grant(trial, of_grant))
        return false;
    if (trial->table->records->last_token + 1 >= TOKEN_END) {
        *trial->verdict = refusal(ENQ__RESULT__LIMIT_EXCEEDED, "the fencing tokens are used up");
        return false;
    }
    size_t bytes_before[] = {owner_bytes(trial, KIND_DIALOG), owner_bytes(trial, KIND_UPDATE)};
    if (!take_locks(trial, with_checks))
        return false;
    if (in_use)
        return refuse_owner_in_use(trial, in_use);
    return trial->verdict->result == ENQ__RESULT__OK && has_room(trial, bytes_before);
}

static bool try_and_forget(Trial *trial, bool with_checks) {
    bool granted = try_locks(trial, with_checks);
    change_roll_back(trial->table);
    request_find_owners(trial->table, trial->parsed, trial->owner);
    return granted;
}

static inline bool unlock(Trial *trial, const ParsedLock *lock) {
    Table *table = trial->table;
    Probe probe;
    probe_of_lock(table, lock, &probe);
    uint64_t of_grant = trial->parsed->request->token;
    bool held = false;
    EACH_SLOT (slot, probe.name ? lock->slots : 0) {
        RowId id = trial->owner[slot] ? find_row_to_unlock(table, &probe, trial->owner, slot) : 0;
        if (!id || (trial->parsed->promotes &&
                    collision_is_promoted_away(&trial->judged, row_at(table, id))))
            continue;
        if (of_grant && !answers_for_token(table, row_at(table, id), of_grant))
            continue;
        taking_note(table, trial->parsed->caller, entry_at(table, slot, trial->owner[slot]), id,
                    trial->verdict);
        change_lower_count(table, id, slot, 1);
        held = true;
    }
    return held;
}

static inline void apply_unlocks(Trial *trial) {
    Verdict *verdict = trial->verdict;
    uint32_t count = trial->parsed->unlock_count;
    trial->judged.index = trial->parsed->lock_count;
    trial->judged.with_checks = false;
    for (uint32_t i = 0; i < count; i++) {
        if (unlock(trial, &trial->parsed->unlocks[i]))
            continue;
        if (!verdict->not_held)
            verdict->not_held = arena_allocate(&trial->table->scratch, count * sizeof(uint32_t));
        verdict->not_held[verdict->not_held_count++] = i;
    }
}

static void delete_foreign_optimistic_rows(const Trial *trial) {
    const ParsedRequest *parsed = trial->parsed;
    for (uint32_t i = 0; i < parsed->lock_count; i++) {
        const ParsedLock *lock = &parsed->locks[i];
        Mark mark = {MARK_PROMOTION, .token = trial->token,
                     .owner = {parsed->owner[KIND_DIALOG], parsed->owner[KIND_UPDATE]}, lock->name,
                     lock->argument};
        if (lock->mode == ENQ__MODE__R && !lock->check &&
            clear_promoted_rows(trial->table, &mark) != PROMOTION_DONE)
            sweeps_add(trial->table, &mark);
    }
}

static inline void commit(const Trial *trial) {
    Table *table = trial->table;
    uint64_t token = trial->verdict->token ? table->records->last_token + 1 : 0;
    uint64_t durable_before = table->durable_changes;
    if (token && trial->parsed->ttl_ms &&
        entry_at(table, KIND_DIALOG, trial->owner[KIND_DIALOG])->uses > 0)
        lifetime_note_grant(table, trial->owner[KIND_DIALOG], trial->parsed->ttl_ms, token,
                            trial->verdict);
    change_commit(table);
    // A row's delta carries the token, unless the request has unlocked the row or only renewed it.
    if (token > table->records->last_token) {
        records_raise_token(table->records, token);
        write_token(table->service.deltas, token);
    }
    if (trial->parsed->promotes && trial->token == token)
        delete_foreign_optimistic_rows(trial);
    trial->verdict->is_durable = table->durable_changes != durable_before;
}

// Returns true if the change in progress is to commit.
static inline bool judge(Trial *trial, bool dry_run) {
    const ParsedRequest *parsed = trial->parsed;
    // Later locks see a check as if it were granted. They must also hold up without it, since a
    // C that clears away foreign O rows does so only in pretence.
    if (parsed->check_count > 0 && !try_and_forget(trial, true))
        return false;
    bool takes_locks = parsed->lock_count > parsed->check_count;
    if ((takes_locks && !try_locks(trial, false)) || dry_run)
        return false;
    apply_unlocks(trial);
    if (taking_is_refused(parsed->caller, trial->verdict))
        return false;
    trial->verdict->token = takes_locks ? trial->token : 0;
    return true;
}

// The room that it lacks may be that of rows which are only waiting to be swept.
static bool must_wait_for_sweep(const Trial *trial) {
    return trial->table->met_swept_row ||
           (trial->shortage.result && trial->table->sweeps.count > 0);
}

void request_judge(Table *table, const ParsedRequest *parsed, bool dry_run, Verdict *verdict) {
    if (owners_are_marked(table, parsed->owner) ||
        (parsed->promotes && table->sweeps.promotion_count >= PROMOTIONS_SWEPT_MAX)) {
        *verdict = put_off();
        return;
    }
    *verdict = (Verdict){0};
    table->met_swept_row = false;
    uint64_t held_token = request_held_token(table, parsed);
    Trial trial = {table, parsed, verdict,
                   .token = held_token ? held_token : table->records->last_token + 1};
    trial.judged = (Judged){table, parsed, .owner = trial.owner};
    request_find_owners(table, parsed, trial.owner);
    if (!may_use_owners(&trial))
        return;
    budget_spend(&table->budget,
                 (uint64_t)(parsed->lock_count + parsed->unlock_count) * ROW_CHANGE_NS);
    bool is_granted = judge(&trial, dry_run);
    // A scan that has found something may have ended early, so it never leads to a grant.
    Findings findings;
    if (is_granted && scanner_findings(&table->scanner, parsed->caller->search, &findings))
        trial.needs_scan = findings.count > 0;
    if (is_granted && !trial.needs_scan && !table->met_swept_row) {
        commit(&trial);
        return;
    }
    change_roll_back(table);
    if (trial.needs_scan && !table->met_swept_row && parsed->caller->search)
        collision_start_scan(table, parsed);
    if (trial.needs_scan || must_wait_for_sweep(&trial))
        *verdict = put_off();
    else if (trial.shortage.result && !dry_run && parsed->check_count < parsed->lock_count)
        usage_note_overflow(table, trial.shortage, parsed->owner[trial.shortage.slot],
                            parsed->caller);
}
