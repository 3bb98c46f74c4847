// What is done to whole owners and rows: release, hand-over, a session's end, and deletion. Each
// begins at once, and leaves a mark if it does not get through.
#include "enqserver/table/clearing.h"
#include "enqserver/table/lifetimes.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/request.h"
#include "enqserver/table/sweeps.h"
#include "enqserver/table/taking.h"
#include "proto/client.pb-c.h"

// Anyone may release what is handed over: the update task is another program.
static bool may_release(const Table *table, const Caller *caller, const Entry *owner) {
    return !belongs_to_another(owner, caller) || owner_handed_over(table, owner) == owner->uses;
}

// Judges what only an owner with a time to live can be asked: `serial` and `after_ms`.
static Verdict judge_conditions(Table *table, const Enq__Release *request) {
    if (request->owner.len == 0 || request->update_owner.len > 0)
        return refusal(ENQ__RESULT__INVALID,
                       "a release with a serial or a delay names an owner, and no update owner");
    if (request->after_ms > TTL_MS_MAX)
        return refusal(ENQ__RESULT__INVALID, "the delay of the release is longer than a week");
    uint32_t id = entry_find(table, KIND_DIALOG, request->owner);
    if (!id)
        return request->after_ms > 0 ? refusal(ENQ__RESULT__NOT_HELD, "the owner holds no lock")
                                     : (Verdict){0};
    const Lifetime *lifetime = entry_lifetime(entry_at(table, KIND_DIALOG, id));
    if (!lifetime)
        return refusal(ENQ__RESULT__OWNER_IN_USE, "the owner has no time to live");
    if (request->serial > 0 && request->serial < lifetime->serial)
        return refusal(ENQ__RESULT__REFUSED, "the owner has locked again since that grant");
    return request->after_ms > 0 ? lifetime_set_left(table, id, request->after_ms) : (Verdict){0};
}

Verdict table_release(Table *table, const Caller *caller, const Enq__Release *request) {
    Mark mark = {MARK_RELEASE, request->keep_handed_over, caller->session,
                 .owner = {request->owner, request->update_owner}};
    if (request->owner.len == 0 && request->update_owner.len == 0)
        return refusal(ENQ__RESULT__INVALID, "the release names no owner");
    EACH_SLOT (slot, BOTH_SLOTS)
        if (mark.owner[slot].len > 0 && owner_problem(mark.owner[slot]))
            return refusal(ENQ__RESULT__INVALID, owner_problem(mark.owner[slot]));
    if (owners_are_marked(table, mark.owner))
        return put_off();
    allow_request(table, caller->search, 0);
    Verdict verdict = {0};
    EACH_SLOT (slot, BOTH_SLOTS) {
        uint32_t id = mark.owner[slot].len > 0 ? entry_find(table, slot, mark.owner[slot]) : 0;
        if (!id)
            continue;
        const Entry *owner = entry_at(table, slot, id);
        if (may_have_promoted_rows(table, slot, owner))
            return put_off();
        if (!may_release(table, caller, owner))
            return not_permitted();
        uint32_t slots =
            owner->uses - (mark.keep_handed_over ? owner_handed_over(table, owner) : 0);
        if (slots > 0)
            taking_note(table, caller, owner, owner_row(table, slot, owner, owner->uses - 1),
                        &verdict);
        verdict.count += slots;
    }
    if (taking_is_refused(caller, &verdict))
        return verdict;
    if (release_has_conditions(request)) {
        Verdict judged = judge_conditions(table, request);
        judged.taking = verdict.taking;
        if (judged.result || request->after_ms > 0)
            return judged;
    }
    uint64_t durable_before = table->durable_changes;
    if (verdict.count > 0 && !clear_owners(table, &mark, &(Progress){0}))
        sweeps_add(table, &mark);
    verdict.is_durable = table->durable_changes != durable_before;
    return verdict;
}

Verdict table_hand_over(Table *table, const Caller *caller, const Enq__HandOver *request) {
    if (owner_problem(request->update_owner))
        return refusal(ENQ__RESULT__INVALID, owner_problem(request->update_owner));
    Mark mark = {MARK_HAND_OVER, .owner = {[KIND_UPDATE] = request->update_owner}};
    if (owners_are_marked(table, mark.owner))
        return put_off();
    uint32_t id = entry_find(table, KIND_UPDATE, request->update_owner);
    if (!id)
        return (Verdict){0};
    const Entry *owner = entry_at(table, KIND_UPDATE, id);
    allow_request(table, caller->search, 0);
    if (may_have_promoted_rows(table, KIND_UPDATE, owner))
        return put_off();
    if (belongs_to_another(owner, caller))
        return not_permitted();
    Verdict verdict = {.is_durable = true, .count = owner->uses - owner_handed_over(table, owner)};
    if (verdict.count > 0)
        taking_note(table, caller, owner, owner_row(table, KIND_UPDATE, owner, owner->uses - 1),
                    &verdict);
    if (taking_is_refused(caller, &verdict))
        return verdict;
    if (!hand_over_rows(table, &mark, &(Progress){0}))
        sweeps_add(table, &mark);
    return verdict;
}

void table_release_session(Table *table, uint32_t session) {
    allow_request(table, NULL, 0);
    if (!table_session_is_ending(table, session) && !clear_session(table, session))
        sweeps_add(table, &(Mark){MARK_SESSION_END, .session = session});
}

bool table_session_is_ending(Table *table, uint32_t session) {
    return session_owners(table, session)->is_ending;
}

uint32_t table_ending_sessions(const Table *table) {
    return table->sweeps.ending_sessions;
}

bool table_owners_are_marked(Table *table, Bytes owner, Bytes update_owner) {
    return owners_are_marked(table, (const Bytes[]){owner, update_owner});
}

void table_delete_row(Table *table, RowId id) {
    if (records_row_get(table->records, id))
        take_row_away(table, id, ENQ__NOTICE__CAUSE__DELETED);
}
