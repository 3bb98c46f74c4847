// Keeps the indexes and the count of memory in sync with the records.
#pragma once

#include "enqserver/table/layout.h"

// What the table counts for each record, with its share of the indexes at their largest.
enum {
    ROW_COST_BYTES = 96,
    SHARED_ROW_EXTRA_BYTES = 48,
    ENTRY_COST_BYTES = 96, // And a text that does not fit into it.
};

// For an entry that its dictionary has just indexed.
void index_entry(Table *table, Kind kind, uint32_t id);
// Takes it out of its dictionary too.
void unindex_entry(Table *table, Kind kind, uint32_t id);

// By key, name and labels. `probe` is the row's key. False if another row has the same key.
bool index_row(Table *table, RowId id, Row *row, Probe *probe);
void unindex_row(Table *table, RowId id, Row *row);

// Puts an owner into an empty slot, and takes it out again. The count is the caller's business.
void fill_slot(Table *table, RowId id, Row *row, Kind slot, uint32_t owner);
void empty_slot(Table *table, RowId id, Row *row, Kind slot);
