// What becomes of the calls that are under way when their session ends.
#include "proto/libenq/core/calls.h"

static const OwnAnswer SESSION_ENDED = {ENQ_SESSION_LOST, SESSION_LOST_MESSAGE};
static const OwnAnswer UNANSWERED = {ENQ_OUTCOME_UNKNOWN, UNANSWERED_MESSAGE};

static void void_uncollected_grants(ClientCore *core) {
    for (uint32_t slot = 0; slot < core->calls.reply_slot_count; slot++) {
        Call *call = core->calls.by_reply_slot[slot];
        if (!call_has_uncollected_grant(call))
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
    return call_changes_locks(call) && !call->effect.asks_for_locks && !named.dialog &&
           !named.update;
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
        call_let_go(core, call);
        call->maybe_ran = false;
    }
}

void calls_end_with_session(ClientCore *core, bool keeps_unsent) {
    void_uncollected_grants(core);
    losses_hit_all(core, LOSS_SESSION);
    EACH_RUNNING(call, core) {
        call_expect_nothing(&core->calls, call);
        if (keeps_unsent)
            send_again_if_harmless(core, call);
        bool is_goodbye = call->envelope.kind == ENQ__REQUEST__BODY_GOODBYE;
        bool is_first = call == TAILQ_FIRST(&core->calls.running);
        if (call->maybe_ran && is_goodbye)
            call_finish_locally(core, call, (OwnAnswer){ENQ_OK, ""});
        else if (call->maybe_ran && outlasts(core, call))
            call_finish_locally(core, call, UNANSWERED);
        else if (call->maybe_ran || !keeps_unsent || (is_goodbye && is_first))
            call_finish_locally(core, call, SESSION_ENDED);
        else
            call_ends_at_home(core, call);
    }
}
