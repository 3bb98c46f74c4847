// Who holds a lock, who waits for it, and what the holders wait for in turn.
#pragma once

#include "enqserver/inspect/answer.h"
#include "enqserver/inspect/inspect.h"

void why_answer(const Inspection *inspection, const Enq__WhyRequest *request, const Answer *answer);

// Looks for a row in the way of a queued request, and takes the rows that it looks at from
// *rows_left. Returns the row's id and sets *lock_index, or returns 0.
RowId find_blocker(Table *table, const Enq__LockRequest *request, size_t *rows_left,
                   size_t *lock_index);
