// Locks, releases and hand-overs. This is where promise 3 is kept: each runs once, and its reply is
// remembered in the same batch as its effects.
#include "common/wire/frame.h"
#include "enqserver/core/internal.h"

#include <stdlib.h>

enum {
    // A reply about this many unlocks still fits a memo, so it needs no memory of its own.
    UNLOCKS_REMEMBERED_FREELY = 4,
};

// The replicator set its length, but it is the servers' limit that bounded the lost leases.
uint64_t quarantine_length_ms(const Server *server) {
    return MAX_OF(server->state->quarantine_ms, server->settings.max_lease_ms);
}

// 0 only once locks are granted again.
uint32_t quarantine_left_ms(const Server *server) {
    uint64_t served_ms = server->service_us / US_PER_MS;
    uint64_t length_ms = quarantine_length_ms(server);
    if (server->state->quarantine_ms == 0)
        return 0;
    return length_ms > served_ms ? (uint32_t)(length_ms - served_ms) : 1;
}

static Enq__Reply reply_to(Server *server, uint64_t id, const Verdict *verdict) {
    Enq__Reply reply = reply_of(server, id, verdict->result, verdict->message);
    reply.token = verdict->token;
    reply.count = verdict->count;
    reply.not_held = verdict->not_held;
    reply.n_not_held = verdict->not_held_count;
    if (verdict->result == ENQ__RESULT__OK)
        return reply;
    Enq__Detail *detail = reply_detail(server, &reply);
    detail->holder = verdict->holder ? row_message(verdict->holder, &server->arena) : NULL;
    detail->lock_index = verdict->lock_index;
    detail->cycle = verdict->cycle;
    detail->n_cycle = verdict->cycle_count;
    if (verdict->result == ENQ__RESULT__QUARANTINED)
        detail->retry_after_ms = quarantine_left_ms(server);
    return reply;
}

static void conclude(Server *server, Client *client, Ticket ticket, const Verdict *verdict,
                     bool until_backed_up) {
    Sessions *sessions = &server->state->sessions;
    Enq__Reply reply = reply_to(server, ticket.id, verdict);
    Bytes frame = reply_encode(server, &reply);
    outbox_hold_frame(server, client, frame, until_backed_up);
    if (reply.detail && sessions->memo_bytes >= REMEMBERED_BYTES_MAX) {
        reply.detail = NULL;
        frame = reply_encode(server, &reply);
    }
    sessions_remember(sessions, ticket.session, LANE_REPLIES, ticket.slot, ticket.id, frame,
                      &server->commit.deltas);
    if (server->commit.requests++ == 0)
        server->commit.first_request_us = server_now_us(server);
}

static void answer_unremembered(Server *server, Client *client, uint64_t id, Enq__Result result,
                                const char *message) {
    Enq__Reply reply = reply_of(server, id, result, message);
    outbox_hold(server, client, &reply);
}

static void end_wait(Server *server, Client *client, Ticket ticket, const Verdict *verdict) {
    Wait *wait = &client->waits[ticket.slot];
    wait->waiter = NULL;
    inspect_judged(server->inspector, &server->inspection, ticket, NULL, verdict,
                   server_now_us(server) - wait->since_us);
    if (--client->wait_count == 0) {
        free(client->waits);
        client->waits = NULL;
        client->wait_slots = 0;
    }
}

void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict) {
    Server *server = context;
    Client *client = server->presences[ticket.session].client;
    end_wait(server, client, ticket, verdict);
    conclude(server, client, ticket, verdict, false);
}

static void cancel_wait(Server *server, Client *client, uint32_t slot) {
    Wait *wait = &client->waits[slot];
    waiters_cancel(server->waiters, wait->waiter);
    end_wait(server, client, (Ticket){client->session, slot, wait->id},
             &(Verdict){.result = ENQ__RESULT__CANCELLED});
}

// Nothing is remembered, so the client may ask again with the same ids.
void requests_cancel_waits(Server *server, Client *client) {
    for (uint32_t slot = 0; slot < client->wait_slots; slot++) {
        if (client->waits[slot].waiter)
            cancel_wait(server, client, slot);
    }
}

static void begin_wait(Server *server, Client *client, Ticket ticket, Waiter *waiter) {
    if (ticket.slot >= client->wait_slots) {
        uint32_t slots = MAX_OF(ticket.slot + 1, client->wait_slots * 2);
        client->waits = grow_zeroed(client->waits, client->wait_slots, slots, sizeof(Wait));
        client->wait_slots = slots;
    }
    client->waits[ticket.slot] = (Wait){waiter, ticket.id, server_now_us(server)};
    client->wait_count++;
}

static Caller caller_of(const Server *server, const Client *client, const Session *session) {
    return (Caller){client->session, client->identity, client->is_operator, session->profile.labels,
                    server_now_s(server)};
}

static Waiter *lock(Server *server, Caller *caller, Ticket ticket, const Enq__LockRequest *request,
                    Verdict *verdict) {
    const char *problem = NULL;
    if (request->labels) {
        server->labels.len = 0;
        buffer_append(&server->labels, caller->labels.data, caller->labels.len);
        problem = labels_append(&server->labels, request->labels);
        caller->labels = buffer_bytes(&server->labels);
    }
    if (problem)
        *verdict = (Verdict){.result = ENQ__RESULT__INVALID, .message = problem};
    else if (server->state->quarantine_ms > 0 && request->n_locks > 0)
        *verdict = (Verdict){.result = ENQ__RESULT__QUARANTINED,
                             .message = "a table was lost, and its holders' leases may still run"};
    else
        return waiters_lock(server->waiters, caller, request, ticket,
                            server_now_us(server) + request->wait_ms * US_PER_MS, verdict);
    return NULL;
}

static void judge(Server *server, Client *client, const Session *session, Ticket ticket,
                  const Enq__Request *request) {
    Caller caller = caller_of(server, client, session);
    Verdict verdict;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK) {
        Waiter *waiter = lock(server, &caller, ticket, request->lock, &verdict);
        if (waiter) {
            begin_wait(server, client, ticket, waiter);
            inspect_queued(server->inspector, &server->inspection, ticket, request);
            return;
        }
    } else if (request->body_case == ENQ__REQUEST__BODY_RELEASE) {
        verdict = waiters_release(server->waiters, &caller, request->release);
    } else {
        verdict = waiters_hand_over(server->waiters, &caller, request->hand_over);
    }
    inspect_judged(server->inspector, &server->inspection, ticket, request, &verdict, 0);
    conclude(server, client, ticket, &verdict, request->body_case == ENQ__REQUEST__BODY_HAND_OVER);
}

static uint64_t remembered_token(Server *server, const Memo *memo) {
    Bytes frames = memo_bytes(memo);
    Bytes payload;
    if (frame_next(&frames, REPLY_FRAME_BYTES_MAX, &payload) != FRAME_WHOLE)
        return 0;
    const Enq__Reply *reply = frame_decode(&enq__reply__descriptor, payload, &server->arena);
    return reply ? reply->token : 0;
}

// Unlocks what the request was granted. False if there was no grant, or it cannot be undone.
static bool undo(Server *server, const Caller *caller, const Enq__LockRequest *granted,
                 uint64_t token) {
    const Enq__LockRequest *reversal =
        token ? table_reversal(server->state->table, granted, token, &server->arena) : NULL;
    if (!reversal)
        return false;
    Verdict verdict;
    waiters_lock(server->waiters, caller, reversal, (Ticket){0}, 0, &verdict);
    return verdict.result == ENQ__RESULT__OK;
}

static void repeat(Server *server, Client *client, const Session *session, Ticket ticket,
                   const Enq__Request *request) {
    const Memo *memo = session_memo(session, LANE_REPLIES, ticket.slot);
    Caller caller = caller_of(server, client, session);
    if (request->give_up == ENQ__GIVE_UP__UNDO && request->body_case == ENQ__REQUEST__BODY_LOCK &&
        undo(server, &caller, request->lock, remembered_token(server, memo)))
        conclude(server, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    else
        outbox_hold_frame(server, client, memo_bytes(memo),
                          request->body_case == ENQ__REQUEST__BODY_HAND_OVER);
}

static bool needs_memory(const Memo *memo, const Enq__Request *request) {
    return (!memo && request->slot > 0) || (request->body_case == ENQ__REQUEST__BODY_LOCK &&
                                            request->lock->n_unlocks > UNLOCKS_REMEMBERED_FREELY);
}

void requests_run(Server *server, Client *client, const Enq__Request *request) {
    const Sessions *sessions = &server->state->sessions;
    const Session *session = sessions_get(sessions, client->session);
    Ticket ticket = {client->session, request->slot, request->id};
    const Memo *memo = session_memo(session, LANE_REPLIES, ticket.slot);
    const Wait *wait = ticket.slot < client->wait_slots && client->waits[ticket.slot].waiter
                           ? &client->waits[ticket.slot]
                           : NULL;
    if (ticket.slot >= SESSION_SLOTS_MAX) {
        answer_unremembered(server, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                            "a session has 4096 slots, and so that many requests in flight");
    } else if (memo && memo->id == ticket.id) {
        repeat(server, client, session, ticket, request);
    } else if ((memo && memo->id > ticket.id) || (wait && wait->id != ticket.id)) {
        answer_unremembered(server, client, ticket.id, ENQ__RESULT__INVALID,
                            "the slot holds a later request, or one that still waits");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON && wait) {
        cancel_wait(server, client, ticket.slot);
        conclude(server, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    } else if (wait) {
        return;
    } else if (sessions->memo_bytes >= REMEMBERED_BYTES_MAX && needs_memory(memo, request)) {
        answer_unremembered(server, client, ticket.id, ENQ__RESULT__LIMIT_EXCEEDED,
                            "the memory for remembered replies is full; pipeline less");
    } else if (request->give_up != ENQ__GIVE_UP__GO_ON) {
        conclude(server, client, ticket, &(Verdict){.result = ENQ__RESULT__CANCELLED}, false);
    } else {
        judge(server, client, session, ticket, request);
    }
}

void requests_check_token(Server *server, Client *client, const Enq__Request *request) {
    Verdict verdict = table_check_token(server->state->table, request->check_token);
    Enq__Reply reply = reply_to(server, request->id, &verdict);
    outbox_hold(server, client, &reply);
}
