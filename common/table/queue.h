// The queue's data, for the files of this folder. docs/table.md explains it.
#pragma once

#include "common/table/demand.h"
#include "common/table/heap.h"
#include "common/table/waiters.h"

#include <sys/queue.h>

// One lock of a waiter.
typedef struct Want {
    TAILQ_ENTRY(Want) in_line;
    Waiter *waiter;
    uint32_t line;
    unsigned slots;
} Want;

// The wants with one name, argument and mode, in arrival order.
typedef struct {
    Key key;
    TAILQ_HEAD(WantList, Want) wants;
    uint64_t traced_round;
    const Want *untraced; // In that round, every want after this one has been reached.
} Line;

// An owner that waiters present. Its dictionary counts them.
typedef struct {
    LIST_HEAD(, Waiter) waiters;
    uint64_t traced_round;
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

    uint64_t traced_round;
    Waiter *waits_for;     // In that round. NULL: the owner that the trace started from.
    Bytes waits_for_owner; // The id by which it knows that one.

    size_t want_count;
    Want wants[];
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
    Dictionary names; // Entry.value is the root of the trie of its lines.
    Pool lines;
    size_t line_count;
    Trie trie;
    Dictionary owners[SLOT_COUNT];
    Pool parties[SLOT_COUNT];

    uint64_t steps; // Taken along lines and by traces, ever.
    uint64_t round;
    Buffer reached; // The waiters of the latest trace.
    Buffer overtaken;
    IdList found_lines, found_rows;
};

enum {
    ITEMS_SCANNED_PER_STEP = 16
};

// All the work so far, in steps. The queue bounds what it does by this, since it has no clock.
static inline uint64_t work_done(const Waiters *waiters) {
    return waiters->steps +
           (waiters->trie.work + waiters->table->trie.work) / ITEMS_SCANNED_PER_STEP;
}

static inline Line *line_at(const Waiters *waiters, uint32_t id) {
    return POOL_AT(&waiters->lines, Line, id);
}

static inline Party *party_at(const Waiters *waiters, Kind slot, uint32_t id) {
    return POOL_AT(&waiters->parties[slot], Party, id);
}

static inline Bytes party_id(const Waiters *waiters, Kind slot, uint32_t id) {
    return entry_text(dictionary_at(&waiters->owners[slot], id));
}

static inline Bytes line_name(const Waiters *waiters, const Line *line) {
    return entry_text(dictionary_at(&waiters->names, line->key.name));
}

static inline const Want *want_before(const Want *want) {
    return TAILQ_PREV(want, WantList, in_line);
}

static inline uint64_t want_arrival(const Want *want) {
    return want->waiter->standing.arrival;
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

// A copy of the request at the end of its lines. NULL if the queue is full.
Waiter *queue_add(Waiters *waiters, const Demand *demand, const Enq__LockRequest *request,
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

// ---- lines.c: who is ahead of whom ----

// Replaces `found_lines` with the lines in these modes that overlap the name and argument.
void find_lines(Waiters *waiters, Bytes name, Text argument, unsigned modes);
// The modes of the wants that collide with a want, and those that a foreign row refuses.
unsigned modes_contending(unsigned want_mode);
unsigned modes_refused_by(unsigned row_mode);
int compare_arrivals(const void *a, const void *b);
// Whether a request must let an earlier want go first, given that their locks contend.
bool must_yield(const Standing *standing, unsigned slots, const Want *earlier);

typedef struct {
    Waiter *waiter; // NULL if there is none.
    uint32_t lock_index;
    bool gave_up; // The search took more than a request may.
} Ahead;

// A waiter to which the request must yield: the latest one, for the first lock that has any.
// `wants` are the request's own if it is queued. With `skip_blocked`, it passes over lines that
// plainly wait for a row of the request's owners.
Ahead find_ahead(Waiters *waiters, const Demand *demand, const Standing *standing,
                 const Want *wants, bool skip_blocked);

// ---- trace.c: who waits for whom, through others too ----

// Lets a newcomer pass the waiters that its owners block. The list lasts until the next call.
void trace_overtaken(Waiters *waiters, const Demand *demand, Standing *standing);
// If the new waiter closes a cycle, turns *verdict into a deadlock and returns true.
bool trace_deadlock(Waiters *waiters, const Demand *demand, Waiter *waiter, Verdict *verdict);
// Ends a waiter of each cycle that this grant has closed.
void break_cycles_after_grant(Waiters *waiters, const Demand *demand);
