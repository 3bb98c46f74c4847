// The records as they lie in memory, for this folder and for the server's table.
// docs/table.md explains them.
#pragma once

#include "common/base/memory.h"
#include "common/records/entries.h"
#include "common/records/key.h"
#include "common/records/records.h"

// The kinds of entry. An owner's kind is also the number of its slot in a row.
typedef enum {
    KIND_DIALOG,
    KIND_UPDATE,
    KIND_NAME,
    KIND_LABELS,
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

typedef struct Row {
    // Its order is the token that made the row, then the lock's index in that request.
    Key key;
    uint32_t labels : 27;
    uint32_t backup : 1;
    uint32_t founder : 1;  // It was first with its name or labels, so they count against its quota.
    uint32_t extended : 1; // It has RowNumbers of its own.
    uint32_t touched : 1;  // By the change in progress. Not replicated.
    uint32_t durable : 1;  // It had a detached owner at its last change. Each copy works that out.
    union {
        uint32_t granted_at_s;
        uint32_t numbers; // With `extended`: an id in Records.numbers.
    };
    uint32_t owner[SLOT_COUNT];
    uint32_t place[SLOT_COUNT]; // Left to the server's indexes. Not replicated.
} Row;

// A row that was granted once implies these. Only the others store them.
typedef struct {
    uint64_t token; // The latest.
    uint32_t count[SLOT_COUNT];
    uint32_t granted_at_s;
    uint32_t history; // An id in Records.histories, or 0.
} RowNumbers;

_Static_assert(sizeof(Row) == 64, "a row is one cache line, and most of a lock's cost");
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

// A Kind and an id in one number, which is never 0.
typedef uint32_t EntryRef;

// A walk through all the records is at a section and an id in it.
enum {
    SECTION_COUNTERS = 0,
    SECTION_ENTRIES, // One for each kind.
    SECTION_ROWS = SECTION_ENTRIES + KIND_COUNT,
    SECTION_MARKS,
    SECTION_END,
};

// The totals of the records before the cursor, kept up to date while it moves on.
typedef struct {
    uint64_t cursor; // 0 unless a recount is running.
    uint64_t checksum, row_count;
} Recount;

// Keeps indexes right while deltas are applied. It is told before each change.
typedef struct RecordsWatcher RecordsWatcher;
struct RecordsWatcher {
    void (*row_changes)(RecordsWatcher *watcher, RowId id);
    // For an indexed owner that has a session. No other change to an indexed entry is valid.
    void (*owner_detaches)(RecordsWatcher *watcher, Kind slot, uint32_t owner);
};

typedef struct {
    Buffer *out; // Or NULL.
    uint32_t last_entries[KIND_COUNT];
} Mirror;

struct Records {
    Pool rows;
    Pool numbers, histories;
    Entries entries[KIND_COUNT];
    Entries marks;                      // Each a packed Mark.
    Overflow overflows[OVERFLOWS_KEPT]; // By number, in a ring.
    uint64_t last_token;
    uint64_t clock_ms; // As last recorded; see lifetime.h.
    uint64_t now_ms;   // The same, or later on the server that serves. Not replicated.
    uint64_t checksum;
    uint64_t row_count, durable_count;
    Recount recount;
    Blobs blobs;
    Mirror mirror;
    Slabs slabs;
    size_t extension_bytes;  // Of the numbers and histories.
    RecordsWatcher *watcher; // Or NULL.
};

static inline Row *records_row_at(const Records *records, RowId id) {
    return POOL_AT(&records->rows, Row, id);
}

// NULL if there is no such row.
static inline Row *records_row_get(const Records *records, RowId id) {
    return pool_has(&records->rows, id) && records_row_at(records, id)->key.name
               ? records_row_at(records, id)
               : NULL;
}

static inline Entry *records_entry_at(const Records *records, Kind kind, uint32_t id) {
    return entries_at(&records->entries[kind], id);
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

// Read them before a slot is filled or emptied, and store them afterwards.
static inline RowNumbers row_numbers(const Records *records, const Row *row) {
    if (row->extended)
        return *POOL_AT(&records->numbers, RowNumbers, row->numbers);
    return (RowNumbers){row_first_token(row),
                        {row->owner[KIND_DIALOG] != 0, row->owner[KIND_UPDATE] != 0},
                        row->granted_at_s,
                        0};
}

void row_store_numbers(Records *records, Row *row, RowNumbers numbers);
// Frees the row and its id.
void row_remove(Records *records, RowId id, Row *row);

static inline uint64_t row_token(const Records *records, const Row *row) {
    return row_numbers(records, row).token;
}

static inline uint64_t cursor_of(unsigned section, uint32_t id) {
    return (uint64_t)section << 32 | id;
}

// For a section other than the counters and the rows.
static inline const Entries *records_entries(const Records *records, unsigned section) {
    return section == SECTION_MARKS ? &records->marks
                                    : &records->entries[section - SECTION_ENTRIES];
}

static inline const Pool *records_pool(const Records *records, unsigned section) {
    return section == SECTION_ROWS ? &records->rows : &records_entries(records, section)->pool;
}

// Call when the hash of a record changes.
static inline void records_add_to_checksum(Records *records, unsigned section, uint32_t id,
                                           uint64_t change) {
    records->checksum += change;
    if (cursor_of(section, id) < records->recount.cursor)
        records->recount.checksum += change;
}
