// Decides whether a request is answered now or waits, and when its wait ends.
#include "common/base/instant.h"
#include "enqserver/queue/queue.h"

enum {
    // The other waiters stay ready, so that thousands woken at once do not hold up the loop.
    STEPS_PER_SETTLE = 16 * KIB,
    STEPS_PER_WAITER = 4,
};

#define WAITER_OF(node, member) ((Waiter *)((char *)(node)-offsetof(Waiter, member)))

// Grants the request unless it must yield. A waiter ahead ranks as a collision does.
static void decide(Waiters *waiters, const ParsedRequest *parsed, Ahead ahead, Verdict *verdict) {
    if (ahead.gave_up) {
        *verdict = too_much_work();
        return;
    }
    request_judge(waiters->table, parsed, ahead.waiter != NULL, verdict);
    Enq__Result result = verdict->result;
    if (ahead.waiter &&
        (result == ENQ__RESULT__OK || result == ENQ__RESULT__COUNT_OVERFLOW ||
         result == ENQ__RESULT__QUOTA_EXCEEDED || result == ENQ__RESULT__TABLE_FULL))
        *verdict = (Verdict){.result = ENQ__RESULT__QUEUED_AHEAD, .lock_index = ahead.lock_index};
}

static bool is_worth_waiting(const Verdict *verdict) {
    return verdict->result == ENQ__RESULT__FOREIGN_LOCK ||
           verdict->result == ENQ__RESULT__QUEUED_AHEAD;
}

// A waiter ahead comes before a row, so that a release wakes only the front of a list.
static void park(Waiters *waiters, Waiter *waiter, Ahead ahead, const Verdict *verdict) {
    if (ahead.waiter)
        queue_watch_waiter(waiter, ahead.waiter);
    else
        queue_watch_row(waiters, waiter, verdict->holder->id);
}

static Standing newcomer(Waiters *waiters, const ParsedRequest *parsed) {
    Standing standing = {.arrival = waiters->last_arrival + 1};
    EACH_SLOT (slot, BOTH_SLOTS)
        standing.party[slot] = dictionary_find(&waiters->owners[slot], parsed->owner[slot]);
    return standing;
}

// Judges a newcomer as if it could pass nobody but those who wait for its very lock, and searches
// further only if that is not enough to answer it.
static Ahead decide_newcomer(Waiters *waiters, const ParsedRequest *parsed, bool may_wait,
                             Standing *standing, Verdict *verdict) {
    Ahead ahead = find_ahead(waiters, parsed, standing, NULL, true);
    if (!ahead.waiter) {
        decide(waiters, parsed, ahead, verdict);
        if (!may_wait || !is_worth_waiting(verdict) ||
            !find_ahead(waiters, parsed, standing, NULL, false).waiter)
            return ahead;
    }
    find_overtaken(waiters, parsed, standing);
    ahead = find_ahead(waiters, parsed, standing, NULL, false);
    decide(waiters, parsed, ahead, verdict);
    return ahead;
}

Waiter *waiters_lock(Waiters *waiters, const Caller *caller, const Enq__LockRequest *request,
                     Ticket ticket, uint64_t deadline_us, Verdict *verdict) {
    ParsedRequest parsed;
    if (!request_parse(waiters->table, caller, request, &parsed, verdict))
        return NULL;
    Standing standing = {.arrival = waiters->last_arrival + 1};
    Ahead ahead = {0};
    if (waiters->list_count == 0 || parsed.lock_count == 0) {
        request_judge(waiters->table, &parsed, false, verdict);
    } else {
        standing = newcomer(waiters, &parsed);
        ahead = decide_newcomer(waiters, &parsed, request->wait_ms > 0, &standing, verdict);
        if (verdict->token && (standing.party[KIND_DIALOG] || standing.party[KIND_UPDATE]))
            break_cycles_after_grant(waiters, &parsed);
    }
    if (request->wait_ms == 0 || !is_worth_waiting(verdict))
        return NULL;

    Waiter *waiter = queue_add(waiters, &parsed, request, &standing, deadline_us);
    if (!waiter) {
        *verdict = refusal(ENQ__RESULT__LIMIT_EXCEEDED, "too many requests are waiting");
        return NULL;
    }
    if (find_deadlock(waiters, &parsed, waiter, verdict)) {
        waiters_cancel(waiters, waiter);
        return NULL;
    }
    waiter->ticket = ticket;
    park(waiters, waiter, ahead, verdict);
    return waiter;
}

// An owner that holds nothing has no identity yet, so each waiter's own decides.
static void cancel_waiters_of(Waiters *waiters, const Caller *caller, Kind slot, Bytes id) {
    Verdict cancelled = {.result = ENQ__RESULT__CANCELLED};
    for (Waiter *waiter = first_of_owner(waiters, slot, id), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, in_party[slot]);
        if (caller->is_operator || caller->identity == waiter->caller.identity)
            queue_end(waiters, waiter, &cancelled);
    }
}

Verdict waiters_release(Waiters *waiters, const Caller *caller, const Enq__Release *request) {
    Verdict verdict = table_release(waiters->table, caller, request);
    if (verdict.result == ENQ__RESULT__OK) {
        cancel_waiters_of(waiters, caller, KIND_DIALOG, request->owner);
        cancel_waiters_of(waiters, caller, KIND_UPDATE, request->update_owner);
    }
    return verdict;
}

Verdict waiters_hand_over(Waiters *waiters, const Caller *caller, const Enq__HandOver *request) {
    Verdict verdict = table_hand_over(waiters->table, caller, request);
    if (verdict.result == ENQ__RESULT__OK)
        cancel_waiters_of(waiters, caller, KIND_UPDATE, request->update_owner);
    return verdict;
}

void waiters_release_session(Waiters *waiters, uint32_t session) {
    table_release_session(waiters->table, session);
}

void waiters_delete_row(Waiters *waiters, RowId id) {
    table_delete_row(waiters->table, id);
}

static void finish(Waiters *waiters, Waiter *waiter, const Verdict *verdict) {
    waiters->finished(waiters->context, waiter->ticket, verdict);
    queue_discard(waiters, waiter);
}

static void look_again(Waiters *waiters, Waiter *waiter, uint64_t steady_us, uint64_t now_s) {
    heap_remove(&waiters->ready, &waiter->ready);
    queue_stop_watching(waiter);
    Caller caller = waiter->caller;
    caller.now_s = now_s;
    ParsedRequest parsed;
    Verdict verdict;
    REQUIRE(request_parse(waiters->table, &caller, &waiter->request, &parsed, &verdict));
    Ahead ahead = find_ahead(waiters, &parsed, &waiter->standing, waiter->locks, false);
    decide(waiters, &parsed, ahead, &verdict);
    if (is_worth_waiting(&verdict) && steady_us < waiter->due.key) {
        park(waiters, waiter, ahead, &verdict);
        return;
    }
    queue_leave(waiters, waiter);
    if (verdict.token)
        break_cycles_after_grant(waiters, &parsed);
    finish(waiters, waiter, &verdict);
}

uint64_t waiters_next_deadline_us(const Waiters *waiters) {
    if (heap_first(&waiters->ready))
        return 0;
    return heap_first(&waiters->due) ? heap_first(&waiters->due)->key : NEVER;
}

void waiters_settle(Waiters *waiters, uint64_t steady_us, uint64_t now_s) {
    if (waiters->count == 0)
        return;
    uint64_t work_end = work_done(waiters) + STEPS_PER_SETTLE;
    while (waiters->count > 0 && waiters_next_deadline_us(waiters) <= steady_us &&
           work_done(waiters) < work_end) {
        waiters->steps += STEPS_PER_WAITER;
        Waiter *waiter = heap_first(&waiters->ready) ? WAITER_OF(heap_first(&waiters->ready), ready)
                                                     : WAITER_OF(heap_first(&waiters->due), due);
        if (waiter->ending.result)
            finish(waiters, waiter, &waiter->ending);
        else
            look_again(waiters, waiter, steady_us, now_s);
    }
}

size_t waiters_count(const Waiters *waiters) {
    return waiters->count;
}
