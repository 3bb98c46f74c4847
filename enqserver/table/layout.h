// The table's data, for this folder and the queue. docs/table.md explains it.
#pragma once

#include "common/records/layout.h"
#include "enqserver/table/dictionary.h"
#include "enqserver/table/scanner.h"
#include "enqserver/table/table.h"
#include "enqserver/table/trie.h"
#include "enqserver/table/wildcard_filter.h"

// A stretch of refusals for lack of room, which the history shows as one overflow.
typedef struct {
    size_t ends_below_bytes; // 0 if there is none.
} Episode;

// What the owners of one session, or of one identity, take of the table.
typedef struct {
    size_t bytes;
    Episode over_quota;
} Account;

typedef struct {
    Account account;
    EntryRef first_owner;
    bool is_ending; // It has a mark.
} SessionOwners;

// The change in progress; see change.h.
typedef struct {
    Buffer edits;
    Buffer histories; // Those of the edited rows, as they were.
    IdList idle_owners;
} Change;

// The indexes by key; see keys.h.
typedef struct {
    HashIndex exact;
    uint64_t hash_key;
    WildcardFilter wildcard_filter;
    IdSet young;
    uint32_t next_victim;   // Among the young.
    uint64_t young_read_ns; // What searches have spent on them since they were last placed.
    uint32_t to_place;      // How many of them are still to be looked at.
    uint64_t placed_at_token, survivors_token; // The last token then, and at the time before.
    RowId backfill_cursor;                     // 0 unless the backfill is running.
    bool backfill_again;
} Keys;

typedef struct Sweep Sweep;

// The marks, as the table works on them; see sweeps.h.
typedef struct {
    TAILQ_HEAD(, Sweep) all, promotions;
    uint32_t count, promotion_count, ending_sessions;
    TextSet owners[SLOT_COUNT]; // Those that marks name.
} Sweeps;

// The owners with a time to live, by when they end; see expiry.h.
typedef struct {
    uint32_t *buckets; // The first owner of each. NULL until there has been one.
    uint32_t count;
    uint64_t last_tick; // Whose bucket has been taken in hand.
    uint64_t began_ms;  // The table's clock when this server began to serve.
    uint64_t due_ms;    // An owner that ends before this is released.
} Expiry;

typedef struct Census Census;

struct Table {
    RecordsWatcher watcher;
    Records *records;
    Budget budget;
    uint32_t slice_ns;
    uint64_t progress;

    // Indexes
    uint64_t index_cursor;
    TableIndexStatus index_status;
    IdSet unindexed; // Rows that deltas have changed since the last step of indexing.
    Dictionary dictionaries[KIND_COUNT];
    Trie trie;
    Keys keys;
    Pool holdings;
    Pool sessions;      // SessionOwners, by number.
    TextSet identities; // Of the owners that have one.
    Pool identity_accounts;
    TextSet users;
    Expiry expiry;
    IdList leftovers; // Entries that no row named when the table was indexed.
    uint64_t held_rows;
    size_t held_bytes; // Of the rows and entries.
    TableUsage peaks;

    // Serving
    TableService service;
    uint64_t durable_changes;
    uint64_t inherited_batch; // The last one of the server before.
    size_t quota_bytes;
    Episode full;
    uint64_t oversized_until_s; // The episode of owners that hold nothing and ask for too much.
    Change change;
    Buffer parsed_locks; // Of the request being judged.
    bool met_swept_row;  // It has asked for a row of its owners that a sweep is yet to change.
    Arena taking_memory;
    Arena scratch; // For its verdict.
    IdList found;
    Scanner scanner;
    Sweeps sweeps;
    Census *census; // NULL until the first.
    // The queue is told of each row that loses a slot, and of each owner whose time is up.
    void (*loosened)(void *queue, RowId id);
    void (*expired)(void *queue, Bytes owner);
    void *queue;
};

static inline Row *row_at(const Table *table, RowId id) {
    return records_row_at(table->records, id);
}

static inline Entry *entry_at(const Table *table, Kind kind, uint32_t id) {
    return records_entry_at(table->records, kind, id);
}

static inline uint32_t entry_find(Table *table, Kind kind, Bytes text) {
    return dictionary_find(&table->dictionaries[kind], text);
}

static inline size_t table_bytes(const Table *table) {
    return table->held_bytes + table->records->extension_bytes;
}

// `owner` holds the ids of a caller's two owners, 0 for one that holds nothing.
static inline bool slots_are_own(const Row *row, unsigned slots, const uint32_t *owner) {
    return (!(slots & 1U << KIND_DIALOG) || row->owner[KIND_DIALOG] == owner[KIND_DIALOG]) &&
           (!(slots & 1U << KIND_UPDATE) ||
            (row->owner[KIND_UPDATE] == owner[KIND_UPDATE] && !row->backup));
}

static inline bool row_is_own(const Row *row, const uint32_t *owner) {
    return slots_are_own(row, row_slots(row), owner);
}

// A request gets little time as it arrives. One that needs more is put off, and gets a slice.
static inline uint64_t request_allowance_ns(const Table *table, const Search *search,
                                            size_t lock_count) {
    uint64_t slice_ns = table->slice_ns;
    return (search ? slice_ns : slice_ns / 8 + 1) + lock_count * slice_ns / 128;
}

static inline void allow_request(Table *table, const Search *search, size_t lock_count) {
    budget_allow(&table->budget, request_allowance_ns(table, search, lock_count));
}
