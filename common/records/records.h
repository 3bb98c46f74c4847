// The records of the lock table: rows, owners, labels, marks, the token counter, the clock and the
// overflows. They are addressed by id, checksummed, and changed only by deltas that set or delete a
// whole record. A replica keeps nothing else; a server builds its indexes over them.
//
// Because a delta is absolute, a snapshot may be taken while the records change: its chunks and the
// deltas, applied in the order they were made, give the same records.
#pragma once

#include "common/base/arena.h"
#include "proto/locks.pb-c.h"

typedef struct Records Records;
typedef uint32_t RowId; // Never 0.

Records *records_new(void);
void records_free(Records *records); // NULL is fine.

// A delta starts with a varint tag. Tags below this one are the table's.
enum {
    RECORDS_DELTA_TAG_END = 16
};

// Applies the delta whose tag was just read. Returns false if it is malformed.
bool records_apply(Records *records, uint64_t tag, Reader *delta);

// Appends deltas for at most about `bytes` of records, perhaps none.
// Start with *cursor at 0; returns true at the end.
bool records_snapshot_step(const Records *records, uint64_t *cursor, size_t bytes, Buffer *out);

uint64_t records_checksum(const Records *records); // Kept incrementally.
uint64_t records_row_count(const Records *records);
uint64_t records_last_token(const Records *records);
// For a new table, before it is indexed: later tokens are above `token`.
void records_raise_token(Records *records, uint64_t token);

// By how much the totals of the records, read one by one, exceed those kept incrementally.
typedef struct {
    uint64_t checksum, row_count;
} Drift;

// The records may change between the steps. *drift is valid once a step returns true.
void records_recount_begin(Records *records);
bool records_recount_step(Records *records, Drift *drift);
void records_recount_end(Records *records);

// From now on, appends to `out` the deltas that keep a table of only the durable slots in sync with
// this one, whether it changes by records_apply or by a request. NULL stops that. A snapshot of
// that table may begin only while `out` is empty.
void records_mirror_durable(Records *records, Buffer *out);
// As records_snapshot_step, for that table.
bool records_snapshot_durable_step(const Records *records, uint64_t *cursor, size_t bytes,
                                   Buffer *out);

// A row with its owners and labels resolved. The bytes are valid until the table next changes.
typedef struct {
    RowId id;
    Bytes name, argument;
    Enq__Mode mode;
    Bytes owner, update_owner;
    uint32_t owner_count, update_count;
    uint32_t owner_session, update_session; // 0 if empty, detached or handed over.
    bool backup;
    uint32_t time_left_ms; // 0 unless the dialog owner has a time to live.
    uint64_t token;
    uint64_t granted_at_s;
    Bytes labels; // A packed enq.Labels.
} RowView;

// The field numbers of enq.Labels.
typedef enum {
    LABEL_USER = 1,
    LABEL_CLIENT,
    LABEL_TRANSACTION,
    LABEL_OBJECT,
    LABEL_HOST,
    LABEL_PROCESS,
} LabelField;

// Reads a packed enq.Labels in place. Of two values for a label the later counts.
Bytes label_of(Bytes labels, LabelField field);

// Row ids are below this.
RowId records_row_id_end(const Records *records);
// False if there is no such row.
bool records_row(const Records *records, RowId id, RowView *row);
// A copy of the row for a reply.
Enq__Row *row_message(const RowView *row, Arena *arena);
// The overflows, newest first, each a packed enq.Overflow; empty past the last.
Bytes records_overflow(const Records *records, size_t index);
