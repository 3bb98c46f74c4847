// Sessions as a primary sees them: opening and resuming, leases, and notices.
#include "common/base/text.h"
#include "common/wire/frame.h"
#include "enqserver/core/internal.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NUMBER_BYTES = 4,
    SESSION_KEY_BYTES = NUMBER_BYTES + SESSION_SECRET_BYTES,
};

static void make_room(Server *server) {
    uint32_t end = server->state->sessions.number_end;
    if (end > server->presence_end)
        server->presences =
            grow_zeroed(server->presences, server->presence_end, end, sizeof(Presence));
    server->presence_end = end;
}

// Every lease starts again in full, since the service clock does.
void presences_begin(Server *server) {
    server->service_us = 0;
    server->service_read_us = server_now_us(server);
    make_room(server);
    for (uint32_t number = 0; number < server->presence_end; number++) {
        const Session *session = sessions_get(&server->state->sessions, number);
        Presence *presence = &server->presences[number];
        for (uint32_t slot = 0; session && slot < session->memo_count[LANE_NOTICES]; slot++)
            presence->notices = MAX_OF(presence->notices, session->memos[LANE_NOTICES][slot].id);
    }
}

void presences_end(Server *server) {
    free(server->presences);
    server->presences = NULL;
    server->presence_end = 0;
}

// A waiter does not outlive its connection: nobody would hear of its grant.
void presence_detach(Server *server, Client *client) {
    if (client->session == 0)
        return;
    requests_cancel_waits(server, client);
    server->presences[client->session].client = NULL;
    client->session = 0;
    client->why_no_session = ENQ__RESULT__SESSION_LOST;
}

void presence_end_session(Server *server, uint32_t session, bool expired) {
    Client *client = server->presences[session].client;
    if (client)
        presence_detach(server, client);
    if (client && expired) {
        Enq__Reply news = reply_of(server, 0, ENQ__RESULT__SESSION_LOST, "the lease has run out");
        outbox_hold(server, client, &news);
    }
    waiters_release_session(server->waiters, session);
    sessions_close(&server->state->sessions, session, &server->commit.deltas);
    inspect_session_ended(server->inspector, session, expired);
}

void presences_expire(Server *server) {
    // The service clock may have been this far behind when a session was last heard.
    uint64_t margin_us = 2 * timer_interval_us(&server->timer);
    uint32_t expired = 0;
    for (uint32_t number = 0; number < server->presence_end; number++) {
        const Session *session = sessions_get(&server->state->sessions, number);
        if (!session || server->service_us - server->presences[number].heard_us <
                            session->profile.lease_ms * US_PER_MS + margin_us)
            continue;
        presence_end_session(server, number, true);
        expired++;
    }
    if (expired > 0)
        LOG(server, LOCKS, INFO, "released the owners of %u session(s) whose lease ran out",
            expired);
}

bool presence_is_connected(void *core, uint32_t session, uint64_t *silent_ms) {
    const Server *server = core;
    bool known = session < server->presence_end;
    *silent_ms = known ? (server->service_us - server->presences[session].heard_us) / US_PER_MS : 0;
    return known && server->presences[session].client;
}

void presence_notify(void *context, uint32_t session, int cause, const RowView *row) {
    Server *server = context;
    Sessions *sessions = &server->state->sessions;
    if (!sessions_get(sessions, session))
        return;
    Presence *presence = &server->presences[session];
    Arena arena = {0};
    Enq__Notice notice = ENQ__NOTICE__INIT;
    notice.number = ++presence->notices;
    notice.cause = (Enq__Notice__Cause)cause;
    if (sessions->memo_bytes < REMEMBERED_BYTES_MAX)
        notice.row = row_message(row, &arena);
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.notice = &notice;
    Enq__Reply news = ENQ__REPLY__INIT;
    news.detail = &detail;
    Bytes frame = reply_encode(server, &news);
    sessions_remember(sessions, session, LANE_NOTICES, (notice.number - 1) % SESSION_NOTICES_MAX,
                      notice.number, frame, &server->commit.deltas);
    if (presence->client && !outbox_is_congested(server, presence->client, CLIENT_OUTPUT_BYTES_MAX))
        outbox_hold_frame(server, presence->client, frame, false);
    arena_free(&arena);
}

static void repeat_notices(Server *server, Client *client, const Session *session, uint64_t seen) {
    uint64_t last = server->presences[client->session].notices;
    uint64_t forgotten = last > SESSION_NOTICES_MAX ? last - SESSION_NOTICES_MAX : 0;
    for (uint64_t index = MAX_OF(seen, forgotten); index < last; index++) {
        const Memo *memo = session_memo(session, LANE_NOTICES, index % SESSION_NOTICES_MAX);
        if (memo && memo->id != 0)
            outbox_hold_frame(server, client, memo_bytes(memo), false);
    }
}

// Appended to other packed labels, they replace those that they name. Returns what is wrong.
const char *labels_append(Buffer *out, const Enq__Labels *labels) {
    const Bytes texts[] = {labels->user,   labels->client, labels->transaction,
                           labels->object, labels->host,   labels->process};
    for (size_t index = 0; index < ARRAY_COUNT(texts); index++) {
        if (texts[index].len > LABEL_BYTES_MAX)
            return "a label is longer than 128 bytes";
        if (!text_is_valid(texts[index]))
            return "a label is not valid UTF-8, or has a NUL";
    }
    Enq__Labels known = *labels;
    known.base.n_unknown_fields = 0;
    message_append(out, &known.base);
    return NULL;
}

// Stays near the number of sessions, so that arrays by number stay small.
static uint32_t free_number(Server *server) {
    const Sessions *sessions = &server->state->sessions;
    uint32_t highest = MIN_OF(sessions->count * 2 + 16, SESSIONS_MAX);
    do
        server->next_session = server->next_session % highest + 1;
    while (sessions_get(sessions, server->next_session));
    return server->next_session;
}

static uint32_t open_session(Server *server, const Client *client, const Enq__Hello *hello,
                             Enq__Reply *reply) {
    Sessions *sessions = &server->state->sessions;
    server->labels.len = 0;
    const char *problem = hello->labels ? labels_append(&server->labels, hello->labels) : NULL;
    if (hello->lease_ms != 0 &&
        (hello->lease_ms < LEASE_MS_MIN || hello->lease_ms > server->settings.max_lease_ms)) {
        char *text = arena_allocate(&server->arena, REASON_BYTES);
        snprintf(text, REASON_BYTES, "the lease must be from %d ms to enq/max_lease, %u ms",
                 LEASE_MS_MIN, server->settings.max_lease_ms);
        problem = text;
    }
    if (problem) {
        *reply = reply_of(server, reply->id, ENQ__RESULT__INVALID, problem);
        return 0;
    }
    if (sessions->count >= SESSIONS_MAX - (client->is_operator ? 0 : OPERATOR_SESSIONS_RESERVED)) {
        *reply = reply_of(server, reply->id, ENQ__RESULT__LIMIT_EXCEEDED, "too many sessions");
        return 0;
    }
    SessionProfile profile = {
        .identity = client->identity,
        .lease_ms = hello->lease_ms ? hello->lease_ms : server->settings.lease_ms,
        .labels = buffer_bytes(&server->labels),
    };
    const uint64_t secret[] = {server_random(server), server_random(server)};
    memcpy(profile.secret, secret, sizeof profile.secret);
    uint32_t number = free_number(server);
    sessions_open(sessions, number, &profile, &server->commit.deltas);
    make_room(server);
    server->presences[number] = (Presence){0};
    return number;
}

static uint32_t find_session(Server *server, const Client *client, Bytes key, Enq__Reply *reply) {
    uint32_t number = 0;
    for (size_t index = 0; key.len == SESSION_KEY_BYTES && index < NUMBER_BYTES; index++)
        number |= (uint32_t)key.data[index] << (8 * index);
    const Session *session = sessions_get(&server->state->sessions, number);
    if (!session ||
        CRYPTO_memcmp(session->profile.secret, key.data + NUMBER_BYTES, SESSION_SECRET_BYTES) != 0)
        *reply = reply_of(server, reply->id, ENQ__RESULT__SESSION_LOST,
                          "the session has ended, expired, or was lost with its table");
    else if (session->profile.identity != client->identity)
        *reply = reply_of(server, reply->id, ENQ__RESULT__NOT_PERMITTED,
                          "the session belongs to another certificate");
    else
        return number;
    return 0;
}

void presence_on_hello(Server *server, Client *client, const Enq__Request *request) {
    const Enq__Hello *hello = request->hello;
    Enq__Reply reply = reply_of(server, request->id, ENQ__RESULT__OK, NULL);
    uint32_t number = hello->session_key.len > 0
                          ? find_session(server, client, hello->session_key, &reply)
                          : open_session(server, client, hello, &reply);
    if (number == 0) {
        client->why_no_session = reply.result;
        outbox_hold(server, client, &reply);
        return;
    }
    Presence *presence = &server->presences[number];
    if (presence->client)
        client_drop(server, presence->client);
    presence->client = client;
    presence->heard_us = server->service_us;
    client->session = number;

    const Session *session = sessions_get(&server->state->sessions, number);
    uint8_t key[SESSION_KEY_BYTES];
    for (size_t index = 0; index < NUMBER_BYTES; index++)
        key[index] = (uint8_t)(number >> (8 * index));
    memcpy(key + NUMBER_BYTES, session->profile.secret, SESSION_SECRET_BYTES);
    Enq__Welcome welcome = ENQ__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.session_key = bytes_of(key, sizeof key);
    welcome.session = number;
    welcome.lease_ms = session->profile.lease_ms;
    welcome.table_id = server->state->record.table_id;
    welcome.epoch = server->state->record.epoch;
    reply_detail(server, &reply)->welcome = &welcome;
    outbox_hold(server, client, &reply);
    repeat_notices(server, client, session, hello->notices_seen);
}
