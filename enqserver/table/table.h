// The lock table of a server: indexes over the records, and the rules that change them. It does no
// I/O and reads no clock.
#pragma once

#include "common/records/records.h"

typedef struct Table Table;

// The records must outlive the table, and take no more deltas from elsewhere. `hash_key` keys the
// indexes and must be unpredictable. It has no effect on any result or delta.
Table *table_new(Records *records, uint64_t hash_key);
void table_free(Table *table); // NULL is fine.
Records *table_records(const Table *table);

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

// Looks for a foreign row in the way of a valid request, and takes the rows that it looks at from
// *rows_left. Returns the row's id and sets *lock_index, or returns 0.
RowId table_find_blocker(Table *table, const Enq__LockRequest *request, size_t *rows_left,
                         size_t *lock_index);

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
