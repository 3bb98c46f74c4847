// Holds the clients' history against the five promises. It shares no code with the lock table.
#pragma once

#include "tests/sim/history.h"

void checker_begin(void);
void checker_end(void);

// Both live until checker_end.
Tenancy *checker_new_session(void);
Owner *checker_new_owner(Keys keys, char mode, Binding binding);
// In the order of their making; NULL past the last.
Owner *checker_owner(size_t index);
// NULL if there is none.
Owner *checker_owner_named(Bytes id);

void checker_welcomed(Tenancy *session, uint64_t table_id);
void checker_session_lost(Tenancy *session, bool was_safe);
void checker_called(Owner *owner, Tenancy *session, CallKind kind);
// The last word on the call. Bring every session's `safe_until_us` up to date first.
void checker_answered(Owner *owner, Answer answer);
// After a loss, the backup file may lack a change that was not acknowledged. A spare's may lack
// any change.
bool checker_may_be_back(const Owner *owner);
// Once more over the whole history, with what has been learnt since each grant.
void checker_review(void);

typedef struct {
    uint64_t answers, grants, losses;
    uint64_t promotions, failed_promotions, notices, gaps, hoards;
} CheckerTally;

CheckerTally *checker_count(void);
