// Decides whether a request is answered now or waits, and when its wait ends.
#include "common/base/instant.h"
#include "enqserver/queue/queue.h"

#include <stdlib.h>

enum {
    // A waiter needs one row to watch, which need not be the oldest.
    REFUSERS_SOUGHT_WHILE_WAITING = 16,
    WAITER_NS = 500,
};

#define WAITER_OF(node, member) ((Waiter *)((char *)(node)-offsetof(Waiter, member)))

// Grants the request unless it must yield. A waiter ahead ranks as a collision does.
static void decide(Waiters *waiters, const ParsedRequest *parsed, Ahead ahead, Verdict *verdict) {
    if (waiters->is_quarantined && parsed->lock_count > 0 &&
        !request_held_token(waiters->table, parsed)) {
        *verdict = refusal(ENQ__RESULT__QUARANTINED,
                           "a table was lost, and its holders' leases may still run");
        return;
    }
    if (ahead.gave_up) {
        *verdict =
            parsed->caller->search
                ? refusal(
                      ENQ__RESULT__LIMIT_EXCEEDED,
                      "the request's generic locks search too many waiters; send fewer at a time")
                : put_off();
        return;
    }
    allow_request(waiters->table, parsed->caller->search, parsed->lock_count);
    request_judge(waiters->table, parsed, ahead.waiter != NULL, verdict);
    Enq__Result result = verdict->result;
    if (ahead.waiter && !verdict->is_put_off &&
        (result == ENQ__RESULT__OK || result == ENQ__RESULT__COUNT_OVERFLOW ||
         result == ENQ__RESULT__QUOTA_EXCEEDED || result == ENQ__RESULT__TABLE_FULL))
        *verdict = (Verdict){.result = ENQ__RESULT__QUEUED_AHEAD, .lock_index = ahead.lock_index};
}

static bool is_worth_waiting(const Verdict *verdict) {
    return verdict->result == ENQ__RESULT__FOREIGN_LOCK ||
           verdict->result == ENQ__RESULT__QUEUED_AHEAD ||
           verdict->result == ENQ__RESULT__QUARANTINED;
}

// A waiter ahead comes before a row, so that a release wakes only the front of a list.
static void park(Waiters *waiters, Waiter *waiter, Ahead ahead, const Verdict *verdict) {
    if (ahead.waiter)
        queue_watch_waiter(waiter, ahead.waiter);
    else if (verdict->result == ENQ__RESULT__QUARANTINED)
        ring_add(&waiters->quarantine_watchers, &waiter->in_watchers);
    else
        queue_watch_row(waiters, waiter, verdict->holder->id);
}

static Standing newcomer(Waiters *waiters, const ParsedRequest *parsed, uint64_t arrival) {
    Standing standing = {.arrival = arrival};
    EACH_SLOT (slot, BOTH_SLOTS)
        standing.party[slot] = text_set_find(&waiters->owners[slot], parsed->owner[slot]);
    return standing;
}

// Judges a newcomer as if it could pass nobody but those who wait for its very lock, and searches
// further only if that is not enough to answer it.
static Ahead decide_newcomer(Waiters *waiters, const ParsedRequest *parsed, bool may_wait,
                             Standing *standing, Verdict *verdict) {
    Ahead ahead = find_ahead(waiters, parsed, standing, NULL, true);
    if (!ahead.waiter) {
        decide(waiters, parsed, ahead, verdict);
        if (!may_wait || !is_worth_waiting(verdict))
            return ahead;
        Ahead any = find_ahead(waiters, parsed, standing, NULL, false);
        if (!any.waiter && !any.gave_up)
            return ahead;
    }
    if (!find_overtaken(waiters, parsed, standing) && !parsed->caller->search) {
        *verdict = put_off();
        return ahead;
    }
    ahead = find_ahead(waiters, parsed, standing, NULL, false);
    decide(waiters, parsed, ahead, verdict);
    return ahead;
}

static void look_again(void *context);

// Nobody is in the way of a request that asks for nothing, or for nothing new.
static bool passes_the_queue(Waiters *waiters, const ParsedRequest *parsed) {
    return waiters->list_count == 0 || parsed->lock_count == 0 ||
           request_held_token(waiters->table, parsed);
}

static Waiter *arrive(Waiters *waiters, const ParsedRequest *parsed, uint64_t waited_us,
                      uint64_t deadline_us, Verdict *verdict) {
    const Enq__LockRequest *request = parsed->request;
    Standing standing = {
        .arrival = queue_arrival(waiters, deadline_us - request->wait_ms * US_PER_MS, waited_us)};
    Ahead ahead = {0};
    if (passes_the_queue(waiters, parsed)) {
        decide(waiters, parsed, ahead, verdict);
    } else {
        standing = newcomer(waiters, parsed, standing.arrival);
        ahead = decide_newcomer(waiters, parsed, request->wait_ms > 0, &standing, verdict);
        if (verdict->token && (standing.party[KIND_DIALOG] || standing.party[KIND_UPDATE]))
            break_cycles_after_grant(waiters, parsed);
    }
    if (request->wait_ms == 0 || !is_worth_waiting(verdict))
        return NULL;

    Waiter *waiter = queue_add(waiters, parsed, request, &standing, deadline_us);
    if (waiter)
        park(waiters, waiter, ahead, verdict);
    else
        *verdict = refusal(ENQ__RESULT__LIMIT_EXCEEDED, "too many requests are waiting");
    return waiter;
}

static void turn_away(Waiters *waiters, Waiter *waiter) {
    queue_leave(waiters, waiter);
    queue_discard(waiters, waiter);
}

Waiter *waiters_lock(Waiters *waiters, const Caller *caller, const Enq__LockRequest *request,
                     Ticket ticket, uint64_t deadline_us, Verdict *verdict) {
    ParsedRequest parsed;
    if (!request_parse(waiters->table, caller, request, &parsed, verdict))
        return NULL;
    Waiter *waiter = arrive(waiters, &parsed, request->waited_us, deadline_us, verdict);
    if (waiter && waiter->standing.arrival < waiters->last_arrival &&
        may_block_its_holders(waiters, &parsed, waiter)) {
        turn_away(waiters, waiter);
        waiter = arrive(waiters, &parsed, 0, deadline_us, verdict);
    }
    if (!waiter)
        return NULL;
    if (find_deadlock(waiters, &parsed, waiter, verdict)) {
        turn_away(waiters, waiter);
        return NULL;
    }
    waiter->ticket = ticket;
    waiter->search = (Search){look_again, .context = waiter};
    return waiter;
}

Verdict waiters_release(Waiters *waiters, const Caller *caller, const Enq__Release *request) {
    Verdict verdict = table_release(waiters->table, caller, request);
    // A release with a serial may come late, and is not meant for the owner's later requests.
    if (verdict.result == ENQ__RESULT__OK && !verdict.is_put_off &&
        !release_has_conditions(request)) {
        queue_cancel_owner(waiters, caller, KIND_DIALOG, request->owner);
        queue_cancel_owner(waiters, caller, KIND_UPDATE, request->update_owner);
    }
    return verdict;
}

Verdict waiters_hand_over(Waiters *waiters, const Caller *caller, const Enq__HandOver *request) {
    Verdict verdict = table_hand_over(waiters->table, caller, request);
    if (verdict.result == ENQ__RESULT__OK && !verdict.is_put_off)
        queue_cancel_owner(waiters, caller, KIND_UPDATE, request->update_owner);
    return verdict;
}

void waiters_set_quarantined(Waiters *waiters, bool is_quarantined) {
    waiters->is_quarantined = is_quarantined;
    ring_move_all(&waiters->woken, &waiters->quarantine_watchers);
}

void waiters_release_session(Waiters *waiters, uint32_t session) {
    table_release_session(waiters->table, session);
}

void waiters_delete_row(Waiters *waiters, RowId id) {
    table_delete_row(waiters->table, id);
}

static void finish(Waiters *waiters, Waiter *waiter, const Verdict *verdict) {
    if (!waiter->is_unheard)
        waiters->finished(waiters->context, waiter->ticket, verdict);
    queue_discard(waiters, waiter);
}

static void look_again(void *context) {
    Waiter *waiter = context;
    Waiters *waiters = waiter->waiters;
    ring_remove(&waiter->in_watchers);
    Caller caller = waiter->caller;
    caller.now_s = waiters->now_s;
    ParsedRequest parsed;
    Verdict verdict;
    REQUIRE(request_parse(waiters->table, &caller, &waiter->request, &parsed, &verdict));
    bool may_wait_on = waiters->steady_us < waiter->due.key;
    if (may_wait_on)
        parsed.refusers_sought = REFUSERS_SOUGHT_WHILE_WAITING;
    Ahead ahead = passes_the_queue(waiters, &parsed)
                      ? (Ahead){0}
                      : find_ahead(waiters, &parsed, &waiter->standing, waiter->locks, false);
    decide(waiters, &parsed, ahead, &verdict);
    if (verdict.result == ENQ__RESULT__OWN_LOCK && may_wait_on) {
        parsed.refusers_sought = REFUSING_ROWS_COMPARED_MAX;
        decide(waiters, &parsed, ahead, &verdict);
    }
    if (verdict.is_put_off) {
        // Its time may run out meanwhile, but it has no answer before the table has one.
        heap_remove(&waiters->due, &waiter->due);
        if (!waiter->search.is_running)
            ring_add(&waiters->sweep_watchers, &waiter->in_watchers);
    } else if (is_worth_waiting(&verdict) && may_wait_on) {
        if (!waiter->due.place)
            heap_add(&waiters->due, &waiter->due);
        park(waiters, waiter, ahead, &verdict);
    } else {
        queue_leave(waiters, waiter);
        if (verdict.token)
            break_cycles_after_grant(waiters, &parsed);
        finish(waiters, waiter, &verdict);
    }
}

static bool sweep_has_ended(const Waiters *waiters) {
    return waiters->progress_seen != table_progress(waiters->table) &&
           ring_first(&waiters->sweep_watchers);
}

uint64_t waiters_next_deadline_us(const Waiters *waiters) {
    if (heap_first(&waiters->ready) || ring_first(&waiters->woken) || sweep_has_ended(waiters))
        return 0;
    return heap_first(&waiters->due) ? heap_first(&waiters->due)->key : NEVER;
}

// A second copy of a request seems to be in a cycle once the first has been granted.
static bool is_copy_of_a_grant(Waiters *waiters, const Waiter *waiter) {
    ParsedRequest parsed;
    return waiter->ending.result == ENQ__RESULT__DEADLOCK && !waiter->is_unheard &&
           request_parse(waiters->table, &waiter->caller, &waiter->request, &parsed,
                         &(Verdict){0}) &&
           request_held_token(waiters->table, &parsed);
}

// All that were woken are ordered by their arrival before any is looked at.
static void take_a_step(Waiters *waiters) {
    Ring *woken = ring_first(&waiters->woken);
    budget_spend(&waiters->budget, woken ? 2 * POINTER_NS : WAITER_NS);
    if (woken) {
        Waiter *waiter = WAITER_OF(woken, in_watchers);
        ring_remove(woken);
        if (!waiter->ready.place)
            heap_add(&waiters->ready, &waiter->ready);
        return;
    }
    Waiter *waiter = heap_first(&waiters->ready) ? WAITER_OF(heap_first(&waiters->ready), ready)
                                                 : WAITER_OF(heap_first(&waiters->due), due);
    heap_remove(&waiters->ready, &waiter->ready);
    if (is_copy_of_a_grant(waiters, waiter)) {
        free(waiter->ending.cycle);
        waiter->ending = (Verdict){0};
    }
    if (waiter->ending.result) {
        queue_leave(waiters, waiter);
        finish(waiters, waiter, &waiter->ending);
    } else {
        look_again(waiter);
    }
}

static void settle(Waiters *waiters, uint64_t steady_us, uint64_t now_s, uint64_t allowance_ns) {
    waiters->steady_us = steady_us;
    waiters->now_s = now_s;
    uint64_t end_ns = waiters_spent_ns(waiters) + allowance_ns;
    while (waiters_next_deadline_us(waiters) <= steady_us && waiters_spent_ns(waiters) < end_ns) {
        if (sweep_has_ended(waiters))
            ring_move_all(&waiters->woken, &waiters->sweep_watchers);
        waiters->progress_seen = table_progress(waiters->table);
        take_a_step(waiters);
    }
    waiters->is_behind = waiters_next_deadline_us(waiters) <= steady_us;
}

void waiters_settle(Waiters *waiters, uint64_t steady_us, uint64_t now_s) {
    settle(waiters, steady_us, now_s, waiters->table->slice_ns);
}

void waiters_settle_briefly(Waiters *waiters, uint64_t steady_us, uint64_t now_s) {
    if (!LIST_EMPTY(&waiters->all) && !waiters->is_behind)
        settle(waiters, steady_us, now_s, request_allowance_ns(waiters->table, NULL, 0));
}

size_t waiters_count(const Waiters *waiters) {
    return waiters->count;
}

uint64_t waiters_spent_ns(const Waiters *waiters) {
    return waiters->budget.spent_ns + waiters->table->budget.spent_ns;
}
