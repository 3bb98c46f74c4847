#include "tests/unit/table/reference.h"

#include "common/base/memory.h"

#include <stdlib.h>
#include <unistr.h>

enum {
    WILDCARD = 0xFFFF,
    SHARED_TOKENS_REMEMBERED = 6,
};

#define EACH_ROW(reference, row)                                                                   \
    for (ReferenceRow * (row) = (reference)->rows;                                                 \
         (row) && (row) < (reference)->rows + (reference)->count; (row)++)

void reference_free(Reference *reference) {
    free(reference->rows);
    arena_free(&reference->memory);
}

Bytes reference_owner(const Enq__LockRequest *request, int slot) {
    return slot == 1 && (request->update_owner.len > 0 || request->ttl_ms) ? request->update_owner
                                                                           : request->owner;
}

bool reference_addresses(const Enq__Lock *lock, int slot) {
    return (lock->scope ? lock->scope : 2) >> slot & 1;
}

Enq__Mode reference_mode(const Enq__Lock *lock) {
    static const Enq__Mode checked[] = {ENQ__MODE__X, ENQ__MODE__E, ENQ__MODE__S, ENQ__MODE__R};
    return lock->mode >= ENQ__MODE__U ? checked[lock->mode - ENQ__MODE__U] : lock->mode;
}

bool reference_is_shared(Enq__Mode mode) {
    return mode == ENQ__MODE__S || mode == ENQ__MODE__O;
}

static Bytes trimmed(Bytes argument) {
    while (argument.len > 0 && argument.data[argument.len - 1] == ' ')
        argument.len--;
    return argument;
}

static ucs4_t take_character(Bytes *text) {
    ucs4_t character = ' ';
    if (text->len > 0) {
        int size = u8_mbtouc(&character, text->data, text->len);
        *text = bytes_of(text->data + size, text->len - size);
    }
    return character;
}

bool reference_overlap(Bytes name, Bytes argument, const Enq__Lock *lock) {
    for (Bytes other = lock->argument; argument.len > 0 || other.len > 0;) {
        ucs4_t a = take_character(&argument), b = take_character(&other);
        if (a != b && a != WILDCARD && b != WILDCARD)
            return false;
    }
    return bytes_equal(name, lock->name);
}

static bool holds(const ReferenceSlot *slot, Bytes owner) {
    return slot->count > 0 && bytes_equal(slot->owner, owner);
}

static bool is_own(const ReferenceRow *row, const Enq__LockRequest *request) {
    for (int slot = 0; slot < 2; slot++)
        if (row->slots[slot].count > 0 && !holds(&row->slots[slot], reference_owner(request, slot)))
            return false;
    return !row->slots[1].handed_over;
}

static bool is_exactly(const ReferenceRow *row, Bytes name, Bytes argument) {
    return bytes_equal(row->name, name) && bytes_equal(row->argument, trimmed(argument));
}

bool reference_refuses(const ReferenceRow *row, const Enq__LockRequest *request,
                       const Enq__Lock *lock) {
    Enq__Mode mode = reference_mode(lock);
    if (!reference_overlap(row->name, row->argument, lock))
        return false;
    if (reference_is_shared(row->mode) && reference_is_shared(mode))
        return false;
    if (!is_own(row, request))
        return !(mode == ENQ__MODE__R && row->mode == ENQ__MODE__O);
    return !request->ttl_ms && (row->mode == ENQ__MODE__X || mode == ENQ__MODE__X);
}

static void drop_empty_rows(Reference *reference) {
    size_t kept = 0;
    EACH_ROW (reference, row)
        if (row->slots[0].count > 0 || row->slots[1].count > 0)
            reference->rows[kept++] = *row;
    reference->count = kept;
}

// Empties the slots, and counts a notice for each session but `quiet_session`.
static void take_away(Reference *reference, ReferenceRow *row, const bool *slots,
                      uint32_t quiet_session) {
    uint32_t told = 0;
    for (int slot = 0; slot < 2; slot++) {
        if (!slots[slot])
            continue;
        uint32_t session = row->slots[slot].session;
        reference->notices += session && session != quiet_session && session != told;
        told = session;
        row->slots[slot] = (ReferenceSlot){0};
    }
}

static void delete_row(Reference *reference, ReferenceRow *deleted) {
    EACH_ROW (reference, row)
        row->slots[0].has_lost_lock |=
            deleted->slots[0].has_ttl && holds(&row->slots[0], deleted->slots[0].owner);
    take_away(reference, deleted, (bool[]){true, true}, 0);
}

static const ReferenceSlot *any_slot_of(const Reference *reference, int slot, Bytes owner) {
    EACH_ROW (reference, row)
        if (holds(&row->slots[slot], owner))
            return &row->slots[slot];
    return NULL;
}

static bool is_forbidden(const ReferenceSlot *slot, const Caller *caller) {
    return slot && slot->identity != caller->identity && !caller->is_operator;
}

typedef struct {
    Reference *reference;
    const Caller *caller;
    const Enq__LockRequest *request;
    uint64_t token;
} Job;

static ReferenceRow *oldest_own(const Job *job, const Enq__Lock *lock, Enq__Mode mode,
                                bool with_addressed_slots) {
    EACH_ROW (job->reference, row) {
        bool fits = is_exactly(row, lock->name, lock->argument) && row->mode == mode &&
                    is_own(row, job->request);
        for (int slot = 0; slot < 2 && with_addressed_slots; slot++)
            fits &= !reference_addresses(lock, slot) || row->slots[slot].count > 0;
        if (fits)
            return row;
    }
    return NULL;
}

static uint32_t session_of(const Caller *caller, const Enq__LockRequest *request) {
    return request->detached || request->ttl_ms ? 0 : caller->session;
}

// The row that makes a lock with a time to live a mere repetition.
static ReferenceRow *already_held(const Job *job, const Enq__Lock *lock) {
    Enq__Mode mode = reference_mode(lock);
    if (!job->request->ttl_ms ||
        (mode == ENQ__MODE__R && oldest_own(job, lock, ENQ__MODE__O, true)))
        return NULL;
    return oldest_own(job, lock, mode == ENQ__MODE__R ? ENQ__MODE__E : mode, true);
}

uint64_t reference_repeated_token(Reference *reference, const Enq__LockRequest *request) {
    uint64_t token = 0;
    for (size_t i = 0; i < request->n_locks; i++) {
        const ReferenceRow *row =
            already_held(&(Job){reference, .request = request}, request->locks[i]);
        if (!row || request->locks[i]->mode >= ENQ__MODE__U || (i > 0 && row->token != token))
            return 0;
        token = row->token;
    }
    return token;
}

static ReferenceRow *own_or_new(const Job *job, const Enq__Lock *lock, Enq__Mode mode) {
    ReferenceRow *row = oldest_own(job, lock, mode, false);
    if (row)
        return row;
    Reference *reference = job->reference;
    reference->rows =
        grow_zeroed(reference->rows, reference->count, reference->count + 1, sizeof *row);
    row = &reference->rows[reference->count++];
    row->name = arena_copy(&reference->memory, lock->name);
    row->argument = arena_copy(&reference->memory, trimmed(lock->argument));
    row->labels = arena_copy(&reference->memory, job->caller->labels);
    row->mode = mode;
    row->granted_at_s = job->caller->now_s;
    return row;
}

static void note_grant(const Job *job, ReferenceSlot *slot, uint64_t token, bool exclusive) {
    ReferenceGrant *grant = arena_allocate(&job->reference->memory, sizeof *grant);
    *grant = (ReferenceGrant){token, exclusive, slot->grants};
    slot->grants = grant;
}

static void add_to_slot(const Job *job, ReferenceRow *row, int slot, uint32_t count) {
    Bytes owner = reference_owner(job->request, slot);
    const ReferenceSlot *known = any_slot_of(job->reference, slot, owner);
    ReferenceSlot *held = &row->slots[slot];
    held->identity = known ? known->identity : job->caller->identity;
    held->session = known ? known->session : session_of(job->caller, job->request);
    held->has_ttl = known ? known->has_ttl : job->request->ttl_ms > 0;
    held->owner = arena_copy(&job->reference->memory, owner);
    held->count = held->has_ttl ? 1 : held->count + count;
    note_grant(job, held, job->token, !reference_is_shared(row->mode));
    row->token = job->token;
}

static void promote(const Job *job, const Enq__Lock *lock) {
    ReferenceRow *to = own_or_new(job, lock, ENQ__MODE__E);
    ReferenceRow *from = oldest_own(job, lock, ENQ__MODE__O, true);
    from->token = job->token;
    for (int slot = 0; slot < 2; slot++) {
        if (!reference_addresses(lock, slot))
            continue;
        for (const ReferenceGrant *grant = from->slots[slot].grants; grant; grant = grant->earlier)
            note_grant(job, &to->slots[slot], grant->token, false);
        add_to_slot(job, to, slot, from->slots[slot].count);
        from->slots[slot] = (ReferenceSlot){0};
    }
    EACH_ROW (job->reference, row)
        if (row->mode == ENQ__MODE__O && !is_own(row, job->request) &&
            reference_overlap(row->name, row->argument, lock))
            delete_row(job->reference, row);
    drop_empty_rows(job->reference);
}

static ReferenceVerdict take(const Job *job, const Enq__Lock *lock) {
    Enq__Mode mode = reference_mode(lock);
    if (already_held(job, lock)) {
        add_to_slot(job, already_held(job, lock), 0, 0);
        return (ReferenceVerdict){0};
    }
    if (mode == ENQ__MODE__R && !oldest_own(job, lock, ENQ__MODE__O, true))
        return (ReferenceVerdict){.result = ENQ__RESULT__NO_OPTIMISTIC_LOCK};
    EACH_ROW (job->reference, row)
        if (reference_refuses(row, job->request, lock))
            return (ReferenceVerdict){.result = is_own(row, job->request)
                                                    ? ENQ__RESULT__OWN_LOCK
                                                    : ENQ__RESULT__FOREIGN_LOCK,
                                      .holder = *row};
    if (mode == ENQ__MODE__R) {
        promote(job, lock);
        return (ReferenceVerdict){0};
    }
    ReferenceRow *row = own_or_new(job, lock, mode);
    for (int slot = 0; slot < 2; slot++)
        if (reference_addresses(lock, slot))
            add_to_slot(job, row, slot, 1);
    return (ReferenceVerdict){0};
}

static ReferenceVerdict take_all(const Job *job, bool with_checks) {
    for (uint32_t i = 0; i < job->request->n_locks; i++) {
        if (job->request->locks[i]->mode >= ENQ__MODE__U && !with_checks)
            continue;
        ReferenceVerdict verdict = take(job, job->request->locks[i]);
        verdict.lock_index = i;
        if (verdict.result != ENQ__RESULT__OK)
            return verdict;
    }
    return (ReferenceVerdict){0};
}

static ReferenceVerdict pretend(const Job *job, bool with_checks) {
    Reference *reference = job->reference, before = *reference;
    reference->rows = allocate_zeroed(before.count * sizeof *before.rows);
    for (size_t i = 0; i < before.count; i++)
        reference->rows[i] = before.rows[i];
    ReferenceVerdict verdict = take_all(job, with_checks);
    free(reference->rows);
    before.memory = reference->memory;
    *reference = before;
    return verdict;
}

static bool has_handed_over(const Reference *reference, Bytes update_owner) {
    EACH_ROW (reference, row)
        if (holds(&row->slots[1], update_owner) && row->slots[1].handed_over)
            return true;
    return false;
}

ReferenceVerdict reference_try(Reference *reference, const Caller *caller,
                               const Enq__LockRequest *request) {
    bool in_use[2];
    for (int slot = 0; slot < 2; slot++) {
        const ReferenceSlot *known = any_slot_of(reference, slot, reference_owner(request, slot));
        if (is_forbidden(known, caller))
            return (ReferenceVerdict){.result = ENQ__RESULT__NOT_PERMITTED};
        in_use[slot] = request->n_locks > 0 && known &&
                       (known->session != session_of(caller, request) ||
                        known->has_ttl != (request->ttl_ms > 0));
    }
    ReferenceVerdict owner_in_use = {.result = ENQ__RESULT__OWNER_IN_USE};
    if (in_use[0] || (in_use[1] && !has_handed_over(reference, reference_owner(request, 1))))
        return owner_in_use;
    const ReferenceSlot *dialog = any_slot_of(reference, 0, request->owner);
    if (request->n_locks > 0 && dialog && dialog->has_lost_lock)
        return (ReferenceVerdict){.result = ENQ__RESULT__NOT_HELD};
    Job job = {reference, caller, request, reference->last_token + 1};
    ReferenceVerdict verdict = pretend(&job, true);
    if (verdict.result != ENQ__RESULT__OK)
        return verdict;
    return in_use[1] ? owner_in_use : pretend(&job, false);
}

static bool unlock_slot(const Job *job, const Enq__Lock *lock, int slot) {
    for (int own_only = 1; own_only >= 0; own_only--) {
        EACH_ROW (job->reference, row) {
            ReferenceSlot *held = &row->slots[slot];
            if (!is_exactly(row, lock->name, lock->argument) || row->mode != lock->mode ||
                !holds(held, reference_owner(job->request, slot)) || held->handed_over ||
                (own_only && !is_own(row, job->request)))
                continue;
            if (--held->count == 0)
                *held = (ReferenceSlot){0};
            return true;
        }
    }
    return false;
}

ReferenceVerdict reference_lock(Reference *reference, const Caller *caller,
                                const Enq__LockRequest *request) {
    ReferenceVerdict verdict = reference_try(reference, caller, request);
    if (verdict.result != ENQ__RESULT__OK)
        return verdict;
    Job job = {reference, caller, request, reference->last_token + 1};
    uint64_t repeated = reference_repeated_token(reference, request);
    if (!repeated)
        take_all(&job, false);
    for (size_t i = 0; i < request->n_locks; i++)
        if (request->locks[i]->mode < ENQ__MODE__U)
            verdict.token = reference->last_token = job.token;
    if (repeated)
        verdict.token = repeated;
    for (size_t i = 0; i < request->n_unlocks; i++) {
        const Enq__Lock *lock = request->unlocks[i];
        bool dialog = lock->scope != 2 && unlock_slot(&job, lock, 0);
        bool update = lock->scope != 1 && unlock_slot(&job, lock, 1);
        verdict.not_held_count += !dialog && !update;
        drop_empty_rows(reference);
    }
    return verdict;
}

ReferenceVerdict reference_release(Reference *reference, const Caller *caller,
                                   const Enq__Release *request) {
    const Bytes owners[] = {request->owner, request->update_owner};
    EACH_ROW (reference, row)
        for (int slot = 0; slot < 2; slot++)
            if (holds(&row->slots[slot], owners[slot]) && !row->slots[slot].handed_over &&
                is_forbidden(&row->slots[slot], caller))
                return (ReferenceVerdict){.result = ENQ__RESULT__NOT_PERMITTED};
    ReferenceVerdict verdict = {0};
    EACH_ROW (reference, row) {
        bool kept = request->keep_handed_over && row->slots[1].handed_over;
        bool slots[] = {holds(&row->slots[0], owners[0]),
                        holds(&row->slots[1], owners[1]) && !kept};
        verdict.count += slots[0] + slots[1];
        take_away(reference, row, slots, caller->session);
    }
    drop_empty_rows(reference);
    return verdict;
}

ReferenceVerdict reference_hand_over(Reference *reference, const Caller *caller,
                                     const Enq__HandOver *request) {
    if (is_forbidden(any_slot_of(reference, 1, request->update_owner), caller))
        return (ReferenceVerdict){.result = ENQ__RESULT__NOT_PERMITTED};
    ReferenceVerdict verdict = {0};
    EACH_ROW (reference, row) {
        if (holds(&row->slots[1], request->update_owner) && !row->slots[1].handed_over) {
            row->slots[1].handed_over = true;
            row->slots[1].session = 0;
            verdict.count++;
        }
    }
    return verdict;
}

void reference_release_session(Reference *reference, uint32_t session) {
    EACH_ROW (reference, row) {
        bool slots[] = {row->slots[0].session == session, row->slots[1].session == session};
        take_away(reference, row, slots, session);
    }
    drop_empty_rows(reference);
}

void reference_delete_row(Reference *reference, size_t index) {
    delete_row(reference, &reference->rows[index]);
    drop_empty_rows(reference);
}

static TokenStanding standing_in(const ReferenceSlot *slot, uint64_t token) {
    bool exclusive_before = false, exclusive_after = false, shared = false;
    size_t shared_count = 0;
    for (const ReferenceGrant *grant = slot->grants; grant; grant = grant->earlier) {
        exclusive_before |= grant->exclusive && grant->token <= token;
        exclusive_after |= grant->exclusive && grant->token >= token;
        shared |= !grant->exclusive && grant->token == token;
        shared_count += !grant->exclusive;
    }
    if (exclusive_before && exclusive_after)
        return TOKEN_IS_HELD;
    if (!shared)
        return TOKEN_IS_NOT_HELD;
    return shared_count <= SHARED_TOKENS_REMEMBERED ? TOKEN_IS_HELD : TOKEN_MAY_BE_FORGOTTEN;
}

TokenStanding reference_check_token(const Reference *reference, const Enq__TokenCheck *request) {
    TokenStanding best = TOKEN_IS_NOT_HELD;
    EACH_ROW (reference, row) {
        for (int slot = 0; slot < 2 && is_exactly(row, request->name, request->argument); slot++) {
            TokenStanding standing = standing_in(&row->slots[slot], request->token);
            if (standing != TOKEN_IS_NOT_HELD && best != TOKEN_IS_HELD)
                best = standing;
        }
    }
    return best;
}

bool reference_row_equals(const ReferenceRow *row, const RowView *view) {
    const ReferenceSlot *dialog = &row->slots[0], *update = &row->slots[1];
    return is_exactly(row, view->name, view->argument) && row->mode == view->mode &&
           bytes_equal(dialog->owner, view->owner) && dialog->count == view->owner_count &&
           bytes_equal(update->owner, view->update_owner) && update->count == view->update_count &&
           dialog->session == view->owner_session && update->session == view->update_session &&
           update->handed_over == view->backup && row->token == view->token &&
           row->granted_at_s == view->granted_at_s && bytes_equal(row->labels, view->labels);
}
