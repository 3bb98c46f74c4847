#include "enqserver/service/live_sessions.h"

#include "enqserver/service/labels.h"
#include "enqserver/service/reply.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NUMBER_BYTES = 4,
    CACHED_REPLY_NS = 10,
    SESSION_KEY_BYTES = NUMBER_BYTES + SESSION_SECRET_BYTES,
};

static void cover_numbers(LiveSessions *live) {
    uint32_t end = live->node->state->sessions.number_end;
    if (end > live->number_end)
        live->by_number = grow_zeroed(live->by_number, live->number_end, end, sizeof(LiveSession));
    live->number_end = end;
}

// Every lease starts again in full, since the service clock does.
void live_sessions_begin(LiveSessions *live) {
    cover_numbers(live);
    for (uint32_t number = 0; number < live->number_end; number++) {
        const Session *session = sessions_get(&live->node->state->sessions, number);
        LiveSession *known = &live->by_number[number];
        for (uint32_t slot = 0; session && slot < session->cache_slots[LANE_NOTICES]; slot++)
            known->notices = MAX_OF(known->notices, session->caches[LANE_NOTICES][slot].id);
    }
}

void live_sessions_end(LiveSessions *live) {
    free(live->by_number);
    live->by_number = NULL;
    live->number_end = live->to_check = live->expired = 0;
}

// A waiter does not outlive its connection: nobody would hear of its grant.
void live_sessions_detach(LiveSessions *live, Client *client) {
    if (client->session == 0)
        return;
    waits_cancel_all(live->waits, client);
    live->by_number[client->session].client = NULL;
    client->session = 0;
    client->why_no_session = ENQ__RESULT__SESSION_LOST;
}

void live_sessions_close(LiveSessions *live, uint32_t number, bool expired) {
    Client *client = live->by_number[number].client;
    if (client)
        live_sessions_detach(live, client);
    if (client && expired)
        outbox_hold_result(live->outbox, client, 0, ENQ__RESULT__SESSION_LOST,
                           "the lease has run out");
    waiters_release_session(live->node->waiters, number);
    sessions_close(&live->node->state->sessions, number, &live->commit->deltas);
    inspect_session_ended(live->inspector, expired);
}

void live_sessions_catch_up(LiveSessions *live, uint32_t number) {
    LiveSession *known = &live->by_number[number];
    const Session *session = sessions_get(&live->node->state->sessions, number);
    uint64_t forgotten = known->notices - MIN_OF(known->notices, SESSION_NOTICES_MAX);
    for (uint64_t index = MAX_OF(known->notices_sent, forgotten); index < known->notices; index++) {
        const CachedReply *cached =
            session_cached(session, LANE_NOTICES, index % SESSION_NOTICES_MAX);
        if (cached && cached->id == index + 1)
            outbox_hold_frame(live->outbox, known->client, cached_frame(cached), false);
    }
    known->notices_sent = known->notices;
}

// A client that does not keep up gets the latest notices when it does, and a gap for the others.
static void catch_up_if_reading(LiveSessions *live, uint32_t number) {
    const LiveSession *known = &live->by_number[number];
    if (known->client && known->notices_sent < known->notices &&
        !outbox_is_congested(live->outbox, known->client, NOTICE_OUTPUT_BYTES_MAX))
        live_sessions_catch_up(live, number);
}

static bool has_expired(LiveSessions *live, uint32_t number, const Session *session) {
    // What the server does not read is not the client's silence.
    const Client *client = live->by_number[number].client;
    if (client && client->pause_reasons & PAUSE_FOR_BACKLOG)
        live_sessions_renew(live, number);
    // The service clock may have been this far behind when a session was last heard.
    uint64_t margin_us = 2 * timer_interval_us(&live->context->timer);
    return live->commit->service_us - live->by_number[number].heard_us >=
           session->profile.lease_ms * US_PER_MS + margin_us;
}

void live_sessions_expire(LiveSessions *live) {
    const Node *node = live->node;
    uint64_t before_ns = waiters_spent_ns(node->waiters), own_ns = 0;
    while (live->to_check > 0 &&
           own_ns + waiters_spent_ns(node->waiters) - before_ns < table_slice_ns(node->table)) {
        uint32_t number = --live->to_check;
        const Session *session = sessions_get(&node->state->sessions, number);
        if (session)
            catch_up_if_reading(live, number);
        if (!session || !has_expired(live, number, session))
            continue;
        own_ns += (session->cache_slots[LANE_REPLIES] + REPLY_SLOTS_ASSURED) * CACHED_REPLY_NS;
        live_sessions_close(live, number, true);
        live->expired++;
    }
    if (live->to_check > 0 || live->expired == 0)
        return;
    LOG(live->context, LOCKS, INFO, "released the owners of %u session(s) whose lease ran out",
        live->expired);
    live->expired = 0;
}

bool live_sessions_is_connected(const LiveSessions *live, uint32_t number, uint64_t *silent_ms) {
    bool known = number < live->number_end;
    *silent_ms =
        known ? (live->commit->service_us - live->by_number[number].heard_us) / US_PER_MS : 0;
    return known && live->by_number[number].client;
}

void live_sessions_notify(void *context, uint32_t number, int cause, const RowView *row) {
    LiveSessions *live = context;
    Sessions *sessions = &live->node->state->sessions;
    if (!sessions_get(sessions, number))
        return;
    LiveSession *known = &live->by_number[number];
    known->notices++;
    if (!row)
        return;
    Arena arena = {0};
    Enq__Notice notice = ENQ__NOTICE__INIT;
    notice.number = known->notices;
    notice.cause = (Enq__Notice__Cause)cause;
    if (sessions->cache_bytes < CACHED_REPLY_BYTES_MAX)
        notice.row = row_message(row, &arena);
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.notice = &notice;
    Enq__Reply news = ENQ__REPLY__INIT;
    news.detail = &detail;
    Bytes frame = outbox_encode(live->outbox, &news);
    sessions_cache(sessions, number, LANE_NOTICES, (notice.number - 1) % SESSION_NOTICES_MAX,
                   notice.number, frame, &live->commit->deltas);
    catch_up_if_reading(live, number);
    arena_free(&arena);
}

// A session that has ended keeps its number until its rows are swept.
static uint32_t numbers_in_use(const LiveSessions *live) {
    return live->node->state->sessions.count + table_ending_sessions(live->node->table);
}

// Stays near the number of sessions, so that arrays by number stay small.
static uint32_t free_number(LiveSessions *live) {
    const Sessions *sessions = &live->node->state->sessions;
    uint32_t highest = MIN_OF(numbers_in_use(live) * 2 + 16, SESSIONS_MAX);
    do
        live->last_number = live->last_number % highest + 1;
    while (sessions_get(sessions, live->last_number) ||
           table_session_is_ending(live->node->table, live->last_number));
    return live->last_number;
}

static uint32_t open_session(LiveSessions *live, const Client *client, const Enq__Hello *hello,
                             Buffer *labels, Enq__Reply *reply) {
    Sessions *sessions = &live->node->state->sessions;
    const char *problem = hello->labels ? labels_append(labels, hello->labels) : NULL;
    if (hello->lease_ms != 0 && (hello->lease_ms < LEASE_MS_MIN ||
                                 hello->lease_ms > live->context->settings.max_lease_ms)) {
        char *text = arena_allocate(&live->context->arena, REASON_BYTES);
        snprintf(text, REASON_BYTES, "the lease must be from %d ms to enq/max_lease, %u ms",
                 LEASE_MS_MIN, live->context->settings.max_lease_ms);
        problem = text;
    }
    if (problem) {
        *reply = reply_of(live->context, reply->id, ENQ__RESULT__INVALID, problem);
        return 0;
    }
    if (numbers_in_use(live) >=
        SESSIONS_MAX - (client->is_operator ? 0 : OPERATOR_SESSIONS_RESERVED)) {
        *reply =
            reply_of(live->context, reply->id, ENQ__RESULT__LIMIT_EXCEEDED, "too many sessions");
        return 0;
    }
    SessionProfile profile = {
        .identity = client->identity,
        .lease_ms = hello->lease_ms ? hello->lease_ms : live->context->settings.lease_ms,
        .labels = buffer_bytes(labels),
    };
    const uint64_t secret[] = {random_number(live->context), random_number(live->context)};
    memcpy(profile.secret, secret, sizeof profile.secret);
    uint32_t number = free_number(live);
    sessions_open(sessions, number, &profile, &live->commit->deltas);
    cover_numbers(live);
    live->by_number[number] = (LiveSession){0};
    return number;
}

static uint32_t find_session(LiveSessions *live, const Client *client, Bytes key,
                             Enq__Reply *reply) {
    uint32_t number = 0;
    for (size_t index = 0; key.len == SESSION_KEY_BYTES && index < NUMBER_BYTES; index++)
        number |= (uint32_t)key.data[index] << (8 * index);
    const Session *session = sessions_get(&live->node->state->sessions, number);
    if (!session ||
        CRYPTO_memcmp(session->profile.secret, key.data + NUMBER_BYTES, SESSION_SECRET_BYTES) != 0)
        *reply = reply_of(live->context, reply->id, ENQ__RESULT__SESSION_LOST,
                          "the session has ended, expired, or was lost with its table");
    else if (session->profile.identity != client->identity)
        *reply = reply_of(live->context, reply->id, ENQ__RESULT__NOT_PERMITTED,
                          "the session belongs to another certificate");
    else
        return number;
    return 0;
}

uint32_t live_sessions_admit(LiveSessions *live, Client *client, const Enq__Request *request) {
    const Enq__Hello *hello = request->hello;
    Enq__Reply reply = reply_of(live->context, request->id, ENQ__RESULT__OK, NULL);
    Buffer labels = {0};
    uint32_t number = hello->session_key.len > 0
                          ? find_session(live, client, hello->session_key, &reply)
                          : open_session(live, client, hello, &labels, &reply);
    buffer_free(&labels);
    if (number == 0) {
        client->why_no_session = reply.result;
        outbox_hold(live->outbox, client, &reply);
    }
    return number;
}

void live_sessions_attach(LiveSessions *live, Client *client, uint32_t number,
                          const Enq__Hello *hello, Enq__Reply reply) {
    live->by_number[number].client = client;
    live_sessions_renew(live, number);
    client->session = number;

    const Session *session = sessions_get(&live->node->state->sessions, number);
    uint8_t key[SESSION_KEY_BYTES];
    for (size_t index = 0; index < NUMBER_BYTES; index++)
        key[index] = (uint8_t)(number >> (8 * index));
    memcpy(key + NUMBER_BYTES, session->profile.secret, SESSION_SECRET_BYTES);
    Enq__Welcome welcome = ENQ__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.revision = PROTOCOL_REVISION;
    welcome.session_key = bytes_of(key, sizeof key);
    welcome.session = number;
    welcome.lease_ms = session->profile.lease_ms;
    welcome.table_id = live->node->state->record.table_id;
    welcome.epoch = live->node->state->record.epoch;
    reply_detail(live->context, &reply)->welcome = &welcome;
    outbox_hold(live->outbox, client, &reply);
    live->by_number[number].notices_sent = hello->notices_seen;
    live_sessions_catch_up(live, number);
}
