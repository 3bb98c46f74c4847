// The table's data, for the files of this folder. docs/table.md explains it.
#pragma once

#include "common/base/memory.h"
#include "common/table/dictionary.h"
#include "common/table/screen.h"
#include "common/table/table.h"
#include "common/table/trie.h"

// The dictionaries that are replicated. An owner's kind is also the number of its slot in a row.
typedef enum {
    KIND_DIALOG,
    KIND_UPDATE,
    KIND_NAME,   // Entry.value is the root of the trie of its rows.
    KIND_LABELS, // Entry.value is its user, in Table.users.
    KIND_COUNT,
} Kind;

enum {
    SLOT_COUNT = 2,
    BOTH_SLOTS = 3, // Sets of slots have a bit for each, as a scope does.
    TOKEN_BITS = 53,
    ORDER_INDEX_BITS = 10,
    SINGLE_TOKENS_KEPT = 6,
};

#define TOKEN_END ((uint64_t)1 << TOKEN_BITS)
#define EACH_SLOT(slot, slots)                                                                     \
    for (Kind slot = KIND_DIALOG; (slot) <= KIND_UPDATE; (slot)++)                                 \
        if ((slots) >> (slot)&1)

typedef struct {
    // Its order is the token that made the row, then the lock's index in that request.
    Key key;
    uint64_t token : TOKEN_BITS; // The latest, or with `has_history` an id in Table.histories.
    uint64_t has_history : 1;
    uint64_t backup : 1;
    uint64_t founder : 1; // It was first with its name or labels, so they count against its quota.
    uint64_t touched : 1; // By the change in progress. Not replicated.
    uint32_t labels;
    uint32_t granted_at_s;
    uint32_t owner[SLOT_COUNT], count[SLOT_COUNT];
    uint32_t place[SLOT_COUNT]; // In the owner's Holding. Not replicated.
} Row;

_Static_assert(sizeof(Row) == 80, "a row's size is most of a lock's cost");
_Static_assert(LOCKS_PER_REQUEST_MAX <= 1 << ORDER_INDEX_BITS, "an order has room for the index");

// The tokens that a slot answers for. Unused ones are 0.
typedef struct {
    uint64_t run_first, run_last; // These and all between: the slot was exclusive throughout.
    uint64_t singles[SINGLE_TOKENS_KEPT];
} SlotTokens;

typedef struct {
    uint64_t latest;
    SlotTokens slots[SLOT_COUNT];
} History;

typedef struct {
    uint64_t number; // Counts from 1.
    Buffer packed;
} Overflow;

// A stretch of refusals for lack of room, which the history shows as one overflow.
typedef struct {
    size_t ends_below_bytes; // 0 if there is none.
} Episode;

// A Kind and an id in one number, which is never 0.
typedef uint32_t EntryRef;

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

struct Table {
    // Records
    Pool rows;
    Pool histories;
    Dictionary dictionaries[KIND_COUNT];
    Overflow overflows[OVERFLOWS_KEPT]; // By number, in a ring.
    uint64_t last_token;
    uint64_t checksum;
    uint64_t row_count, handed_over_count;
    Blobs blobs;
    Buffer *mirror;

    // Indexes
    uint64_t index_cursor;
    TableIndexStatus index_status;
    Trie trie;        // Each name's rows.
    Trie shared_trie; // Each owner's shared rows.
    Screen screen;
    Pool holdings[SLOT_COUNT];
    Pool session_owners; // The first EntryRef of each session.
    Dictionary users;
    IdList leftovers; // Entries that no row named when the table was indexed.
    uint64_t held_rows, argument_count;
    size_t held_bytes; // Of the rows and entries.
    size_t history_count;
    TableUsage peaks;

    // Serving
    TableService service;
    size_t quota_bytes;
    Episode full;
    uint64_t oversized_until_s; // The episode of owners that hold nothing and ask for too much.
    Change change;
    Buffer wishes; // Of the request being judged.
    Arena scratch; // For its verdict.
    IdList found;
    // Told of each row that loses a slot.
    void (*loosened)(void *context, RowId id);
    void *loosened_context;
};

static inline Row *row_at(const Table *table, RowId id) {
    return POOL_AT(&table->rows, Row, id);
}

// NULL if there is no such row.
static inline Row *row_get(const Table *table, RowId id) {
    return pool_has(&table->rows, id) && row_at(table, id)->key.name ? row_at(table, id) : NULL;
}

static inline Entry *entry_at(const Table *table, Kind kind, uint32_t id) {
    return dictionary_at(&table->dictionaries[kind], id);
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

static inline EntryRef entry_ref(Kind kind, uint32_t id) {
    return id * KIND_COUNT + kind;
}

static inline Kind ref_kind(EntryRef ref) {
    return ref % KIND_COUNT;
}

static inline uint32_t ref_id(EntryRef ref) {
    return ref / KIND_COUNT;
}

// The id of the row's entry of that kind; 0 for an empty slot.
static inline uint32_t row_entry(const Row *row, Kind kind) {
    if (kind <= KIND_UPDATE)
        return row->owner[kind];
    return kind == KIND_NAME ? row->key.name : row->labels;
}

// Within a change a row may have no slot. It is then as good as gone.
static inline unsigned row_slots(const Row *row) {
    return (row->owner[KIND_DIALOG] != 0) | (row->owner[KIND_UPDATE] != 0) << KIND_UPDATE;
}

static inline bool slot_is_handed_over(const Row *row, Kind slot) {
    return slot == KIND_UPDATE && row->backup;
}

static inline bool mode_is_shared(unsigned mode) {
    return mode == ENQ__MODE__S || mode == ENQ__MODE__O;
}

static inline uint64_t row_first_token(const Row *row) {
    return row->key.order >> ORDER_INDEX_BITS;
}

static inline uint64_t row_token(const Table *table, const Row *row) {
    return row->has_history ? POOL_AT(&table->histories, History, row->token)->latest : row->token;
}

// A walk through all the records is at a section and an id in it.
static inline uint64_t cursor_of(unsigned section, uint32_t id) {
    return (uint64_t)section << 32 | id;
}
