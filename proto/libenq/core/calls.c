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

// A session in doubt may have ended, and a heartbeat is finding out. A call that has stayed unsent
// can then move to the next session, with no question whether it ran.
static bool is_held_back(ClientCore *core, const Call *call) {
    if (call->maybe_ran || call->envelope.kind == ENQ__REQUEST__BODY_CLUSTER)
        return false;
    core->calls.holds_back |=
        session_state(core) == ENQ_IN_DOUBT && call->envelope.kind != ENQ__REQUEST__BODY_GOODBYE;
    return core->calls.holds_back;
}

static void send_call(ClientCore *core, Call *call) {
    if (core->connection == NO_CONNECTION || is_held_back(core, call))
        return;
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
    holdings_settle(core, call, received.reply);
    reply_slots_answer(core, call, received);
    reply_slots_recycle_if_over(&core->calls, call);
}

static void finish_locally(ClientCore *core, Call *call, OwnAnswer answer) {
    stop(&core->calls, call);
    holdings_settle(core, call, &(Enq__Reply){.result = (Enq__Result)answer.result});
    reply_slots_answer_locally(core, call, answer, NULL);
    reply_slots_recycle_if_over(&core->calls, call);
}

// The body may finish `call`.
#define EACH_RUNNING(call, core)                                                                   \
    for (Call * (call) = TAILQ_FIRST(&(core)->calls.running), *following;                          \
         (call) && (following = TAILQ_NEXT(call, in_running), true); (call) = following)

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
    holdings_describe(call, request);
}

// True if the call is over without having been sent.
static bool ends_at_home(ClientCore *core, Call *call) {
    OwnAnswer answer = core->owners.with_loss ? losses_judge_request(core, call) : NO_OWN_ANSWER;
    if (!answer.message && core->owners.count >= LIBRARY_OWNERS_MAX &&
        call->effect.asks_for_locks && !call->effect.is_sessionless)
        answer = (OwnAnswer){ENQ_LIMIT_EXCEEDED, "too many owners of this client are not released"};
    if (answer.message)
        finish_locally(core, call, answer);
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
    run(&core->calls, call);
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
    if (ends_at_home(core, call))
        return ENQ_OK;
    if (core->session.lost)
        session_begin_anew(core);
    send_call(core, call);
    return ENQ_OK;
}

void calls_send_unsent(ClientCore *core) {
    core->calls.holds_back = false;
    EACH_RUNNING(call, core) {
        if (call->replies_due == 0)
            send_call(core, call);
    }
}

void calls_forget_connection(ClientCore *core) {
    EACH_RUNNING(call, core) {
        expect_nothing(&core->calls, call);
        if (call->is_command && call->maybe_ran)
            finish_locally(core, call, (OwnAnswer){ENQ_OUTCOME_UNKNOWN, "the connection broke"});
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
    send_call(core, call);
}

// The server has done as asked, but the owner had lost a lock by then.
static void finish_with_loss(ClientCore *core, Call *call, const Enq__Reply *reply,
                             OwnAnswer failure) {
    stop(&core->calls, call);
    if (call->envelope.kind == ENQ__REQUEST__BODY_HAND_OVER)
        release_handed_over(core, call->effect.update_owner);
    else
        holdings_settle(core, call, reply);
    reply_slots_answer_locally(core, call, failure, reply);
    reply_slots_recycle_if_over(&core->calls, call);
}

static bool is_session_grant(const Call *call, uint64_t token) {
    return token != 0 && !call->effect.is_sessionless;
}

static void succeed(ClientCore *core, Call *call, Received received) {
    // The grant has lain unread for so long that it may be gone. Its second answer will tell.
    if (is_session_grant(call, received.reply->token) && session_state(core) != ENQ_SAFE &&
        call->envelope.give_up != ENQ__GIVE_UP__UNDO) {
        send_call(core, call);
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
        finish_locally(core, call, (OwnAnswer){ENQ_CANCELLED, "cancelled"});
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

static bool has_uncollected_grant(const Call *call) {
    return call->claimed && !call->running && call->answer.result == ENQ_OK &&
           call->answer.token != 0;
}

bool client_core_abandon(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call)
        return false;
    if (has_uncollected_grant(call) && !call->options.keep_trying) {
        if (call->maybe_ran) {
            holdings_take_back(core, call);
            run(&core->calls, call);
        } else { // Only the session that got it could have undone it.
            call->answer.kind = ENQ_LATE_ANSWER;
            events_push(&core->events, call->answer);
        }
    }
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
    OwnAnswer answer = {is_unknown ? ENQ_OUTCOME_UNKNOWN : ENQ_UNREACHABLE, (char *)text.data};
    reply_slots_answer_locally(core, call, answer, NULL);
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
        if (call->running)
            calls->due_us = MIN_OF(calls->due_us, call->deadline_us);
    }
}

void calls_refuse_all(ClientCore *core, Received refusal) {
    EACH_RUNNING(call, core) {
        finish(core, call, refusal);
    }
}

// ---- The end of a session ----

static const OwnAnswer SESSION_ENDED = {ENQ_SESSION_LOST, SESSION_LOST_MESSAGE};
static const OwnAnswer UNANSWERED = {ENQ_OUTCOME_UNKNOWN, UNANSWERED_MESSAGE};

static void void_uncollected_grants(ClientCore *core) {
    for (uint32_t slot = 0; slot < core->calls.reply_slot_count; slot++) {
        Call *call = core->calls.by_reply_slot[slot];
        if (!has_uncollected_grant(call))
            continue;
        call->maybe_ran = false;
        if (is_session_grant(call, call->answer.token)) {
            holdings_take_back(core, call);
            reply_slots_correct(core, call, SESSION_ENDED);
        }
    }
}

// Whether its effect does not end with the session.
static bool outlasts(const ClientCore *core, const Call *call) {
    if (call->is_command || call->effect.is_sessionless ||
        call->envelope.kind == ENQ__REQUEST__BODY_HAND_OVER)
        return true;
    NamedHolders named = holdings_named_by(core, call);
    return changes_locks(call) && !call->effect.asks_for_locks && !named.dialog && !named.update;
}

// What does not depend on the session, and does no harm if it runs twice, goes on in the next one.
static void send_again_if_harmless(ClientCore *core, Call *call) {
    Enq__Request__BodyCase kind = call->envelope.kind;
    if (kind == ENQ__REQUEST__BODY_RENEW || kind == ENQ__REQUEST__BODY_CHECK_TOKEN) {
        call->maybe_ran = false;
    } else if (call->maybe_ran && call->frees_one_grant && call->options.keep_trying &&
               !call->envelope.give_up && outlasts(core, call)) {
        // Its second answer cannot tell a lock that was lost from one that the first has freed.
        if (call->deadline_us != NEVER)
            reply_slots_answer_locally(core, call, UNANSWERED, NULL);
        let_go(core, call);
        call->maybe_ran = false;
    }
}

void calls_end_with_session(ClientCore *core, bool keeps_unsent) {
    void_uncollected_grants(core);
    losses_hit_all(core, LOSS_SESSION);
    EACH_RUNNING(call, core) {
        expect_nothing(&core->calls, call);
        if (keeps_unsent)
            send_again_if_harmless(core, call);
        bool is_goodbye = call->envelope.kind == ENQ__REQUEST__BODY_GOODBYE;
        bool is_first = call == TAILQ_FIRST(&core->calls.running);
        if (call->maybe_ran && is_goodbye)
            finish_locally(core, call, (OwnAnswer){ENQ_OK, ""});
        else if (call->maybe_ran && outlasts(core, call))
            finish_locally(core, call, UNANSWERED);
        else if (call->maybe_ran || !keeps_unsent || (is_goodbye && is_first))
            finish_locally(core, call, SESSION_ENDED);
        else
            ends_at_home(core, call);
    }
}
