// The lock table of a server: indexes over the records, and the rules that change them. It does no
// I/O and reads no clock.
//
// No call takes much longer than a *slice*, whatever the size of the table. A request that needs
// more is *put off*: nothing has changed, and the caller asks again, now with a Search of its own.
// If it is put off once more, the caller waits until that Search resumes it or, if the Search is
// not running, until table_progress has changed. Meanwhile it calls table_work.
#pragma once

#include "enqserver/table/search.h"

// The records must outlive the table, and are of no use without it. `hash_key` keys the
// indexes and must be unpredictable. It has no effect on any result or delta.
Table *table_new(Records *records, uint64_t hash_key);
void table_free(Table *table); // NULL is fine.

typedef enum {
    TABLE_INDEX_MORE,
    TABLE_INDEX_DONE,
    TABLE_INDEX_INCONSISTENT, // A row names a record that does not exist, or one is there twice.
} TableIndexStatus;

// Does about a millisecond of indexing. Until table_serve, whole batches of deltas may be applied
// to the records between any two calls, and the next steps index what they changed. Everything
// below needs TABLE_INDEX_DONE, and a change needs table_serve as well. Neither changes the
// records.
TableIndexStatus table_index_step(Table *table);

typedef struct Caller Caller;

typedef struct {
    size_t bytes_max;       // enque/table_size. A table that is already larger keeps its rows.
    unsigned quota_percent; // Of bytes_max, for an owner, a session or an identity. 0 and 100 mean
                            // no quota.
    Buffer *deltas;         // Every change appends its deltas here.
    // A row bound to `session` is about to be taken from it by someone else. Called only for a
    // change that does happen. It may append its own deltas, and must not call the table. `row` is
    // NULL for one of very many, which the session is only to count.
    void (*taken_away)(void *context, uint32_t session, int notice_cause, const RowView *row);
    void *context;
    // An overflow has begun. May be NULL.
    void (*overflowed)(void *context, const Caller *caller, Bytes owner, const char *cause);
    uint32_t slice_ns; // 0 for SLICE_NS. A test sets it low, to meet the work in slices.
    // A detached owner has given up a lock; an empty one stands for any. May be NULL.
    void (*loosened_durable)(void *context, Bytes owner);
    // The last batch that was sealed, and the last that is in the backup file. Without them, every
    // renewal counts as a durable change.
    const uint64_t *last_batch, *backed_up_batch;
} TableService;

void table_serve(Table *table, const TableService *service);
// Changes those two of the service.
void table_resize(Table *table, size_t bytes_max, unsigned quota_percent);

// `served_ms` runs from table_serve, and never faster than real time. A request may be up to
// `margin_ms` younger than the time that it is judged at, so an owner ends that much later.
void table_set_time(Table *table, uint64_t served_ms, uint64_t margin_ms);

// Sweeps, searches, ends owners and keeps the indexes in shape, a slice of each. It resumes
// searches.
void table_work(Table *table);
bool table_has_work(const Table *table);
uint64_t table_progress(const Table *table);
// Counts the changes that the backup file must hold before anyone is told of them.
uint64_t table_durable_changes(const Table *table);
uint32_t table_slice_ns(const Table *table);

struct Caller {
    uint32_t session;  // Its number, from 1 to SESSIONS_MAX, or 0 if it has none.
    uint64_t identity; // From the certificate; 0 without TLS. An owner remembers its creator's.
    bool is_operator;  // May unlock, release and hand over any identity's owners.
    Bytes labels; // One or two valid, packed enq.Labels, end to end. The request's own are ignored.
    uint64_t now_s;       // Unix time.
    Search *search;       // NULL at a request's first try.
    const char *name;     // For the log.
    bool is_by_hand;      // Its verdicts tell of every lock that it gives up, its own too.
    bool spares_sessions; // It is refused if it would take a lock from another session.
};

// A request has unlocked, released or handed over a lock of another session or identity.
typedef struct {
    uint32_t session; // Another one, to which the lock was bound; or 0.
    bool is_of_other_identity;
    RowView row; // As it was. One, of perhaps many.
} Taking;

// The pointers are valid until the next call that judges a request.
typedef struct {
    Enq__Result result;
    bool is_put_off;     // Then nothing else is set.
    bool is_durable;     // It has added to table_durable_changes.
    const char *message; // The cause of INVALID, NOT_PERMITTED, OWNER_IN_USE or a limit.
    uint64_t token;
    uint64_t count;
    uint64_t serial; // These two are of an owner with a time to live.
    uint32_t time_left_ms;
    uint32_t lock_index;
    const RowView *holder; // Or NULL.
    const Taking *taking;  // Likewise.
    uint32_t *not_held;
    size_t not_held_count;
    Bytes *cycle;
    size_t cycle_count;
} Verdict;

// Empty for an owner with a time to live.
static inline Bytes update_owner_of(const Enq__LockRequest *request) {
    return request->update_owner.len > 0 || request->ttl_ms > 0 ? request->update_owner
                                                                : request->owner;
}

static inline bool release_has_conditions(const Enq__Release *request) {
    return request->serial > 0 || request->after_ms > 0;
}

// Starts to load the memory that a request will need, valid or not. Called for several requests
// before the first is judged, it lets their waits for memory overlap.
void table_prefetch(Table *table, const Enq__LockRequest *request);
void table_prefetch_owner(Table *table, Bytes owner);

// Each validates its request. A server calls them through waiters.h, which wakes the queue.
Verdict table_release(Table *table, const Caller *caller, const Enq__Release *request);
Verdict table_hand_over(Table *table, const Caller *caller, const Enq__HandOver *request);
void table_release_session(Table *table, uint32_t session);
void table_delete_row(Table *table, RowId id);
Verdict table_renew(Table *table, const Caller *caller, const Enq__Renew *request);

// A change to many rows takes effect at once, but its rows are swept afterwards. Until then its
// owners are marked, and the number of a session that has ended must not be used again.
bool table_owners_are_marked(Table *table, Bytes owner, Bytes update_owner);
bool table_session_is_ending(Table *table, uint32_t session);
uint32_t table_ending_sessions(const Table *table);
// Takes out of the view what a sweep is yet to take out of the row. False if nothing is left.
bool table_hide_swept(Table *table, RowView *view);
// As records_row, with that taken out.
bool table_row(Table *table, RowId id, RowView *view);

// The request that unlocks whatever is left of a grant with this token; it borrows from `granted`.
// NULL if it cannot be undone: it promoted or unlocked something, it has been handed over, or
// another request of an owner with a time to live may rely on its locks.
const Enq__LockRequest *table_reversal(Table *table, const Enq__LockRequest *granted,
                                       uint64_t token, Arena *arena);

// OK, NOT_HELD or INVALID. docs/locks.md has the exact rule.
Verdict table_check_token(Table *table, Search *search, const Enq__TokenCheck *request);

// Visits up to INSPECT_ROWS_PER_PASS_MAX rows that overlap a valid name and argument, oldest first.
// `visit` may read and search the table. Returns false, and visits none, if it is put off.
bool table_each_overlapping(Table *table, Search *search, Bytes name, Bytes argument,
                            void (*visit)(void *context, const RowView *row), void *context);

// Looks briefly for a foreign row in the way of a valid request. Returns the row's id and sets
// *lock_index, or returns 0.
RowId table_find_blocker(Table *table, const Enq__LockRequest *request, size_t *lock_index);

typedef struct {
    uint64_t now, peak, max;
} Gauge;

typedef struct {
    Gauge locks, arguments, owners, bytes;
} TableUsage;

TableUsage table_usage(const Table *table);

// Sets the owners, users and names of `top` to the `count` that hold the most rows, largest first.
// Returns false if it is put off.
bool table_top(Table *table, Search *search, size_t count, Enq__Overflow *top, Arena *arena);
