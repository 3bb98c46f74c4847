// Giving a call up: by a cancellation, by abandoning it, or at its deadline.
#include "proto/libenq/core/calls.h"

static void give_up(ClientCore *core, Call *call, Enq__GiveUp how) {
    if (call->envelope.give_up >= how)
        return;
    call->envelope.give_up = how;
    call_send(core, call);
}

void client_core_cancel(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call || call->answered)
        return;
    if (!call->maybe_ran) {
        call_finish_locally(core, call, (OwnAnswer){ENQ_CANCELLED, "cancelled"});
    } else if (call_changes_locks(call)) {
        uint64_t deadline_us = core->now_us + call->options.timeout_ms * US_PER_MS;
        call->deadline_us = MIN_OF(call->deadline_us, deadline_us);
        core->calls.due_us = MIN_OF(core->calls.due_us, call->deadline_us);
        give_up(core, call, ENQ__GIVE_UP__CANCEL);
    }
}

void call_let_go(ClientCore *core, Call *call) {
    call->deadline_us = NEVER;
    if (call->options.keep_trying)
        return;
    if (call->maybe_ran && call_changes_locks(call))
        give_up(core, call, ENQ__GIVE_UP__UNDO);
    else
        call_stop(&core->calls, call);
}

bool client_core_abandon(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call)
        return false;
    if (call_has_uncollected_grant(call) && !call->options.keep_trying) {
        if (call->maybe_ran) {
            holdings_take_back(core, call);
            call_run(&core->calls, call);
        } else { // Only the session that got it could have undone it.
            call->answer.kind = ENQ_LATE_ANSWER;
            events_push(&core->events, call->answer);
        }
    }
    if (call->running)
        call_let_go(core, call);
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
    call_let_go(core, call);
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
