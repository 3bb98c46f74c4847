// The queue of waiting requests, in front of the table. Waiters are not replicated.
// Every change that a server makes to its table goes through here.
#pragma once

#include "enqserver/table/table.h"

typedef struct Waiters Waiters;
typedef struct Waiter Waiter;

// Names a request to whoever submitted it.
typedef struct {
    uint32_t session;
    uint32_t reply_slot;
    uint64_t id;
    struct Client *client; // Tells apart those without a session.
} Ticket;

static inline bool ticket_has_same_sender(Ticket one, Ticket other) {
    return one.session == other.session && (one.session != 0 || one.client == other.client);
}

// A waiter was granted, ran out of time, closed a cycle or lost its owner, and is gone. The
// callback may append deltas of its own, and must not call the queue or change the table.
typedef void WaiterFinished(void *context, Ticket ticket, const Verdict *verdict);

Waiters *waiters_new(Table *table, uint64_t hash_key, WaiterFinished *finished, void *context);
// Before the table is freed. Calls nobody back.
void waiters_free(Waiters *waiters);

// Either judges the request or puts it off, sets *verdict and returns NULL, or queues a copy of it
// until `deadline_us`. Only a request with wait_ms above 0 is queued.
Waiter *waiters_lock(Waiters *waiters, const Caller *caller, const Enq__LockRequest *request,
                     Ticket ticket, uint64_t deadline_us, Verdict *verdict);
Verdict waiters_release(Waiters *waiters, const Caller *caller, const Enq__Release *request);
Verdict waiters_hand_over(Waiters *waiters, const Caller *caller, const Enq__HandOver *request);
// During a quarantine no new lock is granted, and a request that may wait does.
void waiters_set_quarantined(Waiters *waiters, bool is_quarantined);
// Cancel the session's waiters first.
void waiters_release_session(Waiters *waiters, uint32_t session);
void waiters_delete_row(Waiters *waiters, RowId id);
// Removes a waiter without calling back.
void waiters_cancel(Waiters *waiters, Waiter *waiter);

// Finishes the waiters that the calls above have decided, and those whose time is up, for a slice.
// Only these two and table_work call back. Call the brief one after each request; it does nothing
// while the other is behind.
void waiters_settle(Waiters *waiters, uint64_t steady_us, uint64_t now_s);
void waiters_settle_briefly(Waiters *waiters, uint64_t steady_us, uint64_t now_s);
// When waiters_settle next has something to do, or NEVER.
uint64_t waiters_next_deadline_us(const Waiters *waiters);

size_t waiters_count(const Waiters *waiters);

// What all the work of the queue and its table has cost so far, by their own reckoning.
uint64_t waiters_spent_ns(const Waiters *waiters);

typedef struct {
    Ticket ticket;
    const Enq__LockRequest *request;
    Bytes labels;
    uint64_t since_s;
} WaiterView;

typedef bool WaiterVisit(void *context, const WaiterView *waiter);

// These visit in arrival order, until `visit` returns false. Of very many, they visit only some.
void waiters_each(Waiters *waiters, WaiterVisit *visit, void *context);
void waiters_each_overlapping(Waiters *waiters, Bytes name, Bytes argument, WaiterVisit *visit,
                              void *context);
// The waiters that present `owner` as either of their ids.
void waiters_each_of_owner(Waiters *waiters, Bytes owner, WaiterVisit *visit, void *context);
