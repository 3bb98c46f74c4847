// The records' checksum and deltas. docs/table.md gives the encoding.
#pragma once

#include "common/records/layout.h"

enum {
    DELTA_ROW = 1,
    DELTA_ROW_DELETE,
    DELTA_ENTRY,
    DELTA_ENTRY_DELETE,
    DELTA_TOKEN,
    DELTA_OVERFLOW,
    DELTA_MARK,
    DELTA_LIFETIME,
    DELTA_CLOCK,
};

// A row delta's flags.
enum {
    FLAG_MODE_MASK = 3,
    FLAG_SLOTS_SHIFT = 2,
    FLAG_BACKUP = 1 << 4,
    FLAG_FOUNDER = 1 << 5,
    FLAG_HISTORY = 1 << 6,
    FLAGS_END = 1 << 7,
};

enum {
    SLOT_TOKEN_COUNT = sizeof(SlotTokens) / sizeof(uint64_t),
    // A session's labels and a request's, each with a tag and a length.
    PACKED_LABELS_BYTES_MAX = 2 * LABEL_PROCESS * (LABEL_BYTES_MAX + 3),
    PACKED_OVERFLOW_BYTES_MAX = 16 * KIB,
};

// A slot's tokens, in the order of a delta.
static inline uint64_t *slot_token_at(SlotTokens *tokens, size_t index) {
    if (index >= 2)
        return &tokens->singles[index - 2];
    return index == 0 ? &tokens->run_first : &tokens->run_last;
}

static inline unsigned row_flags(const Row *row, const RowNumbers *numbers) {
    return row->key.mode | row_slots(row) << FLAG_SLOTS_SHIFT | row->backup * FLAG_BACKUP |
           row->founder * FLAG_FOUNDER | (numbers->history != 0) * FLAG_HISTORY;
}

// The checksum is the sum of these.
uint64_t row_hash(const Records *records, RowId id, const Row *row);
uint64_t entry_hash(Kind kind, uint32_t id, const Entry *entry);

// What the totals know of a row. Zero for one that does not exist.
typedef struct {
    uint64_t hash;
    bool exists, backup, durable;
} RowDigest;

static inline RowDigest row_digest(const Records *records, RowId id, const Row *row) {
    return (RowDigest){row_hash(records, id, row), true, row->backup, row->durable};
}

// Brings the totals and the mirror up to date with a row that has changed, or is gone if `row` is
// NULL.
void records_row_changed(Records *records, RowId id, RowDigest before, Row *row);
void records_set_overflow(Records *records, uint64_t number, Bytes packed);
// Empty bytes delete the mark.
void records_set_mark(Records *records, uint32_t id, Bytes packed);
uint64_t records_last_overflow(const Records *records);
void row_view(const Records *records, RowId id, const Row *row, RowView *view);

void write_row(Buffer *out, const Records *records, RowId id, const Row *row);
void write_row_delete(Buffer *out, RowId id);
void write_entry(Buffer *out, Kind kind, uint32_t id, const Entry *entry);
void write_lifetime(Buffer *out, uint32_t id, const Entry *owner, const Lifetime *lifetime);
void write_clock(Buffer *out, uint64_t clock_ms);
void write_entry_delete(Buffer *out, Kind kind, uint32_t id);
void write_token(Buffer *out, uint64_t token);
void write_mark(Buffer *out, uint32_t id, Bytes packed);
void write_overflow(Buffer *out, const Overflow *overflow);

// Calls `write` for each id from the cursor on, until `out` has grown by `bytes` or the step is
// long enough. Returns true at the end.
typedef void RecordWriter(void *context, const Records *records, unsigned section, uint32_t id);
bool write_records(const Records *records, uint64_t *cursor, size_t bytes, const Buffer *out,
                   RecordWriter *write, void *context);
