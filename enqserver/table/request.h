// A lock request that is known to be valid, and how the table judges it.
#pragma once

#include "enqserver/table/layout.h"

#define MODE_BIT(mode) (1U << ENQ__MODE__##mode)

// One lock or unlock of a request.
typedef struct {
    Bytes name;
    Text argument;
    uint32_t name_id; // Before the request changed anything; 0 if no row had the name.
    Enq__Mode mode;   // E, S, X, O or R; a check has the mode that it stands for.
    unsigned slots;
    bool check;
} ParsedLock;

typedef struct {
    const Caller *caller;
    const Enq__LockRequest *request;
    Bytes owner[SLOT_COUNT];
    uint32_t session; // What its owners are bound to; 0 for detached.
    uint32_t ttl_ms;  // Or 0.
    const ParsedLock *locks, *unlocks;
    uint32_t lock_count, unlock_count, check_count;
    bool promotes;
    uint32_t refusers_sought; // It names the oldest among that many overlapping rows.
} ParsedRequest;

static inline Verdict refusal(Enq__Result result, const char *message) {
    return (Verdict){.result = result, .message = message};
}

// Makes the view outlast changes of the table.
static inline void row_view_keep(RowView *view, Arena *arena) {
    Bytes *texts[] = {&view->name, &view->argument, &view->owner, &view->update_owner,
                      &view->labels};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = arena_copy(arena, *texts[i]);
}

static inline Verdict put_off(void) {
    return (Verdict){.is_put_off = true};
}

// For a valid mode: itself, or the one that a check stands for.
static inline Enq__Mode mode_judged(Enq__Mode mode) {
    static const Enq__Mode checked[] = {ENQ__MODE__X, ENQ__MODE__E, ENQ__MODE__S, ENQ__MODE__R};
    return mode < ENQ__MODE__U ? mode : checked[mode - ENQ__MODE__U];
}

// Starts on a request, which ends the life of the last verdict. If the request is not valid, sets
// *verdict and returns false.
bool request_parse(Table *table, const Caller *caller, const Enq__LockRequest *request,
                   ParsedRequest *parsed, Verdict *verdict);
// What is wrong with an owner id, or NULL.
const char *owner_problem(Bytes id);

// With `dry_run`, answers for the locks and changes nothing. It uses the budget that is left.
void request_judge(Table *table, const ParsedRequest *parsed, bool dry_run, Verdict *verdict);

uint64_t find_held_token(Table *table, const ParsedRequest *parsed);

// The token with which an owner with a time to live holds all of the request's locks, or 0.
static inline uint64_t request_held_token(Table *table, const ParsedRequest *parsed) {
    return parsed->ttl_ms && parsed->check_count == 0 ? find_held_token(table, parsed) : 0;
}

// The modes of the foreign rows that refuse a lock in this mode.
static inline unsigned modes_refusing(unsigned mode) {
    unsigned exclusive = MODE_BIT(E) | MODE_BIT(X);
    if (mode_is_shared(mode))
        return exclusive;
    return exclusive | MODE_BIT(S) | (mode == ENQ__MODE__R ? 0 : MODE_BIT(O));
}

// The mode of the row that a lock in this mode leaves.
static inline unsigned mode_granted(unsigned mode) {
    return mode == ENQ__MODE__R ? ENQ__MODE__E : mode;
}

// Its name is 0 if no row has that name. Not for use once the request has committed.
static inline void probe_of_lock(Table *table, const ParsedLock *lock, Probe *probe) {
    uint32_t name = lock->name_id ? lock->name_id : entry_find(table, KIND_NAME, lock->name);
    probe_init(probe, name, lock->argument, lock->mode);
}

// Below, `owner` holds the ids of a caller's two owners, 0 for one that holds nothing.

static inline void request_find_owners(Table *table, const ParsedRequest *parsed, uint32_t *owner) {
    EACH_SLOT (slot, BOTH_SLOTS)
        owner[slot] = entry_find(table, slot, parsed->owner[slot]);
}

// Each finds a row with the probe's name, argument and mode, or returns 0.
// The oldest own row that has at least `slots` filled.
RowId find_own_row(Table *table, Probe *probe, const uint32_t *owner, unsigned slots);
// The row from whose slot an unlock takes.
RowId find_row_to_unlock(Table *table, Probe *probe, const uint32_t *owner, Kind slot);

bool answers_for_token(Table *table, const Row *row, uint64_t token);
// Whether the grant with this token still gives the owners this name and argument, in any mode.
bool grant_holds(Table *table, const uint32_t *owner, uint64_t token, Bytes name, Text argument);

// Replaces the list with the rows in these modes that overlap the name and argument: all, or
// `enough` if that is not 0. Returns false if it cannot find them within the budget.
bool find_overlapping(Table *table, Bytes name, Text argument, unsigned modes, uint32_t enough,
                      IdList *rows);

// Whether the caller may not touch this owner's slots.
static inline bool belongs_to_another(const Entry *owner, const Caller *caller) {
    return owner->identity != caller->identity && !caller->is_operator;
}

static inline Verdict not_held_by_grant(void) {
    return refusal(ENQ__RESULT__NOT_HELD, "the owner does not hold this lock with this token");
}

static inline Verdict not_permitted(void) {
    return refusal(ENQ__RESULT__NOT_PERMITTED, "the owner belongs to another client identity");
}
