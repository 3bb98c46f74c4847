// Judges a lock request by docs/locks.md.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "enqserver/table/change.h"
#include "enqserver/table/indexes.h"
#include "enqserver/table/request.h"
#include "proto/client.pb-c.h"

// One pass over a request's locks.
typedef struct {
    Table *table;
    const ParsedRequest *parsed;
    Verdict *verdict;
    uint32_t owner[SLOT_COUNT]; // 0 until it holds something.
    uint64_t token;
    unsigned mode; // Of the lock being judged.
    Kind short_of_room;
} Trial;

static inline bool may_use_owners(const Trial *trial) {
    EACH_SLOT (slot, BOTH_SLOTS)
        if (trial->owner[slot] &&
            belongs_to_another(entry_at(trial->table, slot, trial->owner[slot]),
                               trial->parsed->caller))
            return false;
    return true;
}

// The slots whose owner is bound otherwise than the request asks.
static inline unsigned owners_in_use(const Trial *trial) {
    unsigned slots = 0;
    EACH_SLOT (slot, BOTH_SLOTS)
        if (trial->owner[slot] &&
            entry_at(trial->table, slot, trial->owner[slot])->session != trial->parsed->session)
            slots |= 1U << slot;
    return slots;
}

static bool refuse_owner_in_use(const Trial *trial, unsigned slots) {
    Kind slot = __builtin_ctz(slots);
    bool detached = !entry_at(trial->table, slot, trial->owner[slot])->session;
    *trial->verdict = refusal(ENQ__RESULT__OWNER_IN_USE,
                              detached ? "the owner holds locks that are detached or handed over"
                                       : "the owner holds locks that belong to a session, and the "
                                         "request is detached or from another session");
    return false;
}

static bool collides(const void *context, const void *item) {
    const Trial *trial = context;
    const Row *row = item;
    return row_slots(row) && (trial->mode == ENQ__MODE__X || row->key.mode == ENQ__MODE__X ||
                              !row_is_own(row, trial->owner));
}

static bool is_foreign(const void *context, const void *item) {
    return row_slots(item) && !row_is_own(item, ((const Trial *)context)->owner);
}

// The view is a copy, because the row may be the request's own and go with the rollback.
static Enq__Result name_holder(const Trial *trial, RowId id) {
    Table *table = trial->table;
    RowView *view = arena_allocate(&table->scratch, sizeof *view);
    row_view(table->records, id, row_at(table, id), view);
    Bytes *texts[] = {&view->name, &view->argument, &view->owner, &view->update_owner,
                      &view->labels};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = arena_copy(&table->scratch, *texts[i]);
    view->token = change_token_before(table, id);
    view->id = view->token ? id : 0;
    trial->verdict->holder = view;
    return row_is_own(row_at(table, id), trial->owner) ? ENQ__RESULT__OWN_LOCK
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

static inline void raise_count(Trial *trial, RowId id, Kind slot, uint32_t by) {
    const ParsedRequest *parsed = trial->parsed;
    if (!trial->owner[slot])
        trial->owner[slot] = change_add_owner(trial->table, slot, parsed->owner[slot],
                                              parsed->session, parsed->caller->identity);
    change_raise_count(trial->table, id, slot, trial->owner[slot], by);
}

static bool counts_fit(const Row *row, unsigned slots, const uint32_t *by) {
    EACH_SLOT (slot, slots)
        if (row->count[slot] > UINT32_MAX - by[slot])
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

// The oldest row that refuses the lock, or 0.
static inline RowId find_collision(Trial *trial, const Probe *probe, bool *any_overlap) {
    if (!probe->name)
        return 0;
    Match match = wildcards_matter(&trial->table->wildcard_filter, probe) ? MATCH_OVERLAP
                                                                          : MATCH_SAME_ARGUMENT;
    Query query = {probe, match, modes_refusing(trial->mode), collides, trial, false};
    RowId id = trie_oldest(&trial->table->trie, rows_named(trial->table, probe->name), &query);
    *any_overlap = query.any_matched;
    return id;
}

static inline Enq__Result acquire(Trial *trial, const ParsedLock *lock, Probe *probe) {
    static const uint32_t one[SLOT_COUNT] = {1, 1};
    bool any_overlap = false;
    RowId id = find_collision(trial, probe, &any_overlap);
    if (id)
        return name_holder(trial, id);
    if (probe->name && (any_overlap || mode_is_shared(lock->mode)))
        id = find_own_row(trial->table, probe, trial->owner, 0);
    if (id && !counts_fit(row_at(trial->table, id), lock->slots, one))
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

static void delete_foreign_optimistic_rows(Trial *trial, const Probe *probe) {
    Table *table = trial->table;
    Query query = {probe, MATCH_OVERLAP, MODE_BIT(O), is_foreign, trial, false};
    trie_collect(&table->trie, rows_named(table, probe->name), &query, &table->found);
    for (size_t i = 0; i < ids_count(&table->found); i++) {
        RowId id = ids_at(&table->found, i);
        RowView view;
        row_view(table->records, id, row_at(table, id), &view);
        buffer_append(&table->change.promoted_away, &view, sizeof view);
        change_clear_slots(table, id, BOTH_SLOTS);
    }
}

static void move_counts(Trial *trial, RowId from, RowId to, unsigned slots) {
    Table *table = trial->table;
    Row *source = change_edit(table, from);
    History history = history_of(table->records, source);
    count_up(trial, to, slots, source->count, &history);
    change_clear_slots(table, from, slots);
    history = history_of(table->records, source);
    history.latest = trial->token;
    history_store(table->records, source, &history);
}

static Enq__Result promote(Trial *trial, const ParsedLock *lock, Probe *probe) {
    Table *table = trial->table;
    probe->mode = ENQ__MODE__O;
    RowId from = probe->name ? find_own_row(table, probe, trial->owner, lock->slots) : 0;
    if (!from)
        return ENQ__RESULT__NO_OPTIMISTIC_LOCK;
    bool any_overlap;
    RowId holder = find_collision(trial, probe, &any_overlap);
    if (holder)
        return name_holder(trial, holder);
    delete_foreign_optimistic_rows(trial, probe);
    probe->mode = ENQ__MODE__E;
    RowId to = find_own_row(table, probe, trial->owner, 0);
    if (to && !counts_fit(row_at(table, to), lock->slots, row_at(table, from)->count))
        return ENQ__RESULT__COUNT_OVERFLOW;
    move_counts(trial, from, to ? to : add_row(trial, lock, probe), lock->slots);
    return ENQ__RESULT__OK;
}

// Returns false at a collision. A count that is full ranks lower, so the search goes on past it.
static inline bool take_locks(Trial *trial, bool with_checks) {
    Verdict *verdict = trial->verdict;
    uint64_t work_end = trial->table->trie.work + REQUEST_ROWS_SEARCHED_MAX;
    for (uint32_t i = 0; i < trial->parsed->lock_count; i++) {
        const ParsedLock *lock = &trial->parsed->locks[i];
        if (lock->check && !with_checks)
            continue;
        if (trial->table->trie.work > work_end) {
            *verdict = too_much_work();
            return false;
        }
        Probe probe;
        probe_of_lock(trial->table, lock, &probe);
        trial->mode = lock->mode;
        Enq__Result result = lock->mode == ENQ__MODE__R ? promote(trial, lock, &probe)
                                                        : acquire(trial, lock, &probe);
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
    return trial->owner[slot] ? holding_at(trial->table, slot, trial->owner[slot])->bytes : 0;
}

static inline bool has_room(Trial *trial, const size_t *bytes_before) {
    Table *table = trial->table;
    if (table->held_rows <= table->records->row_count)
        return true;
    EACH_SLOT (slot, BOTH_SLOTS) {
        if (owner_bytes(trial, slot) > MAX_OF(table->quota_bytes, bytes_before[slot])) {
            trial->short_of_room = slot;
            *trial->verdict = refusal(ENQ__RESULT__QUOTA_EXCEEDED,
                                      "the owner has reached its quota of the lock table");
            return false;
        }
    }
    if (table_bytes(table) <= table->service.bytes_max)
        return true;
    trial->short_of_room = trial->parsed->locks[0].slots >> KIND_UPDATE ? KIND_UPDATE : KIND_DIALOG;
    *trial->verdict = refusal(ENQ__RESULT__TABLE_FULL, "the lock table is full (enque/table_size)");
    return false;
}

// Leaves a change in progress, whatever the outcome.
static bool try_locks(Trial *trial, bool with_checks) {
    // An owner that was handed over is judged last, because its rows are foreign to everyone.
    unsigned in_use = owners_in_use(trial);
    if (in_use && (in_use != 1U << KIND_UPDATE ||
                   !holding_at(trial->table, KIND_UPDATE, trial->owner[KIND_UPDATE])->handed_over))
        return refuse_owner_in_use(trial, in_use);
    if (trial->token >= TOKEN_END) {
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
    bool held = false;
    EACH_SLOT (slot, probe.name ? lock->slots : 0) {
        RowId id = trial->owner[slot] ? find_row_to_unlock(table, &probe, trial->owner, slot) : 0;
        if (id)
            change_lower_count(table, change_edit(table, id), slot, 1);
        held |= id != 0;
    }
    return held;
}

static inline void apply_unlocks(Trial *trial) {
    Verdict *verdict = trial->verdict;
    uint32_t count = trial->parsed->unlock_count;
    for (uint32_t i = 0; i < count; i++) {
        if (unlock(trial, &trial->parsed->unlocks[i]))
            continue;
        if (!verdict->not_held)
            verdict->not_held = arena_allocate(&trial->table->scratch, count * sizeof(uint32_t));
        verdict->not_held[verdict->not_held_count++] = i;
    }
}

static inline void commit(Table *table, uint64_t token) {
    const RowView *lost = (const RowView *)table->change.promoted_away.data;
    for (size_t i = 0; i < table->change.promoted_away.len / sizeof *lost; i++)
        tell_sessions(table, &lost[i], BOTH_SLOTS, ENQ__NOTICE__CAUSE__PROMOTED, 0);
    change_commit(table);
    // A row's delta carries its token, unless the request has unlocked the row again.
    if (token > table->records->last_token) {
        records_raise_token(table->records, token);
        write_token(table->service.deltas, token);
    }
}

static void give_up(const Trial *trial) {
    change_roll_back(trial->table);
    Enq__Result result = trial->verdict->result;
    if (result == ENQ__RESULT__TABLE_FULL || result == ENQ__RESULT__QUOTA_EXCEEDED)
        note_overflow(trial->table, result, trial->short_of_room,
                      trial->parsed->owner[trial->short_of_room], trial->parsed->caller->now_s);
}

void request_judge(Table *table, const ParsedRequest *parsed, bool dry_run, Verdict *verdict) {
    *verdict = (Verdict){0};
    Trial trial = {table, parsed, verdict, .token = table->records->last_token + 1};
    request_find_owners(table, parsed, trial.owner);
    if (!may_use_owners(&trial)) {
        *verdict = not_permitted();
        return;
    }
    // Later locks see a check as if it were granted. They must also hold up without it, since a
    // C that clears away foreign O rows does so only in pretence.
    if (parsed->check_count > 0 && !try_and_forget(&trial, true))
        return;
    bool takes_locks = parsed->lock_count > parsed->check_count;
    if (dry_run) {
        if (takes_locks)
            try_and_forget(&trial, false);
        return;
    }
    if (takes_locks && !try_locks(&trial, false)) {
        give_up(&trial);
        return;
    }
    apply_unlocks(&trial);
    verdict->token = takes_locks ? trial.token : 0;
    commit(table, verdict->token);
}

Verdict table_lock(Table *table, const Caller *caller, const Enq__LockRequest *request) {
    ParsedRequest parsed;
    Verdict verdict;
    if (request_parse(table, caller, request, &parsed, &verdict))
        request_judge(table, &parsed, false, &verdict);
    return verdict;
}
