#include "enqserver/service/requests.h"

#include "common/wire/frame.h"
#include "enqserver/service/auditing.h"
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
    reply.durable = verdict->is_durable;
    reply.time_left_ms = verdict->time_left_ms;
    reply.serial = verdict->serial;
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

// When memory is short, a retry gets the reply without what makes it long.
static void cache_reply(Requests *requests, Ticket ticket, Enq__Reply *reply, Bytes frame) {
    Sessions *sessions = &requests->node->state->sessions;
    if (frame.len > CACHED_INLINE_BYTES && sessions->cache_bytes >= CACHED_REPLY_BYTES_MAX) {
        reply->detail = NULL;
        if (sessions->cache_bytes >= 2 * (size_t)CACHED_REPLY_BYTES_MAX)
            reply->n_not_held = MIN_OF(reply->n_not_held, UNLOCKS_CACHED_FREELY);
        frame = outbox_encode(requests->outbox, reply);
    }
    sessions_cache(sessions, ticket.session, LANE_REPLIES, ticket.reply_slot, ticket.id, frame,
                   &requests->commit->deltas);
    commit_count_request(requests->commit);
}

static void conclude(Requests *requests, Client *client, Ticket ticket, const Verdict *verdict) {
    Enq__Reply reply = reply_to(requests, ticket.id, verdict);
    if (client->is_sessionless) {
        // A late release is told from a timely one by the serial, which must outlast a power cut.
        reply.durable |= reply.serial > 0;
        outbox_hold(requests->outbox, client, &reply);
        commit_count_request(requests->commit);
        return;
    }
    Bytes frame = outbox_encode(requests->outbox, &reply);
    outbox_hold_frame(requests->outbox, client, frame, verdict->is_durable);
    cache_reply(requests, ticket, &reply, frame);
}

static void log_overflow(void *context, const Caller *caller, Bytes owner, const char *cause) {
    const LiveSessions *live = context;
    LOG(live->context, LOCKS, WARNING, "overflow: %s; refusing owner '%.*s' of session %u (%s)",
        cause, (int)owner.len, owner.data, caller->session, caller->name);
}

static void note_loosened(void *context, Bytes owner) {
    const LiveSessions *live = context;
    durability_note_loosened(&live->commit->durability, owner, live->node->state->batch + 1);
}

TableService requests_table_service(Requests *requests) {
    const ServerSettings *settings = &requests->context->settings;
    return (TableService){
        settings->table_bytes,       settings->quota_percent, &requests->commit->deltas,
        live_sessions_notify,        requests->live,          log_overflow,
        settings->slice_ns,          note_loosened,           &requests->node->state->batch,
        &requests->commit->backed_up};
}

void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict) {
    Requests *requests = context;
    waits_end(requests->waits, ticket.client, ticket, verdict);
    audit_judged(requests->context, ticket.client, NULL, verdict);
    conclude(requests, ticket.client, ticket, verdict);
}

static Caller caller_of(const Requests *requests, const Client *client, Bytes labels,
                        Search *search) {
    return (Caller){client->session,
                    client->identity,
                    client->is_operator,
                    labels,
                    now_s(requests->context),
                    search,
                    client->name,
                    .is_by_hand = client->is_by_hand,
                    .spares_sessions = client->is_by_hand && !client->forces};
}

static bool awaits_sweep(const Requests *requests, const Enq__Request *request) {
    Table *table = requests->node->table;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK)
        return table_owners_are_marked(table, request->lock->owner, update_owner_of(request->lock));
    if (request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return table_owners_are_marked(table, request->release->owner,
                                       request->release->update_owner);
    return table_owners_are_marked(table, bytes_of(NULL, 0), request->hand_over->update_owner);
}

static const char *why_no_backup(const Requests *requests) {
    SecondCopy *copy = requests->node->second_copy;
    return copy->why_no_backup(copy);
}

static bool is_durable_lock(const Enq__LockRequest *request) {
    return request->detached || request->ttl_ms > 0;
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
    else if (is_durable_lock(request) && request->n_locks > 0 && why_no_backup(requests))
        *verdict = (Verdict){ENQ__RESULT__LIMIT_EXCEEDED, .message = why_no_backup(requests)};
    else
        return waiters_lock(requests->node->waiters, caller, request, ticket,
                            now_us(requests->context) + request->wait_ms * US_PER_MS, verdict);
    return NULL;
}

static Verdict hand_over(Requests *requests, const Caller *caller, const Enq__HandOver *request) {
    const char *problem = why_no_backup(requests);
    if (problem)
        return (Verdict){.result = ENQ__RESULT__LIMIT_EXCEEDED, .message = problem};
    return waiters_hand_over(requests->node->waiters, caller, request);
}

// The answer may be a false alarm, for which no session should wait until a disk is repaired.
static bool is_being_released(const Requests *requests, Bytes owner, Bytes update_owner) {
    const Commit *commit = requests->commit;
    return (durability_is_pending(&commit->durability, owner, commit->backed_up) ||
            durability_is_pending(&commit->durability, update_owner, commit->backed_up)) &&
           !why_no_backup(requests);
}

static bool reports_a_pending_release(const Requests *requests, const Enq__Request *request,
                                      const Verdict *verdict) {
    if (verdict->not_held_count > 0)
        return is_durable_lock(request->lock) ||
               is_being_released(requests, request->lock->owner, request->lock->update_owner);
    return request->body_case == ENQ__REQUEST__BODY_RELEASE && verdict->result == ENQ__RESULT__OK &&
           verdict->count == 0 &&
           is_being_released(requests, request->release->owner, request->release->update_owner);
}

static bool judge(Requests *requests, Client *client, Caller caller, Ticket ticket,
                  const Enq__Request *request) {
    Inspection inspection = node_inspection(requests->node, requests->context);
    Verdict verdict;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK) {
        Waiter *waiter = lock(requests, &caller, ticket, request->lock, &verdict);
        if (waiter) {
            waits_begin(requests->waits, client, ticket, waiter);
            audit_judged(requests->context, client, request, NULL);
            inspect_queued(requests->inspector, &inspection, ticket, request);
            return true;
        }
    } else if (request->body_case == ENQ__REQUEST__BODY_RELEASE) {
        verdict = waiters_release(requests->node->waiters, &caller, request->release);
    } else {
        verdict = hand_over(requests, &caller, request->hand_over);
    }
    if (verdict.is_put_off)
        return false;
    verdict.is_durable |= reports_a_pending_release(requests, request, &verdict);
    audit_judged(requests->context, client, request, &verdict);
    inspect_judged(requests->inspector, &inspection, ticket, request, &verdict, 0);
    if (verdict.result != ENQ__RESULT__OK || client->is_sessionless ||
        !awaits_sweep(requests, request)) {
        conclude(requests, client, ticket, &verdict);
        return true;
    }
    Enq__Reply reply = reply_to(requests, ticket.id, &verdict);
    cache_reply(requests, ticket, &reply, outbox_encode(requests->outbox, &reply));
    return false;
}

static const Enq__Reply *decode_cached(Requests *requests, const CachedReply *cached) {
    static const Enq__Reply blank = ENQ__REPLY__INIT;
    Bytes frames = cached_frame(cached);
    Bytes payload;
    if (frame_next(&frames, REPLY_FRAME_BYTES_MAX, &payload) != FRAME_WHOLE)
        return &blank;
    const Enq__Reply *reply =
        frame_decode(&enq__reply__descriptor, payload, &requests->context->arena);
    return reply ? reply : &blank;
}

// Unlocks what the request was granted. REFUSED if there was no grant, or it cannot be undone.
static Verdict undo(Requests *requests, const Caller *caller, const Enq__LockRequest *granted,
                    uint64_t token) {
    Verdict verdict = {.result = ENQ__RESULT__REFUSED};
    const Enq__LockRequest *reversal =
        token ? table_reversal(requests->node->table, granted, token, &requests->context->arena)
              : NULL;
    if (reversal)
        waiters_lock(requests->node->waiters, caller, reversal, (Ticket){0}, 0, &verdict);
    return verdict;
}

static bool repeat(Requests *requests, Client *client, const Caller *caller, Ticket ticket,
                   const Enq__Request *request, const CachedReply *cached) {
    if (awaits_sweep(requests, request))
        return false;
    const Enq__Reply *first = decode_cached(requests, cached);
    Verdict undone = {.result = ENQ__RESULT__REFUSED};
    if (request->give_up == ENQ__GIVE_UP__UNDO && request->body_case == ENQ__REQUEST__BODY_LOCK)
        undone = undo(requests, caller, request->lock, first->token);
    if (undone.is_put_off)
        return false;
    if (undone.result == ENQ__RESULT__OK)
        conclude(requests, client, ticket,
                 &(Verdict){ENQ__RESULT__CANCELLED, .is_durable = undone.is_durable});
    else
        outbox_hold_frame(requests->outbox, client, cached_frame(cached), first->durable);
    return true;
}

// Every session has its first reply slots, whatever the others take. Giving locks back may use
// twice the memory that taking them may.
static bool lacks_memory(const Sessions *sessions, const CachedReply *cached,
                         const Enq__Request *request) {
    if (sessions->cache_bytes < CACHED_REPLY_BYTES_MAX)
        return false;
    bool needs_slot = !cached && request->slot >= REPLY_SLOTS_ASSURED;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK && request->lock->n_locks > 0)
        return needs_slot || request->lock->n_unlocks > UNLOCKS_CACHED_FREELY;
    return needs_slot && sessions->cache_bytes >= 2 * (size_t)CACHED_REPLY_BYTES_MAX;
}

bool requests_run(Requests *requests, Client *client, const Enq__Request *request, Search *search) {
    const Sessions *sessions = &requests->node->state->sessions;
    const Session *session = sessions_get(sessions, client->session);
    Caller caller = caller_of(requests, client, session->profile.labels, search);
    Ticket ticket = {client->session, request->slot, request->id, client};
    const CachedReply *cached = session_cached(session, LANE_REPLIES, ticket.reply_slot);
    const Wait *wait = wait_in(client, ticket.reply_slot);
    if (ticket.reply_slot >= REPLY_SLOTS_MAX) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                           "a session has 4096 reply slots, and so that many requests in flight");
    } else if (cached && cached->id == ticket.id) {
        return repeat(requests, client, &caller, ticket, request, cached);
    } else if ((cached && cached->id > ticket.id) || (wait && wait->id != ticket.id)) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__INVALID,
                           "the reply slot holds a later request, or one that still waits");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON && wait) {
        waits_cancel(requests->waits, client, ticket.reply_slot);
        conclude(requests, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED});
    } else if (wait) {
        return true;
    } else if (ticket.id < session->confirmed_below) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__INVALID,
                           "a heartbeat has confirmed the reply to this id");
    } else if (lacks_memory(sessions, cached, request)) {
        outbox_hold_result(requests->outbox, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                           "the memory for cached replies is full; pipeline less");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON) {
        conclude(requests, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED});
    } else {
        return judge(requests, client, caller, ticket, request);
    }
    return true;
}

static bool is_safe_to_repeat(const Enq__Request *request) {
    if (request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return request->release->serial > 0 && request->release->after_ms == 0;
    return request->lock->ttl_ms > 0 && request->lock->n_unlocks == 0;
}

bool requests_run_uncached(Requests *requests, Client *client, const Enq__Request *request,
                           Search *search) {
    Ticket ticket = {0, request->slot, request->id, client};
    const Wait *wait = wait_in(client, ticket.reply_slot);
    if (request->give_up != ENQ__GIVE_UP__GO_ON) {
        if (wait && wait->id == ticket.id)
            waits_cancel(requests->waits, client, ticket.reply_slot);
        return true;
    }
    // The server makes these requests itself, so anything else is its own bug.
    REQUIRE(is_safe_to_repeat(request) && !wait && ticket.reply_slot < REPLY_SLOTS_MAX);
    return judge(requests, client, caller_of(requests, client, bytes_of(NULL, 0), search), ticket,
                 request);
}

bool requests_has_run(const Requests *requests, const Client *client, const Enq__Request *request) {
    const Session *session = sessions_get(&requests->node->state->sessions, client->session);
    const CachedReply *cached =
        session ? session_cached(session, LANE_REPLIES, request->slot) : NULL;
    return cached && cached->id == request->id;
}

// A heartbeat overtakes a backlog, whose requests it must not forbid.
void requests_on_heartbeat(Requests *requests, const Client *client,
                           const Enq__Heartbeat *heartbeat) {
    Sessions *sessions = &requests->node->state->sessions;
    const Session *session = sessions_get(sessions, client->session);
    if (!client->backlog && heartbeat->confirmed_below > session->confirmed_below &&
        session->cache_slots[LANE_REPLIES] > REPLY_SLOTS_ASSURED)
        sessions_confirm(sessions, client->session, heartbeat->confirmed_below,
                         &requests->commit->deltas);
}

// While the backup file fails, the owner keeps its locks, but is told that they are not safe.
static Verdict renew(Requests *requests, const Client *client, const Enq__Renew *request,
                     Search *search) {
    Caller caller = caller_of(requests, client, bytes_of(NULL, 0), search);
    Verdict verdict = table_renew(requests->node->table, &caller, request);
    if (verdict.is_durable && why_no_backup(requests))
        return (Verdict){ENQ__RESULT__LIMIT_EXCEEDED, .message = why_no_backup(requests)};
    return verdict;
}

bool requests_run_repeatable(Requests *requests, Client *client, const Enq__Request *request,
                             Search *search) {
    Verdict verdict = request->body_case == ENQ__REQUEST__BODY_RENEW
                          ? renew(requests, client, request->renew, search)
                          : table_check_token(requests->node->table, search, request->check_token);
    if (verdict.is_put_off)
        return false;
    if (request->body_case == ENQ__REQUEST__BODY_RENEW)
        audit_judged(requests->context, client, request, &verdict);
    Enq__Reply reply = reply_to(requests, request->id, &verdict);
    outbox_hold(requests->outbox, client, &reply);
    return true;
}
