// Notes, in a request's verdict, that it takes locks which are not the caller's own.
#pragma once

#include "enqserver/table/request.h"

void taking_record(Table *table, const Caller *caller, const Entry *owner, RowId row,
                   Verdict *verdict);

// Before `owner` loses `row`, and perhaps others. A detached owner is its whole identity's own.
static inline void taking_note(Table *table, const Caller *caller, const Entry *owner, RowId row,
                               Verdict *verdict) {
    if (caller->is_by_hand || owner->identity != caller->identity ||
        (owner->session && owner->session != caller->session))
        taking_record(table, caller, owner, row, verdict);
}

// If the caller must spare what was noted, makes the verdict a refusal.
static inline bool taking_is_refused(const Caller *caller, Verdict *verdict) {
    const Taking *taking = verdict->taking;
    if (!taking || !taking->session || !caller->spares_sessions)
        return false;
    *verdict = refusal(ENQ__RESULT__REFUSED, "the owner belongs to a live session");
    verdict->taking = taking;
    verdict->holder = &taking->row;
    return true;
}
