// The queue's data, for the files of this folder. docs/table.md explains it.
#pragma once

#include "enqserver/queue/heap.h"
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
    const QueuedLock
        *unreached; // In that round, every queued lock after this one has been reached.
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

typedef LIST_HEAD(, Waiter) Watchers;

// A waiter watches one thing that is in its way, a row or an earlier waiter, and is looked at
// again only when that gives way.
struct Waiter {
    Standing standing;
    Ticket ticket;
    Caller caller;
    Enq__LockRequest request;
    size_t bytes;

    LIST_ENTRY(Waiter) in_all, in_party[SLOT_COUNT], in_watchers;
    bool watching;
    Watchers watchers;
    HeapNode due, ready;

    // Once it has left the queue with this verdict, and waits only to be called back.
    Verdict ending;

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
    size_t count, bytes;
    uint64_t last_arrival;
    Heap due;   // By deadline.
    Heap ready; // Those to look at again, by arrival.
    Pool row_watchers;

    Blobs blobs;
    Entries name_entries, owner_entries[SLOT_COUNT];
    Dictionary names; // Entry.value is the root of the trie of its lists.
    Pool lists;
    size_t list_count;
    Trie trie;
    Dictionary owners[SLOT_COUNT];
    Pool parties[SLOT_COUNT];

    uint64_t steps; // Taken along lists and by searches, ever.
    uint64_t round;
    Buffer reached; // The waiters of the latest search.
    Buffer overtaken;
    IdList found_lists, found_rows;
};

enum {
    ITEMS_SCANNED_PER_STEP = 16
};

// All the work so far, in steps. The queue bounds what it does by this, since it has no clock.
static inline uint64_t work_done(const Waiters *waiters) {
    return waiters->steps +
           (waiters->trie.work + waiters->table->trie.work) / ITEMS_SCANNED_PER_STEP;
}

static inline WaitList *list_at(const Waiters *waiters, uint32_t id) {
    return POOL_AT(&waiters->lists, WaitList, id);
}

static inline Party *party_at(const Waiters *waiters, Kind slot, uint32_t id) {
    return POOL_AT(&waiters->parties[slot], Party, id);
}

static inline Bytes party_id(const Waiters *waiters, Kind slot, uint32_t id) {
    return entry_text(dictionary_at(&waiters->owners[slot], id));
}

static inline Bytes list_name(const Waiters *waiters, const WaitList *list) {
    return entry_text(dictionary_at(&waiters->names, list->key.name));
}

static inline const QueuedLock *queued_before(const QueuedLock *queued) {
    return TAILQ_PREV(queued, QueuedLocks, in_list);
}

static inline uint64_t queued_arrival(const QueuedLock *queued) {
    return queued->waiter->standing.arrival;
}

// The first of the waiters that present this owner, or NULL.
static inline Waiter *first_of_owner(Waiters *waiters, Kind slot, Bytes id) {
    uint32_t party = dictionary_find(&waiters->owners[slot], id);
    return party ? LIST_FIRST(&party_at(waiters, slot, party)->waiters) : NULL;
}

static inline void list_waiter(Buffer *list, Waiter *waiter) {
    buffer_append(list, (void *)&waiter, sizeof waiter);
}

// ---- queue.c: membership ----

// A copy of the request at the end of its lists. NULL if the queue is full.
Waiter *queue_add(Waiters *waiters, const ParsedRequest *parsed, const Enq__LockRequest *request,
                  const Standing *standing, uint64_t deadline_us);
void queue_watch_row(Waiters *waiters, Waiter *waiter, RowId id);
void queue_watch_waiter(Waiter *waiter, Waiter *ahead);
void queue_stop_watching(Waiter *waiter);
// Takes the waiter out of everyone's way.
void queue_leave(Waiters *waiters, Waiter *waiter);
// Makes it leave, to be called back with a copy of the verdict.
void queue_end(Waiters *waiters, Waiter *waiter, const Verdict *verdict);
// For one that has left.
void queue_discard(Waiters *waiters, Waiter *waiter);

// ---- wait_lists.c: who is ahead of whom ----

// Replaces `found_lists` with the lists in these modes that overlap the name and argument.
void find_lists(Waiters *waiters, Bytes name, Text argument, unsigned modes);
// The modes of the queued locks that collide with a queued, and those that a foreign row refuses.
unsigned modes_contending(unsigned lock_mode);
unsigned modes_refused_by(unsigned row_mode);
int compare_arrivals(const void *a, const void *b);
// Whether a request must let an earlier queued lock go first, given that their locks contend.
bool must_yield(const Standing *standing, unsigned slots, const QueuedLock *earlier);

typedef struct {
    Waiter *waiter; // NULL if there is none.
    uint32_t lock_index;
    bool gave_up; // The search took more than a request may.
} Ahead;

// A waiter to which the request must yield: the latest one, for the first lock that has any.
// `queued locks` are the request's own if it is queued. With `skip_blocked`, it passes over lists
// that plainly wait for a row of the request's owners.
Ahead find_ahead(Waiters *waiters, const ParsedRequest *parsed, const Standing *standing,
                 const QueuedLock *locks, bool skip_blocked);

// ---- deadlock.c: who waits for whom, through others too ----

// Lets a newcomer pass the waiters that its owners block. The list lasts until the next call.
void find_overtaken(Waiters *waiters, const ParsedRequest *parsed, Standing *standing);
// If the new waiter closes a cycle, turns *verdict into a deadlock and returns true.
bool find_deadlock(Waiters *waiters, const ParsedRequest *parsed, Waiter *waiter, Verdict *verdict);
// Ends a waiter of each cycle that this grant has closed.
void break_cycles_after_grant(Waiters *waiters, const ParsedRequest *parsed);
