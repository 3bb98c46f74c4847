// How requests start, renew and shorten the lifetime of an owner with a time to live.
#pragma once

#include "enqserver/table/layout.h"

// What is wrong with a time to live, or NULL.
const char *ttl_problem(uint32_t ttl_ms);
// Of an owner that the grant with this token makes.
Lifetime lifetime_first(const Table *table, uint32_t ttl_ms, uint64_t token);
// Call before the grant commits. `serial` is its token, unless it has changed no row.
void lifetime_note_grant(Table *table, uint32_t owner, uint32_t ttl_ms, uint64_t serial,
                         Verdict *verdict);
// Leaves the owner with exactly this much time.
Verdict lifetime_set_left(Table *table, uint32_t owner, uint32_t left_ms);
// Call before someone else deletes the row.
void lifetime_note_loss(Table *table, RowId id);

static inline Verdict lock_was_lost(void) {
    return (Verdict){.result = ENQ__RESULT__NOT_HELD,
                     .message = "a lock of the owner was deleted, or lost to a promotion; release "
                                "the owner and start again"};
}
