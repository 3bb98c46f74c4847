// The rows of each owner, the owners of each session, and what they count against quotas.
//
// Most owners hold a few exclusive locks for a moment. Their rows are chained through Row.place, so
// that such an owner takes no memory beyond its entry. Any other gets a Holding, for good.
#pragma once

#include "enqserver/table/layout.h"

enum {
    CHAINED_ROWS_MAX = 8,
    QUOTA_UNIT_BYTES = 4, // Every cost is a multiple, and the largest table fits 32 bits of them.
};

#define HAS_HOLDING ((uint32_t)1 << 31)

// An owner's Entry.index. Entry.uses counts its rows.
typedef struct __attribute__((may_alias)) {
    uint32_t rows;           // The latest of the chain, or HAS_HOLDING and an id in Table.holdings.
    uint32_t previous, next; // Its session's other owners, or those that expire with it.
    uint32_t quota_units;    // Of all its rows.
    uint32_t charged_units;  // To its session and identity: itself, and the rows that it pays for.
} OwnerIndex;

typedef struct {
    RowId *rows; // Row.place is a row's index here.
    uint32_t capacity;
    uint32_t handed_over;
    TrieRef shared_rows; // Its S and O rows, so that it need not look through all the sharers'.
    Episode over_quota;
} Holding;

static inline OwnerIndex *owner_index(const Entry *owner) {
    return (OwnerIndex *)owner->index;
}

// NULL if it has none.
static inline Holding *holding_of(const Table *table, const Entry *owner) {
    uint32_t rows = owner_index(owner)->rows;
    return rows & HAS_HOLDING ? POOL_AT(&table->holdings, Holding, rows & ~HAS_HOLDING) : NULL;
}

// Gives it one if it has none.
Holding *owner_holding(Table *table, Kind slot, Entry *owner);

static inline uint32_t owner_handed_over(const Table *table, const Entry *owner) {
    return holding_of(table, owner) ? holding_of(table, owner)->handed_over : 0;
}

static inline size_t owner_quota_bytes(const Entry *owner) {
    return (size_t)owner_index(owner)->quota_units * QUOTA_UNIT_BYTES;
}

// By an index below Entry.uses. Removing a row moves only rows with a higher index.
static inline RowId owner_row(const Table *table, Kind slot, const Entry *owner, uint32_t index) {
    if (holding_of(table, owner))
        return holding_of(table, owner)->rows[index];
    RowId id = owner_index(owner)->rows;
    while (++index < owner->uses)
        id = row_at(table, id)->place[slot];
    return id;
}

static inline SessionOwners *session_owners(Table *table, uint32_t session) {
    return pool_reach(&table->sessions, session);
}

// Both are NULL for an owner that has none.
Account *session_account(Table *table, const Entry *owner);
Account *identity_account(Table *table, const Entry *owner);

// For an owner that its dictionary has just indexed, and one that it is about to lose.
void owners_add(Table *table, Kind slot, uint32_t id, size_t cost);
void owners_remove(Table *table, Kind slot, uint32_t id);
// Makes the owner depend on no session.
void owners_detach(Table *table, Kind slot, uint32_t id);

// Puts an owner into an empty slot, and takes it out again. The count is the caller's business.
void owners_add_row(Table *table, RowId id, Row *row, Kind slot, uint32_t owner, size_t cost);
void owners_remove_row(Table *table, RowId id, Row *row, Kind slot, size_t cost);
// Call for an owner that has lost a row for good.
void owners_end_episodes(Table *table, const Entry *owner);

void owners_free(Table *table);

static inline void episode_update(Episode *episode, size_t bytes) {
    if (bytes < episode->ends_below_bytes)
        episode->ends_below_bytes = 0;
}
