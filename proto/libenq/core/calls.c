// A call on the wire: sending it, sending it again after a reconnect, and giving it up.
#include "proto/libenq/core/internal.h"

// The server remembers the replies to these, so they run once and can be given up.
static bool changes_locks(const Call *call) {
    Enq__Request__BodyCase kind = call->envelope.kind;
    return kind == ENQ__REQUEST__BODY_LOCK || kind == ENQ__REQUEST__BODY_RELEASE ||
           kind == ENQ__REQUEST__BODY_HAND_OVER;
}

// Only these replies are sure to have waited for the second copy. A deposed server answers others.
static bool proves_service(const Call *call) {
    return changes_locks(call) || call->envelope.kind == ENQ__REQUEST__BODY_HEARTBEAT ||
           call->envelope.kind == ENQ__REQUEST__BODY_CHECK_TOKEN;
}

static uint64_t wait_left_us(const ClientCore *core, const Call *call) {
    return call->wait_until_us > core->now_us ? call->wait_until_us - core->now_us : 0;
}

static void send_call(ClientCore *core, Call *call) {
    if (core->connection == NO_CONNECTION || call->resume_us)
        return;
    Envelope *envelope = &call->envelope;
    envelope->wait_ms = (uint32_t)((wait_left_us(core, call) + US_PER_MS - 1) / US_PER_MS);
    if (call->replies_due++ == 0)
        call->sent_us = core->now_us;
    if (!call->is_prompt && (envelope->wait_ms == 0 || envelope->give_up)) {
        session_expect_answer(core);
        call->is_prompt = true;
        core->calls.prompt_count++;
    }
    call->maybe_ran = true;
    codec_pack_frame(&core->frame, envelope, buffer_bytes(&call->body));
    core->driver->send(core->driver, core->connection, buffer_bytes(&core->frame));
}

static void expect_nothing(Calls *calls, Call *call) {
    calls->prompt_count -= call->is_prompt;
    call->is_prompt = false;
    call->replies_due = 0;
}

static void run(Calls *calls, Call *call) {
    call->running = true;
    calls->waiting_count += call->wait_until_us != 0;
    calls->due_us = MIN_OF(calls->due_us, call->deadline_us);
    TAILQ_INSERT_TAIL(&calls->running, call, in_running);
}

static void stop(Calls *calls, Call *call) {
    expect_nothing(calls, call);
    call->running = false;
    calls->waiting_count -= call->wait_until_us != 0;
    TAILQ_REMOVE(&calls->running, call, in_running);
}

static void finish(ClientCore *core, Call *call, Received received) {
    stop(&core->calls, call);
    reply_slots_answer(core, call, received);
    reply_slots_recycle_if_over(&core->calls, call);
}

static void finish_locally(ClientCore *core, Call *call, enq_result result, const char *message) {
    stop(&core->calls, call);
    reply_slots_answer_locally(core, call, result, message);
    reply_slots_recycle_if_over(&core->calls, call);
}

static bool is_command(const Enq__Request *request) {
    return request->body_case == ENQ__REQUEST__BODY_CLUSTER &&
           request->cluster->command_case != ENQ__CLUSTER_REQUEST__COMMAND_STATUS &&
           request->cluster->command_case != ENQ__CLUSTER_REQUEST__COMMAND_VERIFY;
}

static void describe_call(ClientCore *core, Call *call, const Enq__Request *request) {
    const Enq__LockRequest *lock =
        request->body_case == ENQ__REQUEST__BODY_LOCK ? request->lock : NULL;
    uint64_t wait_us = lock ? lock->wait_ms * US_PER_MS : 0;
    call->name = call->envelope.id = next_id(core, call->envelope.slot);
    call->envelope.kind = request->body_case;
    call->envelope.give_up = ENQ__GIVE_UP__GO_ON;
    call->maybe_ran = false;
    call->resume_us = 0;
    call->wait_until_us = wait_us ? core->now_us + wait_us : 0;
    call->deadline_us = core->now_us + wait_us + call->options.timeout_ms * US_PER_MS;
    call->is_command = is_command(request);

    bool is_sessionless = lock && (lock->detached || lock->ttl_ms > 0);
    core->session.may_hold_locks |= lock && lock->n_locks > 0 && !is_sessionless;
    // A session that never took a lock of its own can only be unlocking detached owners.
    call->outlasts = call->is_command || request->body_case == ENQ__REQUEST__BODY_HAND_OVER ||
                     is_sessionless || (changes_locks(call) && !core->session.may_hold_locks);
}

enq_result client_core_start(ClientCore *core, const Enq__Request *request, CallOptions options,
                             enq_call *name) {
    if (core->session.lost)
        return ENQ_SESSION_LOST;
    Call *call = reply_slots_claim(&core->calls);
    if (!call)
        return ENQ_LIMIT_EXCEEDED;
    codec_pack_body(&call->body, request);
    if (call->body.len > CLIENT_FRAME_BYTES_MAX - ENVELOPE_BYTES_MAX) {
        buffer_free(&call->body);
        reply_slots_unclaim(&core->calls, call);
        return ENQ_INVALID;
    }
    call->options = options;
    describe_call(core, call, request);
    run(&core->calls, call);
    send_call(core, call);
    *name = call->name;
    return ENQ_OK;
}

void calls_send_all(ClientCore *core) {
    for (Call *call = TAILQ_FIRST(&core->calls.running); call; call = TAILQ_NEXT(call, in_running))
        send_call(core, call);
}

// The body may finish `call`.
#define EACH_RUNNING(call, core)                                                                   \
    for (Call * (call) = TAILQ_FIRST(&(core)->calls.running), *following;                          \
         (call) && (following = TAILQ_NEXT(call, in_running), true); (call) = following)

void calls_forget_connection(ClientCore *core) {
    EACH_RUNNING(call, core) {
        expect_nothing(&core->calls, call);
        if (call->is_command && call->maybe_ran)
            finish_locally(core, call, ENQ_OUTCOME_UNKNOWN, "the connection broke");
    }
}

// ---- Replies ----

// The refusal is remembered under this id, so the next try needs a new one.
static void sit_out_quarantine(ClientCore *core, Call *call, const Enq__Reply *reply) {
    uint64_t pause_us = reply->detail ? reply->detail->retry_after_ms * US_PER_MS : 0;
    pause_us = MIN_OF(MAX_OF(pause_us, QUARANTINE_RETRY_US_MIN), wait_left_us(core, call));
    expect_nothing(&core->calls, call);
    call->maybe_ran = false;
    call->resume_us = core->now_us + pause_us;
    core->calls.due_us = MIN_OF(core->calls.due_us, call->resume_us);
}

static void resume(ClientCore *core, Call *call) {
    stop(&core->calls, call);
    call->resume_us = 0;
    call->envelope.id = next_id(core, call->envelope.slot);
    run(&core->calls, call);
    send_call(core, call);
}

static void answer(ClientCore *core, Call *call, Received received) {
    Enq__Result result = received.reply->result;
    if (result < ENQ__RESULT__INVALID && proves_service(call))
        session_renewed(core, call->sent_us);

    // A grant that crossed a give-up on the wire is not the last word.
    if (--call->replies_due > 0 && result == ENQ__RESULT__OK)
        return;
    if (result == ENQ__RESULT__QUARANTINED && !call->envelope.give_up &&
        wait_left_us(core, call) > 0) {
        sit_out_quarantine(core, call, received.reply);
        return;
    }
    bool said_goodbye = call->envelope.kind == ENQ__REQUEST__BODY_GOODBYE && !result;
    finish(core, call, received);
    if (said_goodbye)
        session_lose(core);
}

bool calls_received(ClientCore *core, Received received) {
    const Enq__Reply *reply = received.reply;
    uint32_t slot = reply->id % REPLY_SLOTS_MAX;
    Call *call = slot < core->calls.reply_slot_count ? core->calls.by_reply_slot[slot] : NULL;
    if (!call || call->envelope.id != reply->id || call->replies_due == 0)
        return false;
    // These two are about the session, unless an observer or an operator's command gets them.
    bool is_about_session = reply->result == ENQ__RESULT__SESSION_LOST ||
                            (reply->result == ENQ__RESULT__NOT_SERVING &&
                             call->envelope.kind != ENQ__REQUEST__BODY_CLUSTER);
    if (is_about_session && !core->settings.observe)
        return false;
    answer(core, call, received);
    return true;
}

// ---- Giving up ----

static void give_up(ClientCore *core, Call *call, Enq__GiveUp how) {
    if (call->envelope.give_up >= how)
        return;
    call->envelope.give_up = how;
    send_call(core, call);
}

void client_core_cancel(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call || call->answered)
        return;
    if (!call->maybe_ran) {
        finish_locally(core, call, ENQ_CANCELLED, "cancelled");
    } else if (changes_locks(call)) {
        uint64_t deadline_us = core->now_us + call->options.timeout_ms * US_PER_MS;
        call->deadline_us = MIN_OF(call->deadline_us, deadline_us);
        core->calls.due_us = MIN_OF(core->calls.due_us, call->deadline_us);
        give_up(core, call, ENQ__GIVE_UP__CANCEL);
    }
}

// The caller waits no longer. What may have changed a lock runs on until the server has its say.
static void let_go(ClientCore *core, Call *call) {
    call->deadline_us = NEVER;
    if (call->options.keep_trying)
        return;
    if (call->maybe_ran && changes_locks(call))
        give_up(core, call, ENQ__GIVE_UP__UNDO);
    else
        stop(&core->calls, call);
}

bool client_core_abandon(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call)
        return false;
    bool is_granted = !call->running && call->answer.result == ENQ_OK && call->answer.token != 0;
    if (is_granted && !call->options.keep_trying && !core->session.lost)
        run(&core->calls, call);
    if (call->running)
        let_go(core, call);
    reply_slots_unclaim(&core->calls, call);
    return true;
}

static void time_out(ClientCore *core, Call *call) {
    bool is_unknown = call->maybe_ran || call->options.keep_trying;
    Buffer text = {0};
    const char *opening = is_unknown               ? "no answer came"
                          : core->settings.observe ? "not reached"
                                                   : "no server is serving";
    buffer_append(&text, opening, strlen(opening));
    search_describe(core, &text);
    buffer_append(&text, "", 1);
    reply_slots_answer_locally(core, call, is_unknown ? ENQ_OUTCOME_UNKNOWN : ENQ_UNREACHABLE,
                               (const char *)text.data);
    buffer_free(&text);
    let_go(core, call);
}

void calls_time_out_all(ClientCore *core) {
    EACH_RUNNING(call, core) {
        if (call->deadline_us != NEVER)
            time_out(core, call);
    }
}

void calls_run_timers(ClientCore *core) {
    Calls *calls = &core->calls;
    if (calls->due_us > core->now_us)
        return;
    calls->due_us = NEVER;
    EACH_RUNNING(call, core) {
        if (call->deadline_us <= core->now_us)
            time_out(core, call);
        else if (call->resume_us && call->resume_us <= core->now_us)
            resume(core, call);
        if (call->running)
            calls->due_us =
                MIN_OF(calls->due_us, call->resume_us ? call->resume_us : call->deadline_us);
    }
}

void calls_refuse_all(ClientCore *core, Received refusal) {
    EACH_RUNNING(call, core) {
        finish(core, call, refusal);
    }
}

void calls_end_with_session(ClientCore *core) {
    EACH_RUNNING(call, core) {
        if (call->maybe_ran && call->envelope.kind == ENQ__REQUEST__BODY_GOODBYE)
            finish_locally(core, call, ENQ_OK, "");
        else if (call->maybe_ran && call->outlasts)
            finish_locally(core, call, ENQ_OUTCOME_UNKNOWN,
                           "the session was lost before the answer came");
        else
            finish_locally(core, call, ENQ_SESSION_LOST, SESSION_LOST_MESSAGE);
    }
}
