// The table's data, for this folder and the queue. docs/table.md explains it.
#pragma once

#include "common/records/layout.h"
#include "enqserver/table/dictionary.h"
#include "enqserver/table/table.h"
#include "enqserver/table/trie.h"
#include "enqserver/table/wildcard_filter.h"

// A stretch of refusals for lack of room, which the history shows as one overflow.
typedef struct {
    size_t ends_below_bytes; // 0 if there is none.
} Episode;

// The index of one owner. Its dictionary counts its rows.
typedef struct {
    RowId *rows;
    uint32_t capacity;
    uint32_t handed_over;
    TrieRef shared_rows;     // Its S and O rows, so that it need not look through all the sharers'.
    EntryRef previous, next; // Among its session's owners.
    size_t bytes;            // What counts against its quota.
    Episode over_quota;
} Holding;

// The change in progress; see change.h.
typedef struct {
    Buffer edits;
    Buffer histories; // Those of the edited rows, as they were.
    IdList idle_owners;
    Buffer promoted_away; // RowViews.
} Change;

// A name's Entry.value is the root of the trie of its rows. That of labels is their id in `users`.
struct Table {
    Records *records;

    // Indexes
    Dictionary dictionaries[KIND_COUNT];
    uint64_t index_cursor;
    TableIndexStatus index_status;
    Trie trie;        // Each name's rows.
    Trie shared_trie; // Each owner's shared rows.
    WildcardFilter wildcard_filter;
    Pool holdings[SLOT_COUNT];
    Pool session_owners; // The first EntryRef of each session.
    Entries user_entries;
    Dictionary users;
    IdList leftovers; // Entries that no row named when the table was indexed.
    uint64_t held_rows, argument_count;
    size_t held_bytes; // Of the rows and entries.
    TableUsage peaks;

    // Serving
    TableService service;
    size_t quota_bytes;
    Episode full;
    uint64_t oversized_until_s; // The episode of owners that hold nothing and ask for too much.
    Change change;
    Buffer parsed_locks; // Of the request being judged.
    Arena scratch;       // For its verdict.
    IdList found;
    // Told of each row that loses a slot.
    void (*loosened)(void *context, RowId id);
    void *loosened_context;
};

static inline Row *row_at(const Table *table, RowId id) {
    return records_row_at(table->records, id);
}

static inline Entry *entry_at(const Table *table, Kind kind, uint32_t id) {
    return records_entry_at(table->records, kind, id);
}

static inline uint32_t *entry_uses(const Table *table, Kind kind, uint32_t id) {
    return dictionary_uses(&table->dictionaries[kind], id);
}

static inline uint32_t entry_find(Table *table, Kind kind, Bytes text) {
    return dictionary_find(&table->dictionaries[kind], text);
}

static inline TrieRef *rows_named(const Table *table, uint32_t name) {
    return &entry_at(table, KIND_NAME, name)->value;
}

static inline Holding *holding_at(const Table *table, Kind slot, uint32_t owner) {
    return POOL_AT(&table->holdings[slot], Holding, owner);
}
