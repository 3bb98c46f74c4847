#include "enqserver/table/request.h"

#include "enqserver/table/keys.h"
#include "enqserver/table/lifetimes.h"

const char *owner_problem(Bytes id) {
    if (id.len == 0)
        return "the owner id is empty";
    return id.len > OWNER_BYTES_MAX ? "an owner id is longer than 64 bytes" : NULL;
}

static inline const char *parse_lock(Table *table, const Enq__Lock *lock, bool unlock, bool has_ttl,
                                     ParsedLock *parsed) {
    unsigned mode = lock->mode;
    if (mode > ENQ__MODE__C)
        return "the mode is not one of S, E, X, O, R, U, V, W and C";
    if (unlock && mode > ENQ__MODE__O)
        return "the mode of an unlock is not one of S, E, X and O";
    if (lock->scope > BOTH_SLOTS)
        return "the scope is not 1, 2 or 3";
    if (has_ttl && lock->scope > 1U << KIND_DIALOG)
        return "an owner with a time to live has only the scope 1";
    unsigned default_slots = unlock ? BOTH_SLOTS : 1U << (has_ttl ? KIND_DIALOG : KIND_UPDATE);
    parsed->name = lock->name;
    parsed->mode = mode_judged(mode);
    parsed->slots = lock->scope ? lock->scope : default_slots;
    parsed->check = mode != parsed->mode;
    parsed->name_id = entry_find(table, KIND_NAME, lock->name);
    const char *problem = parsed->name_id ? NULL : name_problem(lock->name);
    return problem ? problem : argument_parse(lock->argument, &parsed->argument);
}

static const char *party_problem(const Enq__LockRequest *request) {
    if (request->n_party > PARTY_OWNERS_MAX)
        return "the party has more than 256 owners";
    const char *problem = NULL;
    for (size_t i = 0; i < request->n_party && !problem; i++)
        problem = owner_problem(request->party[i]);
    return problem;
}

static const char *ttl_request_problem(const Enq__LockRequest *request) {
    if (request->detached || request->update_owner.len > 0)
        return "an owner with a time to live is not detached, and has no update owner";
    return ttl_problem(request->ttl_ms);
}

static inline const char *request_problem(const Enq__LockRequest *request) {
    if (request->wait_ms > WAIT_MS_MAX)
        return "the wait is longer than 24 hours";
    const char *problem = owner_problem(request->owner);
    if (!problem && request->update_owner.len > 0)
        problem = owner_problem(request->update_owner);
    if (!problem && request->ttl_ms > 0)
        problem = ttl_request_problem(request);
    return problem || request->n_party == 0 ? problem : party_problem(request);
}

void table_prefetch_owner(Table *table, Bytes owner) {
    dictionary_prefetch(&table->dictionaries[KIND_DIALOG], owner);
}

void table_prefetch(Table *table, const Enq__LockRequest *request) {
    if (request->n_locks + request->n_unlocks == 0)
        return;
    table_prefetch_owner(table, request->owner);
    dictionary_prefetch(&table->dictionaries[KIND_UPDATE], update_owner_of(request));
    const Enq__Lock *lock = request->n_locks > 0 ? request->locks[0] : request->unlocks[0];
    keys_prefetch(table, entry_find(table, KIND_NAME, lock->name), lock->argument);
}

bool request_parse(Table *table, const Caller *caller, const Enq__LockRequest *request,
                   ParsedRequest *parsed, Verdict *verdict) {
    REQUIRE(table->service.deltas != NULL);
    if (table->scratch.left != table->scratch.total)
        arena_reset(&table->scratch);
    size_t lock_count = request->n_locks, unlock_count = request->n_unlocks;
    if (lock_count > LOCKS_PER_REQUEST_MAX || unlock_count > LOCKS_PER_REQUEST_MAX) {
        *verdict = refusal(ENQ__RESULT__LIMIT_EXCEEDED,
                           "a request takes at most 1000 locks and 1000 unlocks");
        return false;
    }
    const char *problem = request_problem(request);
    ParsedLock *parsed_locks = (ParsedLock *)buffer_reserve(
        &table->parsed_locks, (lock_count + unlock_count) * sizeof *parsed_locks);
    uint32_t index = 0, check_count = 0;
    bool promotes = false;
    for (size_t i = 0; i < lock_count && !problem; i++) {
        index = i;
        problem =
            parse_lock(table, request->locks[i], false, request->ttl_ms > 0, &parsed_locks[i]);
        check_count += !problem && parsed_locks[i].check;
        promotes |= request->locks[i]->mode == ENQ__MODE__R;
    }
    for (size_t i = 0; i < unlock_count && !problem; i++) {
        index = i;
        problem = parse_lock(table, request->unlocks[i], true, request->ttl_ms > 0,
                             &parsed_locks[lock_count + i]);
    }
    if (problem) {
        *verdict = refusal(ENQ__RESULT__INVALID, problem);
        verdict->lock_index = index;
        return false;
    }
    for (size_t i = 1; i < lock_count + unlock_count; i++)
        keys_prefetch(table, parsed_locks[i].name_id, parsed_locks[i].argument.bytes);
    *parsed = (ParsedRequest){
        .caller = caller,
        .request = request,
        .owner = {request->owner, update_owner_of(request)},
        .session = request->detached || request->ttl_ms > 0 ? 0 : caller->session,
        .ttl_ms = request->ttl_ms,
        .locks = parsed_locks,
        .unlocks = parsed_locks + lock_count,
        .lock_count = lock_count,
        .unlock_count = unlock_count,
        .check_count = check_count,
        .promotes = promotes,
        .refusers_sought = REFUSING_ROWS_COMPARED_MAX,
    };
    return true;
}
