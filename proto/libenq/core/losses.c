// Owners that have lost locks. Such an owner gets no new lock, and cannot hand over or commit,
// until it is released or has unlocked all that it took. So nothing carries on unawares.
//
// What an owner of a lost session gives back never reaches the server. Its id may hold locks there
// by now, for another process or for the parent of this one.
#include "common/wire/frame.h"
#include "proto/libenq/core/internal.h"

static const char *const explanations[] = {
    [LOSS_DELETED] = "an operator has deleted a lock of this owner: release the owner",
    [LOSS_PROMOTED] = "another owner's promotion has ended a lock of this owner: release the owner",
    [LOSS_RELEASED] = "another session has released this owner: release it here too",
    [LOSS_UNKNOWN] = "too many locks were taken from this session to tell whose: release the owner",
    [LOSS_SESSION] = "the session that held the locks has ended, or belongs to the parent process",
};

static void call_back(const ClientCore *core, const Holder *holder, enq_state state) {
    if (core->settings.on_doubt)
        core->settings.on_doubt(core->settings.doubt_context, holder->id.text, state);
}

static void lose(ClientCore *core, Holder *holder, Loss loss) {
    Loss before = holder->loss;
    if (before == LOSS_NONE || loss == LOSS_SESSION)
        holders_set_loss(&core->owners, holder, loss);
    if (before == LOSS_NONE)
        call_back(core, holder, ENQ_LOST);
}

void losses_hit_all(ClientCore *core, Loss loss) {
    EACH_HOLDER(holder, &core->owners) {
        lose(core, holder, loss);
    }
}

// The threads that would release these may not exist in the child, so they must not fail its pings.
void losses_inherit_all(ClientCore *core) {
    EACH_HOLDER(holder, &core->owners) {
        holder->is_inherited = true;
    }
    core->owners.inherited = core->owners.count;
}

void losses_warn_all(ClientCore *core) {
    EACH_HOLDER(holder, &core->owners) {
        if (holder->loss == LOSS_NONE)
            call_back(core, holder, ENQ_IN_DOUBT);
    }
}

static bool awaits_a_grant(const ClientCore *core, const OwnerId *id) {
    const Call *call;
    TAILQ_FOREACH (call, &core->calls.running, in_running) {
        const Effect *effect = &call->effect;
        if (call->maybe_ran && effect->asks_for_locks && !effect->is_sessionless &&
            !call->envelope.give_up &&
            (owner_ids_match(id, &effect->owner) || owner_ids_match(id, effect->update_owner)))
            return true;
    }
    return false;
}

// After a reconnect, a notice comes before the repeated answer of the grant that it is about.
static void lose_by_id(ClientCore *core, Bytes owner, Loss loss) {
    OwnerId id;
    owner_id_set(&id, owner);
    Holder *holder = holders_find(&core->owners, &id);
    if (holder || awaits_a_grant(core, &id))
        lose(core, holder ? holder : holders_find_or_add(&core->owners, &id), loss);
}

void losses_take_notice(ClientCore *core, const Enq__Notice *notice) {
    const Enq__Row *row = notice->row;
    if (!row) {
        losses_hit_all(core, LOSS_UNKNOWN);
        return;
    }
    Loss loss = notice->cause == ENQ__NOTICE__CAUSE__PROMOTED   ? LOSS_PROMOTED
                : notice->cause == ENQ__NOTICE__CAUSE__RELEASED ? LOSS_RELEASED
                                                                : LOSS_DELETED;
    lose_by_id(core, row->owner, loss);
    lose_by_id(core, row->update_owner, loss);
}

static OwnAnswer failure_for(Loss loss) {
    return (OwnAnswer){loss == LOSS_SESSION ? ENQ_SESSION_LOST : ENQ_NOT_HELD, explanations[loss]};
}

static bool went_with_session(const Holder *holder) {
    return holder && holder->loss == LOSS_SESSION;
}

// Leaves in the request only what the server has to do. True if that is nothing.
static bool release_locally(ClientCore *core, Call *call, NamedHolders named) {
    Arena arena = {0};
    Enq__Release *release =
        frame_decode(&enq__release__descriptor, buffer_bytes(&call->body), &arena);
    if (went_with_session(named.dialog))
        release->owner.len = 0;
    if (went_with_session(named.update))
        release->update_owner.len = 0;
    bool is_done = release->owner.len == 0 && release->update_owner.len == 0;
    call->body.len = 0;
    message_append(&call->body, &release->base);
    arena_free(&arena);
    holdings_settle(core, call, &(Enq__Reply){0});
    return is_done;
}

// The calls that are started right behind the release must not fail.
static void forgive(Holders *owners, NamedHolders named) {
    bool is_one = named.dialog == named.update;
    if (named.dialog && (is_one || named.dialog->update_count == 0))
        holders_set_loss(owners, named.dialog, LOSS_NONE);
    if (named.update && named.update->dialog_count == 0)
        holders_set_loss(owners, named.update, LOSS_NONE);
}

OwnAnswer losses_judge_request(ClientCore *core, Call *call) {
    NamedHolders named = holdings_named_by(core, call);
    Loss loss = loss_of(named);
    if (loss == LOSS_NONE)
        return NO_OWN_ANSWER;
    if (call->envelope.kind == ENQ__REQUEST__BODY_RELEASE) {
        if (loss == LOSS_SESSION)
            return release_locally(core, call, named) ? (OwnAnswer){ENQ_OK, ""} : NO_OWN_ANSWER;
        forgive(&core->owners, named);
        return NO_OWN_ANSWER;
    }
    bool only_unlocks =
        call->envelope.kind == ENQ__REQUEST__BODY_LOCK && !call->effect.asks_for_locks;
    if (only_unlocks && loss != LOSS_SESSION)
        return NO_OWN_ANSWER;
    // As the server would say, if the request had been quicker than the notice.
    if (loss == LOSS_PROMOTED && call->effect.promotions > 0)
        return (OwnAnswer){ENQ_NO_OPTIMISTIC_LOCK, explanations[loss]};
    return failure_for(loss);
}

OwnAnswer losses_judge_success(const ClientCore *core, const Call *call, const Enq__Reply *reply) {
    Enq__Request__BodyCase kind = call->envelope.kind;
    if (kind == ENQ__REQUEST__BODY_HEARTBEAT && !call->effect.checks_owners)
        return client_core_status(core).owners_of_lost_sessions > 0 ? failure_for(LOSS_SESSION)
                                                                    : NO_OWN_ANSWER;
    bool misleads = kind == ENQ__REQUEST__BODY_LOCK
                        ? !call->effect.asks_for_locks && reply->n_not_held > 0
                    : kind == ENQ__REQUEST__BODY_HAND_OVER ? call->claimed && !call->answered
                                                           : call->effect.checks_owners;
    Loss loss = misleads ? loss_of(holdings_named_by(core, call)) : LOSS_NONE;
    return loss == LOSS_NONE ? NO_OWN_ANSWER : failure_for(loss);
}

enq_state client_core_owner_state(const ClientCore *core, Bytes owner) {
    OwnerId id;
    owner_id_set(&id, owner);
    const Holder *holder = holders_find(&core->owners, &id);
    if (!holder)
        return ENQ_NO_LOCKS;
    return holder->loss == LOSS_NONE ? session_state(core) : ENQ_LOST;
}
