// The lock table. It does no I/O and reads no clock.
//
// It has two layers. The *records* (rows, owners, labels, the token counter, the overflow history)
// are addressed by id, checksummed, and changed only by deltas that set or delete a whole record.
// A replica keeps nothing else. The *indexes* are derived from the records by table_index_step and
// are what a server needs to judge requests.
//
// Because a delta is absolute, a snapshot may be taken while the table changes: its chunks and the
// deltas, applied in the order they were made, give the same records.
#pragma once

#include "common/base/arena.h"
#include "proto/locks.pb-c.h"

typedef struct Table Table;
typedef uint32_t RowId; // Never 0.

// `hash_key` keys the indexes and must be unpredictable. It has no effect on any result or delta.
Table *table_new(uint64_t hash_key);
void table_free(Table *table);

// ---- Records ----

// A delta starts with a varint tag. Tags below this one are the table's.
enum {
    TABLE_DELTA_TAG_END = 16
};

// Applies the delta whose tag was just read. Returns false if it is malformed. Not for a table
// that is being or has been indexed.
bool table_apply(Table *table, uint64_t tag, Reader *delta);

// Appends deltas for at most about `bytes` of records, perhaps none.
// Start with *cursor at 0; returns true at the end.
bool table_snapshot_step(const Table *table, uint64_t *cursor, size_t bytes, Buffer *out);

uint64_t table_checksum(const Table *table);           // Kept incrementally.
uint64_t table_recompute_checksum(const Table *table); // From every record.
uint64_t table_row_count(const Table *table);
uint64_t table_last_token(const Table *table);
// For a new table, before it is indexed: later tokens are above `token`.
void table_raise_token(Table *table, uint64_t token);

// From now on, appends to `out` the deltas that keep a table of only the handed-over slots level
// with this one, whether it changes by table_apply or by a request. NULL stops that.
void table_mirror_handed_over(Table *table, Buffer *out);
// As table_snapshot_step, for that table of handed-over slots.
bool table_snapshot_handed_over_step(const Table *table, uint64_t *cursor, size_t bytes,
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
RowId table_row_id_end(const Table *table);
// False if there is no such row.
bool table_row(const Table *table, RowId id, RowView *row);
// A copy of the row for a reply.
Enq__Row *row_message(const RowView *row, Arena *arena);
// The overflows, newest first, each a packed enq.Overflow; empty past the last.
Bytes table_overflow(const Table *table, size_t index);

// ---- Serving ----

typedef enum {
    TABLE_INDEX_MORE,
    TABLE_INDEX_DONE,
    TABLE_INDEX_INCONSISTENT, // A row names a record that does not exist, or one is there twice.
} TableIndexStatus;

// Does a few milliseconds of indexing. Everything below needs TABLE_INDEX_DONE, and a change
// needs table_serve as well. Indexing and table_serve leave the records as they are.
TableIndexStatus table_index_step(Table *table);

typedef struct {
    size_t bytes_max;       // enque/table_size. A table that is already larger keeps its rows.
    unsigned quota_percent; // Of bytes_max, for one owner. 0 and 100 mean no quota.
    Buffer *deltas;         // Every change appends its deltas here.
    // A row bound to `session` is about to be taken from it by someone else. Called only for a
    // change that does happen. It may append its own deltas, and must not call the table.
    void (*taken_away)(void *context, uint32_t session, int notice_cause, const RowView *row);
    void *context;
} TableService;

void table_serve(Table *table, const TableService *service);

typedef struct {
    uint32_t session;  // Its number, from 1 to SESSIONS_MAX.
    uint64_t identity; // From the certificate; 0 without TLS. An owner remembers its creator's.
    bool is_operator;  // May unlock, release and hand over any identity's owners.
    Bytes labels; // One or two valid, packed enq.Labels, end to end. The request's own are ignored.
    uint64_t now_s; // Unix time.
} Caller;

// The pointers are valid until the next call that judges a request.
typedef struct {
    Enq__Result result;
    const char *message; // The cause of INVALID, NOT_PERMITTED, OWNER_IN_USE or a limit.
    uint64_t token;
    uint64_t count;
    uint32_t lock_index;
    const RowView *holder; // Or NULL.
    uint32_t *not_held;
    size_t not_held_count;
    Bytes *cycle;
    size_t cycle_count;
} Verdict;

// Each validates its request. A server calls them through waiters.h, which wakes the queue.
Verdict table_lock(Table *table, const Caller *caller, const Enq__LockRequest *request);
Verdict table_release(Table *table, const Caller *caller, const Enq__Release *request);
Verdict table_hand_over(Table *table, const Caller *caller, const Enq__HandOver *request);
void table_release_session(Table *table, uint32_t session);
void table_delete_row(Table *table, RowId id);

// The request that unlocks whatever is left of a grant with this token; it borrows from `granted`.
// NULL if the grant promoted or unlocked something, and so cannot be undone.
const Enq__LockRequest *table_reversal(Table *table, const Enq__LockRequest *granted,
                                       uint64_t token, Arena *arena);

// OK, NOT_HELD or INVALID. docs/locks.md has the exact rule.
Verdict table_check_token(Table *table, const Enq__TokenCheck *request);

// Visits the rows that overlap a valid name and argument, until `visit` returns false. They
// come oldest first, unless there are more than 16,384. `visit` may read and search the table.
void table_each_overlapping(Table *table, Bytes name, Bytes argument,
                            bool (*visit)(void *context, const RowView *row), void *context);

typedef struct {
    uint64_t now, peak, max;
} Gauge;

typedef struct {
    Gauge locks, arguments, owners, bytes;
} TableUsage;

TableUsage table_usage(const Table *table);

// Sets the owners, users and names of `top` to the `count` that hold the most rows, largest first.
// It takes a few milliseconds at most, whatever the number of rows.
void table_top(Table *table, size_t count, Enq__Overflow *top, Arena *arena);
