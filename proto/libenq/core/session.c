// The session: its lease, its heartbeats, the watch for a silent server, and its notices.
#include "common/state/cluster_id.h"
#include "proto/libenq/core/internal.h"

static uint64_t safe_until_us(const ClientSession *session) {
    return session->renewed_us + session->lease_ms * US_PER_MS * SAFE_PERCENT_OF_LEASE / 100;
}

enq_state session_state(const ClientCore *core) {
    const ClientSession *session = &core->session;
    if (session->lost)
        return ENQ_LOST;
    if (session->key.len == 0)
        return ENQ_CONNECTING;
    return core->now_us < safe_until_us(session) ? ENQ_SAFE : ENQ_IN_DOUBT;
}

void session_welcomed(ClientCore *core, const Enq__Welcome *welcome, uint64_t hello_sent_us) {
    ClientSession *session = &core->session;
    if (session->key.len == 0)
        buffer_append(&session->key, welcome->session_key.data, welcome->session_key.len);
    session->number = welcome->session;
    session->lease_ms = welcome->lease_ms;
    session->revision = welcome->revision;
    session->table_id = welcome->table_id;
    core->cluster_id = cluster_id_of(welcome->table_id);
    session->epoch = welcome->epoch;
    session->renewed_us = MAX_OF(session->renewed_us, hello_sent_us);
}

static bool is_owed_an_answer(const ClientCore *core) {
    return core->calls.prompt_count > 0 || core->session.beat_id != 0;
}

void session_expect_answer(ClientCore *core) {
    if (!is_owed_an_answer(core))
        core->session.quiet_since_us = core->now_us;
}

void session_heard(ClientCore *core) {
    core->session.quiet_since_us = core->now_us;
    if (core->searching)
        search_end(core);
}

void session_renewed(ClientCore *core, uint64_t sent_us) {
    core->session.renewed_us = MAX_OF(core->session.renewed_us, sent_us);
    session_heard(core);
    if (core->calls.holds_back)
        calls_send_unsent(core);
}

static void report_state(ClientCore *core) {
    enq_state state = session_state(core);
    if (state == core->session.reported)
        return;
    core->session.reported = state;
    events_push(&core->events, (ClientEvent){.kind = ENQ_STATE_CHANGE, .state = state});
    if (state == ENQ_IN_DOUBT)
        losses_warn_all(core);
}

// The next session is sought only when a call needs it, so an idle client stays lost.
static void end_session(ClientCore *core, bool keeps_unsent) {
    core->session.lost = true;
    core->session.beat_id = 0;
    search_end(core);
    if (core->connection != NO_CONNECTION)
        core->driver->close(core->driver, core->connection);
    core->connection = NO_CONNECTION;
    report_state(core);
    calls_end_with_session(core, keeps_unsent);
    if (!TAILQ_EMPTY(&core->calls.running))
        session_begin_anew(core);
}

void session_lose(ClientCore *core) {
    end_session(core, !core->settings.one_session);
}

void client_core_forked(ClientCore *core) {
    end_session(core, false);
    losses_inherit_all(core);
    core->wants_pass = true;
}

void session_begin_anew(ClientCore *core) {
    buffer_free(&core->session.key);
    core->session = (ClientSession){.reported = ENQ_LOST};
    core->has_connected = false;
    core->round_ends_us = 0;
    search_begin(core);
}

static void take_notice(ClientCore *core, const Enq__Notice *notice, Bytes reply) {
    uint64_t expected = core->session.notices_seen + 1;
    if (notice->number < expected)
        return;
    if (notice->number > expected) {
        events_push(&core->events,
                    (ClientEvent){.kind = ENQ_NOTICE, .count = notice->number - expected});
        losses_hit_all(core, LOSS_UNKNOWN);
    }
    core->session.notices_seen = notice->number;
    events_push(&core->events, (ClientEvent){.kind = ENQ_NOTICE, .reply = reply});
    losses_take_notice(core, notice);
}

// Whatever arrives on the current connection that is not the answer to a call.
void session_received(ClientCore *core, Received received) {
    const Enq__Reply *reply = received.reply;
    ClientSession *session = &core->session;
    bool has_session = !core->settings.observe;
    if (has_session && reply->result == ENQ__RESULT__SESSION_LOST) {
        session_lose(core);
    } else if (has_session && reply->result == ENQ__RESULT__NOT_SERVING) {
        search_hang_up(core, "not serving");
    } else if (reply->id != 0 && reply->id == session->beat_id) {
        session->beat_id = 0;
        if (reply->result == ENQ__RESULT__OK)
            session_renewed(core, session->beat_sent_us);
    } else if (reply->detail && reply->detail->notice) {
        take_notice(core, reply->detail->notice, received.rich);
    } else if (reply->detail && reply->detail->hosts) {
        known_hosts_learn(core, reply, true);
    } else if (reply->id == 0 && core->settings.unasked && reply->detail &&
               !reply->detail->now_serving) {
        events_push(&core->events, (ClientEvent){.kind = ENQ_ANSWER, .reply = received.rich});
    }
}

uint64_t session_beat_interval_us(const ClientCore *core) {
    uint64_t longest_us = core->calls.waiting_count > 0 ? WAITING_BEAT_US : IDLE_BEAT_US;
    return MIN_OF(core->session.lease_ms * US_PER_MS / BEATS_PER_LEASE, longest_us);
}

static bool is_attached(const ClientCore *core) {
    return core->connection != NO_CONNECTION && !core->settings.observe;
}

static uint64_t beat_due_us(const ClientCore *core) {
    const ClientSession *session = &core->session;
    if (!is_attached(core) || session->beat_id != 0)
        return NEVER;
    return MAX_OF(session->renewed_us, session->beat_sent_us) + session_beat_interval_us(core);
}

static uint64_t suspicion_due_us(const ClientCore *core) {
    if (!is_attached(core) || core->searching || !is_owed_an_answer(core))
        return NEVER;
    return core->session.quiet_since_us + SILENCE_US;
}

static void send_beat(ClientCore *core) {
    ClientSession *session = &core->session;
    session_expect_answer(core);
    session->beat_id = next_id(core, 0);
    session->beat_sent_us = core->now_us;
    Envelope envelope = {.id = session->beat_id, .kind = ENQ__REQUEST__BODY_HEARTBEAT};
    // The server may then free the memory that a burst of calls has taken.
    Enq__Heartbeat heartbeat = ENQ__HEARTBEAT__INIT;
    if (core->calls.reply_slot_count > REPLY_SLOTS_ASSURED)
        heartbeat.confirmed_below = reply_slots_lowest_id(&core->calls, session->beat_id);
    uint8_t body[1 + VARINT_BYTES_MAX];
    codec_pack_frame(&core->frame, &envelope,
                     bytes_of(body, enq__heartbeat__pack(&heartbeat, body)));
    core->driver->send(core->driver, core->connection, buffer_bytes(&core->frame));
}

void session_run_timers(ClientCore *core) {
    ClientSession *session = &core->session;
    bool is_suspicious = suspicion_due_us(core) <= core->now_us;
    // A server that is only slow over one request clears itself by answering the heartbeat.
    if (beat_due_us(core) <= core->now_us || (is_suspicious && session->beat_id == 0))
        send_beat(core);
    if (is_suspicious)
        search_begin(core);
    report_state(core);
}

uint64_t session_due_us(const ClientCore *core) {
    const ClientSession *session = &core->session;
    if (session_state(core) != session->reported)
        return core->now_us;
    uint64_t doubt_us = session->reported == ENQ_SAFE ? safe_until_us(session) : NEVER;
    uint64_t beat_us = beat_due_us(core);
    uint64_t suspicion_us = suspicion_due_us(core);
    return MIN_OF(doubt_us, MIN_OF(beat_us, suspicion_us));
}
