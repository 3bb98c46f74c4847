#include "enqserver/service/requests.h"

#include "common/wire/frame.h"
#include "enqserver/service/labels.h"
#include "enqserver/service/quarantine.h"
#include "enqserver/service/reply.h"

enum {
    // A reply about this many unlocks still fits its reply slot, so it needs no memory of its own.
    UNLOCKS_CACHED_FREELY = 4,
};

void requests_free(Requests *requests) {
    buffer_free(&requests->labels);
}

static Enq__Reply reply_to(Requests *requests, uint64_t id, const Verdict *verdict) {
    Enq__Reply reply = reply_of(requests->context, id, verdict->result, verdict->message);
    reply.token = verdict->token;
    reply.count = verdict->count;
    reply.not_held = verdict->not_held;
    reply.n_not_held = verdict->not_held_count;
    if (verdict->result == ENQ__RESULT__OK)
        return reply;
    Enq__Detail *detail = reply_detail(requests->context, &reply);
    detail->holder =
        verdict->holder ? row_message(verdict->holder, &requests->context->arena) : NULL;
    detail->lock_index = verdict->lock_index;
    detail->cycle = verdict->cycle;
    detail->n_cycle = verdict->cycle_count;
    if (verdict->result == ENQ__RESULT__QUARANTINED)
        detail->retry_after_ms = quarantine_left_ms(requests->commit);
    return reply;
}

static void conclude(Requests *requests, Client *client, Ticket ticket, const Verdict *verdict,
                     bool until_backed_up) {
    Sessions *sessions = &requests->node->state->sessions;
    Enq__Reply reply = reply_to(requests, ticket.id, verdict);
    Bytes frame = outbox_encode(requests->outbox, &reply);
    outbox_hold_frame(requests->outbox, client, frame, until_backed_up);
    if (reply.detail && sessions->cache_bytes >= CACHED_REPLY_BYTES_MAX) {
        reply.detail = NULL;
        frame = outbox_encode(requests->outbox, &reply);
    }
    sessions_cache(sessions, ticket.session, LANE_REPLIES, ticket.reply_slot, ticket.id, frame,
                   &requests->commit->deltas);
    commit_count_request(requests->commit);
}

void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict) {
    Requests *requests = context;
    Client *client = requests->live->by_number[ticket.session].client;
    waits_end(requests->waits, client, ticket, verdict);
    conclude(requests, client, ticket, verdict, false);
}

static Caller caller_of(const Requests *requests, const Client *client, const Session *session) {
    return (Caller){client->session, client->identity, client->is_operator, session->profile.labels,
                    now_s(requests->context)};
}

static Waiter *lock(Requests *requests, Caller *caller, Ticket ticket,
                    const Enq__LockRequest *request, Verdict *verdict) {
    const char *problem = NULL;
    if (request->labels) {
        requests->labels.len = 0;
        buffer_append(&requests->labels, caller->labels.data, caller->labels.len);
        problem = labels_append(&requests->labels, request->labels);
        caller->labels = buffer_bytes(&requests->labels);
    }
    if (problem)
        *verdict = (Verdict){.result = ENQ__RESULT__INVALID, .message = problem};
    else if (requests->node->state->quarantine_ms > 0 && request->n_locks > 0)
        *verdict = (Verdict){.result = ENQ__RESULT__QUARANTINED,
                             .message = "a table was lost, and its holders' leases may still run"};
    else
        return waiters_lock(requests->node->waiters, caller, request, ticket,
                            now_us(requests->context) + request->wait_ms * US_PER_MS, verdict);
    return NULL;
}

static void judge(Requests *requests, Client *client, const Session *session, Ticket ticket,
                  const Enq__Request *request) {
    Caller caller = caller_of(requests, client, session);
    Inspection inspection = node_inspection(requests->node, requests->context);
    Verdict verdict;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK) {
        Waiter *waiter = lock(requests, &caller, ticket, request->lock, &verdict);
        if (waiter) {
            waits_begin(requests->waits, client, ticket, waiter);
            inspect_queued(requests->inspector, &inspection, ticket, request);
            return;
        }
    } else if (request->body_case == ENQ__REQUEST__BODY_RELEASE) {
        verdict = waiters_release(requests->node->waiters, &caller, request->release);
    } else {
        verdict = waiters_hand_over(requests->node->waiters, &caller, request->hand_over);
    }
    inspect_judged(requests->inspector, &inspection, ticket, request, &verdict, 0);
    conclude(requests, client, ticket, &verdict,
             request->body_case == ENQ__REQUEST__BODY_HAND_OVER);
}

static uint64_t cached_token(Requests *requests, const CachedReply *cached) {
    Bytes frames = cached_frame(cached);
    Bytes payload;
    if (frame_next(&frames, REPLY_FRAME_BYTES_MAX, &payload) != FRAME_WHOLE)
        return 0;
    const Enq__Reply *reply =
        frame_decode(&enq__reply__descriptor, payload, &requests->context->arena);
    return reply ? reply->token : 0;
}

// Unlocks what the request was granted. False if there was no grant, or it cannot be undone.
static bool undo(Requests *requests, const Caller *caller, const Enq__LockRequest *granted,
                 uint64_t token) {
    const Enq__LockRequest *reversal =
        token ? table_reversal(requests->node->table, granted, token, &requests->context->arena)
              : NULL;
    if (!reversal)
        return false;
    Verdict verdict;
    waiters_lock(requests->node->waiters, caller, reversal, (Ticket){0}, 0, &verdict);
    return verdict.result == ENQ__RESULT__OK;
}

static void repeat(Requests *requests, Client *client, const Session *session, Ticket ticket,
                   const Enq__Request *request) {
    const CachedReply *cached = session_cached(session, LANE_REPLIES, ticket.reply_slot);
    Caller caller = caller_of(requests, client, session);
    if (request->give_up == ENQ__GIVE_UP__UNDO && request->body_case == ENQ__REQUEST__BODY_LOCK &&
        undo(requests, &caller, request->lock, cached_token(requests, cached)))
        conclude(requests, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    else
        outbox_hold_frame(requests->outbox, client, cached_frame(cached),
                          request->body_case == ENQ__REQUEST__BODY_HAND_OVER);
}

static bool needs_memory(const CachedReply *cached, const Enq__Request *request) {
    return (!cached && request->slot > 0) || (request->body_case == ENQ__REQUEST__BODY_LOCK &&
                                              request->lock->n_unlocks > UNLOCKS_CACHED_FREELY);
}

void requests_run(Requests *requests, Client *client, const Enq__Request *request) {
    const Sessions *sessions = &requests->node->state->sessions;
    const Session *session = sessions_get(sessions, client->session);
    Ticket ticket = {client->session, request->slot, request->id};
    const CachedReply *cached = session_cached(session, LANE_REPLIES, ticket.reply_slot);
    const Wait *wait = wait_in(client, ticket.reply_slot);
    if (ticket.reply_slot >= REPLY_SLOTS_MAX) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                           "a session has 4096 reply slots, and so that many requests in flight");
    } else if (cached && cached->id == ticket.id) {
        repeat(requests, client, session, ticket, request);
    } else if ((cached && cached->id > ticket.id) || (wait && wait->id != ticket.id)) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__INVALID,
                           "the reply slot holds a later request, or one that still waits");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON && wait) {
        waits_cancel(requests->waits, client, ticket.reply_slot);
        conclude(requests, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    } else if (wait) {
        return;
    } else if (sessions->cache_bytes >= CACHED_REPLY_BYTES_MAX && needs_memory(cached, request)) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                           "the memory for cached replies is full; pipeline less");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON) {
        conclude(requests, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    } else {
        judge(requests, client, session, ticket, request);
    }
}

void requests_check_token(Requests *requests, Client *client, const Enq__Request *request) {
    Verdict verdict = table_check_token(requests->node->table, request->check_token);
    Enq__Reply reply = reply_to(requests, request->id, &verdict);
    outbox_hold(requests->outbox, client, &reply);
}
