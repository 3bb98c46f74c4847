// The queue's data, for the files of this folder. docs/table.md explains it.
#pragma once

#include "enqserver/queue/heap.h"
#include "enqserver/queue/ring.h"
#include "enqserver/queue/waiters.h"
#include "enqserver/table/request.h"

#include <sys/queue.h>

// One lock of a waiter.
typedef struct QueuedLock {
    TAILQ_ENTRY(QueuedLock) in_list;
    Waiter *waiter;
    uint32_t list;
    unsigned slots;
} QueuedLock;

// The queued locks with one name, argument and mode, in arrival order.
typedef struct {
    Key key;
    TAILQ_HEAD(QueuedLocks, QueuedLock) locks;
    uint64_t search_round;
    const QueuedLock *unreached; // In that round, every one after this has been reached.
} WaitList;

// An owner that waiters present. Its dictionary counts them.
typedef struct {
    LIST_HEAD(, Waiter) waiters;
    uint64_t search_round;
} Party;

// Where a request stands in relation to the waiters.
typedef struct {
    uint32_t party[SLOT_COUNT]; // 0 for an owner that no waiter presents.
    uint64_t arrival;
    const uint64_t *overtaken; // The arrivals of the waiters that it may pass, in order.
    size_t overtaken_count;
} Standing;

// A waiter watches one thing that is in its way, a row or an earlier waiter, and is looked at
// again only when that gives way.
struct Waiter {
    Waiters *waiters;
    Standing standing;
    Ticket ticket;
    Caller caller;
    Enq__LockRequest request;
    size_t bytes;

    LIST_ENTRY(Waiter) in_all, in_party[SLOT_COUNT];
    Ring in_watchers, watchers;
    HeapNode due, ready;
    Search search;

    // Once its wait has ended. Nobody yields to it then, though it may still be in its lists.
    Verdict ending;
    bool is_unheard; // It is not called back.

    uint64_t search_round;
    Waiter *waits_for;     // In that round. NULL: the owner that the search started from.
    Bytes waits_for_owner; // The id by which it knows that one.

    size_t lock_count;
    QueuedLock locks[];
};

struct Waiters {
    Table *table;
    WaiterFinished *finished;
    void *context;

    LIST_HEAD(, Waiter) all;
    size_t count, bytes; // Those that nobody will hear of are not in the count.
    uint64_t last_arrival, arrivals;
    Heap due;   // By deadline.
    Heap ready; // Those to look at again, by arrival.
    Ring woken; // On their way to `ready`.
    Pool row_watchers;
    bool is_quarantined;
    Ring quarantine_watchers;
    Ring sweep_watchers;
    uint64_t progress_seen;    // The table's, when those were last woken.
    uint64_t steady_us, now_s; // Of the latest settling.
    bool is_behind;            // That did not get through.

    Slabs slabs;
    Blobs blobs;
    TextSet names; // The first word of an entry's index is the root of the trie of its lists.
    Pool lists;
    size_t list_count;
    Trie trie;
    TextSet owners[SLOT_COUNT];
    Pool parties[SLOT_COUNT];
    TextSet companions; // The owners in the `party` of a waiter's request.

    Budget budget; // For the searches of the queue.
    uint64_t round;
    Buffer reached; // The waiters of the latest search.
    Buffer overtaken;
    IdList found_lists, found_rows;
};

// Each search of the queue is allowed this. At a request's first try that is little, and running
// out of it puts the request off.
static inline void allow_queue_search(Waiters *waiters, const ParsedRequest *parsed) {
    budget_allow(&waiters->budget,
                 parsed->caller->search
                     ? QUEUE_SEARCH_NS_MAX
                     : request_allowance_ns(waiters->table, NULL, parsed->lock_count));
}

static inline TrieRef *lists_named(const Waiters *waiters, uint32_t name) {
    return &text_set_at(&waiters->names, name)->index[0];
}

static inline WaitList *list_at(const Waiters *waiters, uint32_t id) {
    return POOL_AT(&waiters->lists, WaitList, id);
}

static inline Party *party_at(const Waiters *waiters, Kind slot, uint32_t id) {
    return POOL_AT(&waiters->parties[slot], Party, id);
}

static inline Bytes party_id(const Waiters *waiters, Kind slot, uint32_t id) {
    return entry_text(text_set_at(&waiters->owners[slot], id));
}

static inline Bytes list_name(const Waiters *waiters, const WaitList *list) {
    return entry_text(text_set_at(&waiters->names, list->key.name));
}

static inline const QueuedLock *queued_before(const QueuedLock *queued) {
    return TAILQ_PREV(queued, QueuedLocks, in_list);
}

static inline uint64_t queued_arrival(const QueuedLock *queued) {
    return queued->waiter->standing.arrival;
}

// The first of the waiters that present this owner, or NULL.
static inline Waiter *first_of_owner(Waiters *waiters, Kind slot, Bytes id) {
    uint32_t party = id.len > 0 ? text_set_find(&waiters->owners[slot], id) : 0;
    return party ? LIST_FIRST(&party_at(waiters, slot, party)->waiters) : NULL;
}

static inline void list_waiter(Buffer *list, Waiter *waiter) {
    buffer_append(list, (void *)&waiter, sizeof waiter);
}

// ---- queue.c: membership ----

// The arrival of a request that began to wait `waited_us` ago.
uint64_t queue_arrival(const Waiters *waiters, uint64_t now_us, uint64_t waited_us);
// A copy of the request, at its arrival's place in its lists. NULL if the queue is full.
Waiter *queue_add(Waiters *waiters, const ParsedRequest *parsed, const Enq__LockRequest *request,
                  const Standing *standing, uint64_t deadline_us);
void queue_watch_row(Waiters *waiters, Waiter *waiter, RowId id);
void queue_watch_waiter(Waiter *waiter, Waiter *ahead);
// Takes the waiter out of everyone's way.
void queue_leave(Waiters *waiters, Waiter *waiter);
// Ends its wait. It leaves at the next settling, and is called back with a copy of the verdict.
void queue_end(Waiters *waiters, Waiter *waiter, const Verdict *verdict);
// Ends the waits that present an owner which the caller has released or handed over.
void queue_cancel_owner(Waiters *waiters, const Caller *caller, Kind slot, Bytes id);
// For one that has left.
void queue_discard(Waiters *waiters, Waiter *waiter);

// ---- wait_lists.c: who is ahead of whom ----

// Replaces `found_lists` with the lists in these modes that overlap the name and argument, as far
// as the budget goes.
void find_lists(Waiters *waiters, Bytes name, Text argument, unsigned modes);
// The modes of the queued locks that collide with a lock, and those that a foreign row refuses.
unsigned modes_contending(unsigned lock_mode);
unsigned modes_refused_by(unsigned row_mode);
int compare_arrivals(const void *a, const void *b);
// The latest queued lock that arrived before `arrival`, or NULL.
const QueuedLock *latest_before(Waiters *waiters, const WaitList *list, uint64_t arrival);
// Whether a request must let an earlier queued lock go first, given that their locks contend.
bool must_yield(const Standing *standing, unsigned slots, const QueuedLock *earlier);

typedef struct {
    Waiter *waiter; // NULL if there is none.
    uint32_t lock_index;
    bool gave_up; // The search took more than a request may.
} Ahead;

// A waiter to which the request must yield: the latest one, for the first lock that has any.
// `locks` are the request's own if it is queued. With `skip_blocked`, it passes over lists
// that plainly wait for a row of the request's owners.
Ahead find_ahead(Waiters *waiters, const ParsedRequest *parsed, const Standing *standing,
                 const QueuedLock *locks, bool skip_blocked);

// ---- deadlock.c: who waits for whom, through others too ----

// Lets a newcomer pass the waiters that its owners block. The list lasts until the next call.
// Returns false if the budget ran out, and there may be more.
bool find_overtaken(Waiters *waiters, const ParsedRequest *parsed, Standing *standing);
// If the new waiter closes a cycle, turns *verdict into a deadlock and returns true. It does that
// too, with a verdict that puts the request off, if a first try runs out of its budget.
bool find_deadlock(Waiters *waiters, const ParsedRequest *parsed, Waiter *waiter, Verdict *verdict);
// Whether a waiter that has gone back to its old place may be in a cycle there, with those that
// have queued since.
bool may_block_its_holders(Waiters *waiters, const ParsedRequest *parsed, Waiter *waiter);
// Ends a waiter of each cycle that this grant has closed.
void break_cycles_after_grant(Waiters *waiters, const ParsedRequest *parsed);
