// Which owners hold locks, as far as the answers to their calls tell.
#include "proto/libenq/core/internal.h"

static void describe_lock_request(Effect *effect, const Enq__LockRequest *request) {
    effect->is_sessionless = request->detached || request->ttl_ms > 0;
    effect->asks_for_locks = request->n_locks > 0;
    owner_id_set(&effect->owner, request->owner);
    bool has_two_ids =
        request->update_owner.len > 0 && !bytes_equal(request->update_owner, request->owner);
    if (has_two_ids)
        owner_id_set(&effect->other, request->update_owner);
    effect->update_owner = has_two_ids ? &effect->other : &effect->owner;
    for (size_t i = 0; i < request->n_locks; i++) {
        const Enq__Lock *lock = request->locks[i];
        effect->promotions += lock->mode == ENQ__MODE__R;
        if (lock->mode < ENQ__MODE__R)
            effect->locks[lock->scope ? lock->scope & ENQ_SCOPE_BOTH : ENQ_SCOPE_UPDATE]++;
    }
    for (size_t i = 0; i < request->n_unlocks; i++) {
        uint32_t scope = request->unlocks[i]->scope;
        effect->unlocks[scope ? scope & ENQ_SCOPE_BOTH : ENQ_SCOPE_BOTH]++;
    }
}

void holdings_describe(Call *call, const Enq__Request *request) {
    Effect *effect = &call->effect;
    memset(effect, 0, offsetof(Effect, owner));
    effect->update_owner = &effect->other;
    effect->owner.len = effect->other.len = 0;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK) {
        describe_lock_request(effect, request->lock);
    } else if (request->body_case == ENQ__REQUEST__BODY_RELEASE) {
        owner_id_set(&effect->owner, request->release->owner);
        owner_id_set(&effect->other, request->release->update_owner);
    } else if (request->body_case == ENQ__REQUEST__BODY_HAND_OVER) {
        owner_id_set(&effect->other, request->hand_over->update_owner);
    } else if (call->options.checked) {
        owner_id_set(&effect->owner, call->options.checked[0]);
        owner_id_set(&effect->other, call->options.checked[1]);
        effect->checks_owners = true;
    }
}

NamedHolders holdings_named_by(const ClientCore *core, const Call *call) {
    const Effect *effect = &call->effect;
    Holder *dialog = holders_find(&core->owners, &effect->owner);
    bool is_one = effect->update_owner == &effect->owner;
    return (NamedHolders){dialog,
                          is_one ? dialog : holders_find(&core->owners, effect->update_owner)};
}

static void remove_if_empty(Holders *owners, NamedHolders named) {
    Holder *both[] = {named.dialog, named.update == named.dialog ? NULL : named.update};
    for (size_t i = 0; i < ARRAY_COUNT(both); i++)
        if (both[i] &&
            (both[i]->lock_count == 0 || !(both[i]->dialog_count | both[i]->update_count)))
            holders_remove(owners, both[i]);
}

static void add_locks(Holders *owners, const Effect *effect) {
    const uint32_t *locks = effect->locks;
    uint32_t dialog = locks[ENQ_SCOPE_DIALOG] + locks[ENQ_SCOPE_BOTH];
    uint32_t update = locks[ENQ_SCOPE_UPDATE] + locks[ENQ_SCOPE_BOTH];
    if (dialog > 0) {
        Holder *holder = holders_find_or_add(owners, &effect->owner);
        holder->dialog_count += dialog;
        holder->lock_count += dialog;
    }
    if (update > 0) {
        Holder *holder = holders_find_or_add(owners, effect->update_owner);
        holder->update_count += update;
        holder->lock_count +=
            effect->update_owner == &effect->owner ? locks[ENQ_SCOPE_UPDATE] : update;
    }
    // A promotion may split a row in two.
    Holder *promoter = effect->promotions ? holders_find(owners, &effect->owner) : NULL;
    if (promoter)
        promoter->lock_count += effect->promotions;
}

static void subtract(uint64_t *count, uint64_t amount) {
    *count -= MIN_OF(*count, amount);
}

// An owner with a loss is through with it when it has tried to unlock all that it took.
static void subtract_unlocks(Holders *owners, NamedHolders named, const uint32_t *unlocks,
                             size_t not_held) {
    const uint32_t *found = unlocks;
    uint32_t fewer[ENQ_SCOPE_BOTH + 1];
    if (not_held > 0 && loss_of(named) == LOSS_NONE) {
        for (int scope = ENQ_SCOPE_DIALOG; scope <= ENQ_SCOPE_BOTH; scope++)
            fewer[scope] = unlocks[scope] - (uint32_t)MIN_OF(unlocks[scope], not_held);
        found = fewer;
    }
    bool has_dialog = named.dialog && named.dialog->dialog_count > 0;
    bool has_update = named.update && named.update->update_count > 0;
    uint64_t either = found[ENQ_SCOPE_BOTH];
    if (has_dialog)
        subtract(&named.dialog->dialog_count, found[ENQ_SCOPE_DIALOG] + (has_update ? 0 : either));
    if (has_update)
        subtract(&named.update->update_count, found[ENQ_SCOPE_UPDATE] + (has_dialog ? 0 : either));
    if (named.dialog && named.dialog == named.update)
        subtract(&named.dialog->lock_count, either);
    remove_if_empty(owners, named);
}

static void clear_slots(Holders *owners, NamedHolders named) {
    if (named.dialog)
        named.dialog->dialog_count = 0;
    if (named.update)
        named.update->update_count = 0;
    remove_if_empty(owners, named);
}

static bool has_any(const uint32_t *by_scope) {
    return by_scope[ENQ_SCOPE_DIALOG] | by_scope[ENQ_SCOPE_UPDATE] | by_scope[ENQ_SCOPE_BOTH];
}

void holdings_settle(ClientCore *core, const Call *call, const Enq__Reply *reply) {
    const Effect *effect = &call->effect;
    Enq__Request__BodyCase kind = call->envelope.kind;
    enq_result result = (enq_result)reply->result;
    bool is_given_back = result == ENQ_OK || result == ENQ_SESSION_LOST;
    bool may_be_done = result == ENQ_OK || result == ENQ_OUTCOME_UNKNOWN;
    if (kind == ENQ__REQUEST__BODY_LOCK) {
        if (result == ENQ_OK && effect->asks_for_locks && !effect->is_sessionless)
            add_locks(&core->owners, effect);
        // A notice may have booked the owner ahead of this grant, and nobody would release it.
        if (result == ENQ_SESSION_LOST)
            remove_if_empty(&core->owners, holdings_named_by(core, call));
        if (has_any(effect->unlocks) && (effect->asks_for_locks ? result == ENQ_OK : is_given_back))
            subtract_unlocks(&core->owners, holdings_named_by(core, call), effect->unlocks,
                             reply->n_not_held);
    } else if ((kind == ENQ__REQUEST__BODY_RELEASE && is_given_back) ||
               (kind == ENQ__REQUEST__BODY_HAND_OVER && may_be_done)) {
        clear_slots(&core->owners, holdings_named_by(core, call));
    }
}

void holdings_take_back(ClientCore *core, const Call *call) {
    if (!call->effect.is_sessionless)
        subtract_unlocks(&core->owners, holdings_named_by(core, call), call->effect.locks, 0);
}
