// Keeps the indexes and the account of memory in sync with the records.
#pragma once

#include "enqserver/table/layout.h"

enum {
    // A row, at worst a trie node of its own, and its place in an owner's array at half load.
    ROW_COST_BYTES = sizeof(Row) + TRIE_UNIT_BYTES + 2 * sizeof(RowId),
    // The least that an owner costs: its entry, id, count, buckets, holding and array.
    OWNER_COST_BYTES = sizeof(Entry) + 32 + 12 + sizeof(Holding) + 32,
};

// For an entry that its dictionary has just indexed, and one that it is about to remove.
void index_entry(Table *table, Kind kind, uint32_t id);
void unindex_entry(Table *table, Kind kind, uint32_t id);
// Makes the owner depend on no session.
void detach_owner(Table *table, Kind slot, uint32_t owner);

// By key, name and labels. `probe` is the row's key. False if another row has the same key.
bool index_row(Table *table, RowId id, const Row *row, const Probe *probe);
void unindex_row(Table *table, RowId id, const Row *row);

// Readies the cache for indexing or unindexing TRIE_PREFETCH_KEYS rows, which need not exist.
void prefetch_rows(const Table *table, const RowId *ids);

// Puts an owner into an empty slot, and takes it out again. The count is the caller's business.
void fill_slot(Table *table, RowId id, Row *row, Kind slot, uint32_t owner);
void empty_slot(Table *table, Row *row, Kind slot);

static inline size_t table_bytes(const Table *table) {
    return table->held_bytes + table->records->history_count * sizeof(History);
}

// Raises the peaks, and ends an episode of overflow.
void usage_changed(Table *table);
// Adds a refusal for lack of room to the history, unless its episode is there already.
void note_overflow(Table *table, Enq__Result result, Kind slot, Bytes owner, uint64_t now_s);

static inline void episode_update(Episode *episode, size_t bytes) {
    if (bytes < episode->ends_below_bytes)
        episode->ends_below_bytes = 0;
}
