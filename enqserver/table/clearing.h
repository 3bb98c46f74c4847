// What each kind of mark does to the rows. A small change does it at once, with no mark recorded.
// None of it can fail half-way, so each row commits by itself, while it is in the cache.
#pragma once

#include "common/records/mark.h"
#include "enqserver/table/layout.h"

// How far a change has got through its owners' rows. Zeroed at the start.
typedef struct {
    Kind slot;
    bool has_begun;
    uint32_t left;
} Progress;

// Each works until the budget is spent, on one row at least, and returns true if it has finished.
bool clear_owners(Table *table, const Mark *mark, Progress *progress);
bool clear_session(Table *table, uint32_t session);
bool hand_over_rows(Table *table, const Mark *mark, Progress *progress);

// Deletes a row that its owners have not given up, and lets them know.
void take_row_away(Table *table, RowId id, int notice_cause);

// Whether the promotion deletes this row.
bool promotion_deletes(Table *table, const Mark *mark, const Row *row);
void delete_promoted_row(Table *table, RowId id);

typedef enum {
    PROMOTION_DONE,
    PROMOTION_GOES_ON,
    PROMOTION_NEEDS_SCAN, // The indexes find no more of its rows within the budget.
} PromotionStatus;

PromotionStatus clear_promoted_rows(Table *table, const Mark *mark);
