#include "enqserver/inspect/inspect.h"

#include "common/listing/list.h"
#include "common/wire/frame.h"
#include "enqserver/inspect/contention.h"
#include "enqserver/inspect/delete.h"
#include "enqserver/inspect/stats.h"
#include "enqserver/inspect/trace.h"
#include "enqserver/inspect/why.h"

#include <stdlib.h>

enum {
    TOP_ENTRIES_DEFAULT = 10,
    PAGE_ROWS_MIN = 64, // So that every listing makes progress.
};

// What inspections may still do in one loop pass, however many of them arrive in it.
typedef struct {
    uint64_t pass_us;
    size_t rows;
} Allowance;

struct Inspector {
    Tracers tracers;
    Contention *contention;
    Allowance allowance;
    Statistics stats;
};

static Allowance full_allowance(Instant now) {
    return (Allowance){now.steady_us, INSPECT_ROWS_PER_PASS_MAX};
}

Inspector *inspector_new(Instant now) {
    Inspector *inspector = allocate_zeroed(sizeof *inspector);
    inspector->contention = contention_new(now);
    inspector->allowance = full_allowance(now);
    stats_start(&inspector->stats, now);
    return inspector;
}

void inspector_free(Inspector *inspector) {
    if (!inspector)
        return;
    tracers_free(&inspector->tracers);
    contention_free(inspector->contention);
    stats_free(&inspector->stats);
    free(inspector);
}

// ---- Answering ----

bool inspect_needs_table(const Enq__InspectRequest *request) {
    return request->command_case != ENQ__INSPECT_REQUEST__COMMAND_STATS;
}

static void answer_list(Inspector *inspector, const Inspection *inspection,
                        const Enq__ListRequest *request, const Answer *answer) {
    size_t *rows = &inspector->allowance.rows;
    Listing listing = listing_of(inspection);
    size_t done = list_answer(&listing, request, MAX_OF(*rows, PAGE_ROWS_MIN), answer);
    *rows -= MIN_OF(done, *rows);
    inspector->stats.counters.reporting_requests += request->cursor == 0;
}

static void answer_stats(Inspector *inspector, const Inspection *inspection,
                         const Enq__StatsRequest *request, const Answer *answer) {
    if (inspection->serving) {
        oldest_refresh(&inspector->stats.oldest, inspection->state->records,
                       inspector->allowance.rows);
        inspector->allowance.rows = 0;
    }
    stats_answer(&inspector->stats, inspection, request, answer);
}

static bool answer_top(const Inspector *inspector, const Inspection *inspection,
                       const Enq__TopRequest *request, const Answer *answer) {
    if (request->count > TOP_ENTRIES_MAX) {
        answer_refuse(answer, ENQ__RESULT__INVALID, "a ranking has at most 100 entries");
        return true;
    }
    Arena *arena = answer->arena;
    const Records *records = inspection->state->records;
    size_t count = request->count ? request->count : TOP_ENTRIES_DEFAULT;
    Enq__Top *top = answer->body->top = message_new(&enq__top__descriptor, arena);
    top->holders = message_new(&enq__overflow__descriptor, arena);
    if (!table_top(inspection->table, inspection->search, count, top->holders, arena))
        return false;
    top->holders->locks = records_row_count(records);
    contention_report(inspector->contention, inspection->now, count, top, arena);
    top->overflows = messages_new(OVERFLOWS_KEPT, arena);
    for (size_t i = 0; i < OVERFLOWS_KEPT && records_overflow(records, i).len > 0; i++) {
        Enq__Overflow *overflow =
            frame_decode(&enq__overflow__descriptor, records_overflow(records, i), arena);
        if (overflow)
            top->overflows[top->n_overflows++] = overflow;
    }
    return true;
}

static bool needs_operator(const Enq__InspectRequest *request) {
    return request->command_case == ENQ__INSPECT_REQUEST__COMMAND_DELETION ||
           request->command_case == ENQ__INSPECT_REQUEST__COMMAND_TRACE;
}

// A report never runs as it arrives, so that many of them take turns.
static bool report(Inspector *inspector, const Inspection *inspection,
                   const Enq__InspectRequest *request, const Answer *answer) {
    bool is_answered =
        inspection->search && (request->command_case == ENQ__INSPECT_REQUEST__COMMAND_WHY
                                   ? why_answer(inspection, request->why, answer)
                                   : answer_top(inspector, inspection, request->top, answer));
    inspector->stats.counters.reporting_requests += is_answered;
    return is_answered;
}

static bool dispatch(Inspector *inspector, const Inspection *inspection, Client *client,
                     const AuditEntry *actor, const Enq__InspectRequest *request,
                     const Answer *answer) {
    Enq__Counters *counters = &inspector->stats.counters;
    switch (request->command_case) {
    case ENQ__INSPECT_REQUEST__COMMAND_LIST:
        answer_list(inspector, inspection, request->list, answer);
        break;
    case ENQ__INSPECT_REQUEST__COMMAND_WHY:
    case ENQ__INSPECT_REQUEST__COMMAND_TOP:
        return report(inspector, inspection, request, answer);
    case ENQ__INSPECT_REQUEST__COMMAND_DELETION:
        counters->cleanup_requests++;
        counters->deleted_locks += delete_answer(inspection, actor, request->deletion, answer);
        break;
    case ENQ__INSPECT_REQUEST__COMMAND_STATS:
        answer_stats(inspector, inspection, request->stats, answer);
        break;
    case ENQ__INSPECT_REQUEST__COMMAND_TRACE:
        trace_start(&inspector->tracers, client, request->trace, answer);
        break;
    default:
        answer_refuse(answer, ENQ__RESULT__INVALID, "the inspect request names no known command");
    }
    return true;
}

bool inspect_answer(Inspector *inspector, const Inspection *inspection, Client *client,
                    const AuditEntry *actor, bool is_operator, const Enq__InspectRequest *request,
                    Enq__Reply *reply, Arena *arena) {
    Answer answer = answer_begin(reply, arena);
    if (inspector->allowance.pass_us != inspection->now.steady_us)
        inspector->allowance = full_allowance(inspection->now);
    if (needs_operator(request) && !is_operator)
        answer_refuse(&answer, ENQ__RESULT__NOT_PERMITTED, "this needs an operator's certificate");
    else if (inspect_needs_table(request) && !inspection->state)
        answer_refuse(&answer, ENQ__RESULT__NOT_SERVING, "this server is not the primary");
    else
        return dispatch(inspector, inspection, client, actor, request, &answer);
    return true;
}

// ---- Events ----

static void count_failed_enqueue(Enq__Counters *counters, Enq__Result result) {
    bool rejected = result < ENQ__RESULT__NOT_PERMITTED;
    counters->enqueue_rejects += rejected;
    counters->enqueue_errors += !rejected;
    counters->deadlocks += result == ENQ__RESULT__DEADLOCK;
    counters->overflows +=
        result == ENQ__RESULT__TABLE_FULL || result == ENQ__RESULT__QUOTA_EXCEEDED;
}

// Kept out of line, so that the path of a plain grant saves no registers.
__attribute__((noinline)) static void note_unusual(Inspector *inspector,
                                                   const Inspection *inspection, Ticket ticket,
                                                   const Enq__Request *request,
                                                   const Verdict *verdict, uint64_t waited_us) {
    Enq__Counters *counters = &inspector->stats.counters;
    bool enqueues =
        !request || (request->body_case == ENQ__REQUEST__BODY_LOCK && request->lock->n_locks > 0);
    if (verdict->result != ENQ__RESULT__OK && enqueues)
        count_failed_enqueue(counters, verdict->result);
    else if (verdict->result != ENQ__RESULT__OK)
        counters->dequeue_errors++;

    if (!request) {
        counters->enqueue_requests++;
        counters->lock_wait_time_us += waited_us;
        trace_waiter_finished(&inspector->tracers, inspection, ticket, verdict, waited_us);
        return;
    }
    counters->dequeue_all_requests += request->body_case == ENQ__REQUEST__BODY_RELEASE;
    counters->backup_requests += request->body_case == ENQ__REQUEST__BODY_HAND_OVER;
    if (verdict->holder)
        contention_count(inspector->contention, verdict->holder->name, verdict->holder->argument);
    if (inspector->tracers.count > 0)
        trace_request(&inspector->tracers, inspection, ticket, request, verdict);
}

void inspect_judged(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request, const Verdict *verdict, uint64_t waited_us) {
    if (request && request->body_case == ENQ__REQUEST__BODY_LOCK) {
        inspector->stats.counters.enqueue_requests += request->lock->n_locks > 0;
        inspector->stats.counters.dequeue_requests += request->lock->n_unlocks > 0;
        if (verdict->result == ENQ__RESULT__OK && inspector->tracers.count == 0)
            return;
    }
    note_unusual(inspector, inspection, ticket, request, verdict, waited_us);
}

void inspect_queued(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request) {
    size_t blocked = 0;
    if (request->lock->n_locks > 1)
        table_find_blocker(inspection->table, request->lock, &blocked);
    const Enq__Lock *lock = request->lock->locks[blocked];
    contention_count(inspector->contention, lock->name, lock->argument);
    if (inspector->tracers.count > 0)
        trace_request(&inspector->tracers, inspection, ticket, request, NULL);
}

void inspect_session_ended(Inspector *inspector, bool expired) {
    inspector->stats.counters.expired_sessions += expired;
    inspector->stats.counters.cleanup_requests += expired;
}

void inspect_verified(Inspector *inspector) {
    inspector->stats.counters.verify_requests++;
}

void inspect_committed(Inspector *inspector, Instant now, uint64_t requests, uint64_t work_us,
                       uint64_t latency_us) {
    if (requests == 0)
        return;
    Enq__Counters *counters = &inspector->stats.counters;
    counters->replies += requests;
    counters->lock_time_us += work_us;
    counters->server_time_us += requests * latency_us;
    histogram_add(&inspector->stats.this_minute, latency_us, requests);
    if (inspector->tracers.count > 0)
        trace_committed(&inspector->tracers, now.steady_us - latency_us + work_us, now.steady_us);
}

void inspect_client_closed(Inspector *inspector, Client *client) {
    trace_stop(&inspector->tracers, client);
}

void inspect_tick(Inspector *inspector, const Inspection *inspection) {
    stats_tick(&inspector->stats, inspection);
    contention_tick(inspector->contention, inspection->now);
    trace_tick(&inspector->tracers, inspection);
}
