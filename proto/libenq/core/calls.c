// A call on the wire: starting it, sending it again after a reconnect, and taking its reply.
#include "proto/libenq/core/calls.h"

static const OwnAnswer SERVER_TOO_OLD = {
    ENQ_INVALID, "the server is too old for a time to live, or for a request that names a grant; "
                 "upgrade it first"};

bool call_changes_locks(const Call *call) {
    Enq__Request__BodyCase kind = call->envelope.kind;
    return kind == ENQ__REQUEST__BODY_LOCK || kind == ENQ__REQUEST__BODY_RELEASE ||
           kind == ENQ__REQUEST__BODY_HAND_OVER;
}

// Only these replies are sure to have waited for the second copy. A deposed server answers others.
static bool proves_service(const Call *call) {
    return call_changes_locks(call) || call->envelope.kind == ENQ__REQUEST__BODY_HEARTBEAT ||
           call->envelope.kind == ENQ__REQUEST__BODY_CHECK_TOKEN;
}

static uint64_t wait_left_us(const ClientCore *core, const Call *call) {
    return call->wait_until_us > core->now_us ? call->wait_until_us - core->now_us : 0;
}

// A session in doubt may have ended, and a heartbeat is finding out. A call that has stayed unsent
// can then move to the next session, with no question whether it ran.
static bool is_held_back(ClientCore *core, const Call *call) {
    if (call->maybe_ran || call->envelope.kind == ENQ__REQUEST__BODY_CLUSTER)
        return false;
    core->calls.holds_back |=
        session_state(core) == ENQ_IN_DOUBT && call->envelope.kind != ENQ__REQUEST__BODY_GOODBYE;
    return core->calls.holds_back;
}

void call_send(ClientCore *core, Call *call) {
    if (core->connection == NO_CONNECTION || is_held_back(core, call))
        return;
    if (!call->maybe_ran && call->revision > core->session.revision) {
        call_finish_locally(core, call, SERVER_TOO_OLD);
        return;
    }
    Envelope *envelope = &call->envelope;
    envelope->wait_ms = (uint32_t)((wait_left_us(core, call) + US_PER_MS - 1) / US_PER_MS);
    envelope->waited_us = envelope->wait_ms ? core->now_us - call->started_us : 0;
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

void call_expect_nothing(Calls *calls, Call *call) {
    calls->prompt_count -= call->is_prompt;
    call->is_prompt = false;
    call->replies_due = 0;
}

void call_run(Calls *calls, Call *call) {
    call->running = true;
    calls->waiting_count += call->wait_until_us != 0;
    calls->due_us = MIN_OF(calls->due_us, call->deadline_us);
    TAILQ_INSERT_TAIL(&calls->running, call, in_running);
}

void call_stop(Calls *calls, Call *call) {
    call_expect_nothing(calls, call);
    call->running = false;
    calls->waiting_count -= call->wait_until_us != 0;
    TAILQ_REMOVE(&calls->running, call, in_running);
}

static void finish(ClientCore *core, Call *call, Received received) {
    call_stop(&core->calls, call);
    holdings_settle(core, call, received.reply);
    reply_slots_answer(core, call, received);
    reply_slots_recycle_if_over(&core->calls, call);
}

void call_finish_locally(ClientCore *core, Call *call, OwnAnswer answer) {
    call_stop(&core->calls, call);
    holdings_settle(core, call, &(Enq__Reply){.result = (Enq__Result)answer.result});
    reply_slots_answer_locally(core, call, answer, NULL);
    reply_slots_recycle_if_over(&core->calls, call);
}

// ---- Starting ----

static bool is_command(const Enq__Request *request) {
    return request->body_case == ENQ__REQUEST__BODY_CLUSTER &&
           request->cluster->command_case != ENQ__CLUSTER_REQUEST__COMMAND_STATUS &&
           request->cluster->command_case != ENQ__CLUSTER_REQUEST__COMMAND_VERIFY;
}

// A release with a delay does not count: its repetition could undo a renewal.
static bool frees_one_grant(const Enq__Request *request) {
    if (request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return request->release->serial > 0 && request->release->after_ms == 0;
    return request->body_case == ENQ__REQUEST__BODY_LOCK && request->lock->token > 0 &&
           request->lock->n_locks == 0;
}

// An older server would skip these fields, and report success for something else.
static uint8_t revision_needed(const Enq__Request *request) {
    if (request->body_case == ENQ__REQUEST__BODY_LOCK)
        return request->lock->ttl_ms > 0 || request->lock->token > 0;
    if (request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return request->release->serial > 0 || request->release->after_ms > 0;
    return request->body_case == ENQ__REQUEST__BODY_RENEW;
}

static void describe_call(ClientCore *core, Call *call, const Enq__Request *request) {
    const Enq__LockRequest *lock =
        request->body_case == ENQ__REQUEST__BODY_LOCK ? request->lock : NULL;
    uint64_t wait_us = lock ? lock->wait_ms * US_PER_MS : 0;
    call->name = call->envelope.id = next_id(core, call->envelope.slot);
    call->envelope.kind = request->body_case;
    call->envelope.give_up = ENQ__GIVE_UP__GO_ON;
    call->maybe_ran = false;
    call->started_us = core->now_us;
    call->wait_until_us = wait_us ? core->now_us + wait_us : 0;
    call->deadline_us = core->now_us + wait_us + call->options.timeout_ms * US_PER_MS;
    call->is_command = is_command(request);
    call->frees_one_grant = frees_one_grant(request);
    call->revision = revision_needed(request);
    holdings_describe(call, request);
}

bool call_ends_at_home(ClientCore *core, Call *call) {
    OwnAnswer answer = core->owners.with_loss ? losses_judge_request(core, call) : NO_OWN_ANSWER;
    if (!answer.message && core->owners.count >= LIBRARY_OWNERS_MAX &&
        call->effect.asks_for_locks && !call->effect.is_sessionless)
        answer = (OwnAnswer){ENQ_LIMIT_EXCEEDED, "too many owners of this client are not released"};
    if (answer.message)
        call_finish_locally(core, call, answer);
    return answer.message != NULL;
}

// NULL with the cause in `*problem`.
static Call *prepare(ClientCore *core, const Enq__Request *request, CallOptions options,
                     enq_result *problem) {
    Call *call = reply_slots_claim(&core->calls);
    *problem = call ? ENQ_INVALID : ENQ_LIMIT_EXCEEDED;
    if (!call)
        return NULL;
    codec_pack_body(&call->body, request);
    if (call->body.len > CLIENT_FRAME_BYTES_MAX - ENVELOPE_BYTES_MAX) {
        buffer_free(&call->body);
        reply_slots_unclaim(&core->calls, call);
        return NULL;
    }
    call->options = options;
    describe_call(core, call, request);
    call_run(&core->calls, call);
    return call;
}

enq_result client_core_start(ClientCore *core, const Enq__Request *request, CallOptions options,
                             enq_call *name) {
    Enq__Request__BodyCase kind = request->body_case;
    if (core->session.lost && (core->settings.one_session || kind == ENQ__REQUEST__BODY_GOODBYE))
        return ENQ_SESSION_LOST;
    enq_result problem;
    Call *call = prepare(core, request, options, &problem);
    if (!call)
        return problem;
    *name = call->name;
    if (call_ends_at_home(core, call))
        return ENQ_OK;
    if (core->session.lost)
        session_begin_anew(core);
    call_send(core, call);
    return ENQ_OK;
}

void calls_send_unsent(ClientCore *core) {
    core->calls.holds_back = false;
    EACH_RUNNING(call, core) {
        if (call->replies_due == 0)
            call_send(core, call);
    }
}

void calls_forget_connection(ClientCore *core) {
    EACH_RUNNING(call, core) {
        call_expect_nothing(&core->calls, call);
        if (call->is_command && call->maybe_ran)
            call_finish_locally(core, call,
                                (OwnAnswer){ENQ_OUTCOME_UNKNOWN, "the connection broke"});
    }
}

// ---- Replies ----

// The caller is told that its hand-over failed, so no update task will release the locks. The owner
// keeps its loss, because this release names nobody in the books.
static void release_handed_over(ClientCore *core, const OwnerId *owner) {
    Enq__Release release = ENQ__RELEASE__INIT;
    release.update_owner = bytes_of(owner->text, owner->len);
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_RELEASE, .release = &release};
    enq_result problem;
    Call *call = prepare(core, &request, (CallOptions){.keep_trying = true}, &problem);
    if (!call)
        return;
    call->effect.other.len = 0;
    call->deadline_us = NEVER;
    reply_slots_unclaim(&core->calls, call);
    call_send(core, call);
}

// The server has done as asked, but the owner had lost a lock by then.
static void finish_with_loss(ClientCore *core, Call *call, const Enq__Reply *reply,
                             OwnAnswer failure) {
    call_stop(&core->calls, call);
    if (call->envelope.kind == ENQ__REQUEST__BODY_HAND_OVER)
        release_handed_over(core, call->effect.update_owner);
    else
        holdings_settle(core, call, reply);
    reply_slots_answer_locally(core, call, failure, reply);
    reply_slots_recycle_if_over(&core->calls, call);
}

static void succeed(ClientCore *core, Call *call, Received received) {
    // The grant has lain unread for so long that it may be gone. Its second answer will tell.
    if (is_session_grant(call, received.reply->token) && session_state(core) != ENQ_SAFE &&
        call->envelope.give_up != ENQ__GIVE_UP__UNDO) {
        call_send(core, call);
        return;
    }
    OwnAnswer failure =
        core->owners.with_loss ? losses_judge_success(core, call, received.reply) : NO_OWN_ANSWER;
    bool said_goodbye = call->envelope.kind == ENQ__REQUEST__BODY_GOODBYE;
    if (failure.message)
        finish_with_loss(core, call, received.reply, failure);
    else
        finish(core, call, received);
    if (said_goodbye) {
        core->settings.one_session = true;
        session_lose(core);
    }
}

static void answer(ClientCore *core, Call *call, Received received) {
    Enq__Result result = received.reply->result;
    if (result < ENQ__RESULT__INVALID && proves_service(call))
        session_renewed(core, call->sent_us);

    // A grant that crossed a give-up on the wire is not the last word.
    if (--call->replies_due > 0 && result == ENQ__RESULT__OK)
        return;
    if (result == ENQ__RESULT__OK)
        succeed(core, call, received);
    else
        finish(core, call, received);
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

void calls_refuse_all(ClientCore *core, Received refusal) {
    EACH_RUNNING(call, core) {
        finish(core, call, refusal);
    }
}
