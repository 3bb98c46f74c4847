// The unlocks that undo a grant.
#include "common/records/history.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/request.h"

// A slot that was emptied since the grant, and filled again, owes it nothing.
static unsigned slots_still_granted(Table *table, const ParsedRequest *parsed,
                                    const ParsedLock *lock, uint64_t token) {
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, parsed, owner);
    Probe probe;
    probe_of_lock(table, lock, &probe);
    unsigned slots = 0;
    EACH_SLOT (slot, probe.name ? lock->slots : 0) {
        RowId id = owner[slot] ? find_row_to_unlock(table, &probe, owner, slot) : 0;
        if (!id)
            continue;
        SlotTokens tokens = history_of(table->records, row_at(table, id)).slots[slot];
        uint64_t first = mode_is_shared(lock->mode) ? tokens.singles[0] : tokens.run_first;
        if (parsed->ttl_ms ? first == token : first <= token)
            slots |= 1U << slot;
    }
    return slots;
}

static bool was_handed_over(Table *table, const ParsedRequest *parsed, const ParsedLock *lock) {
    uint32_t id = entry_find(table, KIND_UPDATE, parsed->owner[KIND_UPDATE]);
    return lock->slots >> KIND_UPDATE && id &&
           owner_handed_over(table, entry_at(table, KIND_UPDATE, id)) > 0;
}

// Locks with a time to live have no count that tells how many requests were granted them.
static bool was_granted_again(Table *table, const ParsedRequest *parsed, uint64_t token) {
    uint32_t id = parsed->ttl_ms ? entry_find(table, KIND_DIALOG, parsed->owner[KIND_DIALOG]) : 0;
    const Lifetime *lifetime = id ? entry_lifetime(entry_at(table, KIND_DIALOG, id)) : NULL;
    return lifetime && lifetime->first_token <= token && lifetime->serial != token;
}

const Enq__LockRequest *table_reversal(Table *table, const Enq__LockRequest *granted,
                                       uint64_t token, Arena *arena) {
    ParsedRequest parsed;
    Verdict invalid;
    if (token == 0 || granted->n_unlocks > 0 ||
        !request_parse(table, &(Caller){0}, granted, &parsed, &invalid) ||
        was_granted_again(table, &parsed, token))
        return NULL;
    Enq__LockRequest *reversal = arena_allocate(arena, sizeof *reversal);
    enq__lock_request__init(reversal);
    reversal->owner = granted->owner;
    reversal->update_owner = granted->update_owner;
    reversal->unlocks = arena_allocate(arena, parsed.lock_count * sizeof *reversal->unlocks);
    for (uint32_t i = 0; i < parsed.lock_count; i++) {
        const ParsedLock *lock = &parsed.locks[i];
        if (lock->check)
            continue;
        if (lock->mode == ENQ__MODE__R || was_handed_over(table, &parsed, lock))
            return NULL;
        Enq__Lock *unlock = arena_allocate(arena, sizeof *unlock);
        *unlock = *granted->locks[i];
        unlock->scope = slots_still_granted(table, &parsed, lock, token);
        if (unlock->scope)
            reversal->unlocks[reversal->n_unlocks++] = unlock;
    }
    return reversal;
}
