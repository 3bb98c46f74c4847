#include "enqserver/replication/adoption.h"

#include "enqserver/replication/placement.h"

enum {
    TIMEOUTS_TO_PREPARE = 4,
    TIMEOUTS_TO_RECOVER = 20,
    TIMEOUTS_TO_REST_AFTER_A_FAILURE = 20,
};

static void end(Adoption *adoption) {
    adoption->stage = ADOPTION_NONE;
    adoption->recovers = adoption->old_is_dead = false;
    adoption->spare = adoption->feeds->successor = 0;
    adoption->order = (Order){0};
    decide_soon(adoption->context);
}

static void give_up(Adoption *adoption, const char *why) {
    LOG(adoption->context, ROLE, WARNING, "the replica is not changed: %s", why);
    order_answer(adoption->outbox, &adoption->order, ENQ__RESULT__REFUSED, why);
    Peer *spare = peer_named(adoption->peers, adoption->spare);
    if (spare && adoption_holds_batches(adoption) && !adoption->recovers)
        feed_stop(spare);
    adoption->rests_until_us = after_timeouts(adoption->context, TIMEOUTS_TO_REST_AFTER_A_FAILURE);
    end(adoption);
}

static void prepare(Adoption *adoption, Peer *spare, uint64_t table_id, bool old_is_dead,
                    Enq__Prepare message) {
    uint64_t epoch = MAX_OF(adoption->authority->record.epoch, spare->view.granted) + 1;
    if (old_is_dead && !adoption->authority->arbiter)
        epoch += EPOCHS_SKIPPED_FOR_THE_DEAD;
    if (adoption->node->state)
        feeds_send_batches(adoption->feeds);
    adoption->stage = ADOPTION_PREPARING;
    adoption->spare = spare->view.identity;
    adoption->from = adoption->authority->record;
    adoption->wanted = (Record){table_id, epoch, spare->view.identity};
    adoption->deadline_us = after_timeouts(
        adoption->context, adoption->recovers ? TIMEOUTS_TO_RECOVER : TIMEOUTS_TO_PREPARE);
    Enq__Record record = record_message(adoption->wanted);
    message.record = &record;
    channel_send(&spare->channel, PEER_MESSAGE(PREPARE, prepare, &message));
    decide_soon(adoption->context);
}

static void change_record(Adoption *adoption, const char *replica_host) {
    uint64_t old = adoption->authority->record.replica;
    if (!adoption->recovers && !adoption->authority->arbiter && old != 0 &&
        old != adoption->spare) {
        adoption->stage = ADOPTION_RETIRING;
        EACH_PEER (adoption->peers, peer) {
            peer->asked_to_retire = false;
        }
        return;
    }
    adoption->stage = ADOPTION_SWAPPING;
    ChangeKind kind = adoption->recovers ? CHANGE_RECOVER : CHANGE_ADOPT;
    authority_begin_change(adoption->authority,
                           (RecordChange){kind, adoption->wanted, adoption->from}, replica_host);
}

static void adopt(Adoption *adoption, Peer *spare, const char *why) {
    LOG(adoption->context, ROLE, INFO, "adopting the spare on %s: %s", spare->view.host, why);
    prepare(adoption, spare, adoption->node->state->record.table_id,
            adoption->authority->record.replica == 0, (Enq__Prepare)ENQ__PREPARE__INIT);
}

static bool may_hold_batches(Adoption *adoption) {
    const Peer *replica = replica_peer(adoption->peers);
    return !node_leads(adoption->node) || !replica || peer_is_silent(adoption->peers, replica) ||
           authority_proves_writable(adoption->authority);
}

static const char *why_not_now(const Adoption *adoption) {
    if (adoption->stage != ADOPTION_NONE)
        return "the replica is being changed already";
    if (adoption->context->stopping ||
        (adoption->node->role != ROLE_STANDBY && adoption->node->role != ROLE_PRIMARY))
        return "this server's role is changing";
    return NULL;
}

static const char *why_no_adoption(const Adoption *adoption, bool old_is_dead) {
    if (!authority_table_is_current(adoption->authority))
        return "this server does not hold the current table";
    if (!authority_is_sound(adoption->authority))
        return adoption->authority->problem;
    if (authority_disk_obstacle(adoption->authority))
        return authority_disk_obstacle(adoption->authority);
    if (adoption->authority->record.replica == 0 && !old_is_dead)
        return "the replica was declared dead on this host: repeat the command with --old-is-dead";
    if (!adoption->authority->arbiter && adoption->authority->record.replica != 0 &&
        !peer_named(adoption->peers, adoption->authority->record.replica))
        return "the old replica cannot be asked to retire: if it is gone for good, add "
               "--old-is-dead";
    return NULL;
}

const char *adoption_order(Adoption *adoption, Order order, const Enq__Adopt *request) {
    const char *problem = why_not_now(adoption);
    problem = problem ? problem : why_no_adoption(adoption, request->old_is_dead);
    if (problem)
        return problem;
    adoption->stage = ADOPTION_CHOOSING;
    adoption->order = order;
    adoption->spare = request->spare;
    adoption->old_is_dead = request->old_is_dead;
    adoption->deadline_us = after_timeouts(adoption->context, 1);
    decide_soon(adoption->context);
    return NULL;
}

const char *adoption_park(Adoption *adoption, Order order) {
    const char *problem = why_not_now(adoption);
    problem = problem ? problem : why_no_adoption(adoption, false);
    problem = problem ? problem : state_dir_problem(adoption->authority->dir);
    if (problem)
        return problem;
    LOG(adoption->context, ROLE, WARNING, "an operator asks to park the table");
    feeds_send_batches(adoption->feeds);
    adoption->order = order;
    adoption->from = adoption->authority->record;
    adoption->wanted = (Record){adoption->from.table_id, adoption->from.epoch + 1, 0};
    change_record(adoption, "");
    decide_soon(adoption->context);
    return NULL;
}

const char *adoption_disown(Adoption *adoption, uint64_t epoch) {
    Record record = adoption->authority->record;
    if (adoption->authority->arbiter)
        return "the arbiter holds the record, so the old replica needs no declaring dead";
    if (record.epoch > epoch)
        return "this host knows a higher epoch";
    if (adoption->stage != ADOPTION_NONE && !adoption->recovers)
        give_up(adoption, "an operator has declared the old replica dead");
    if (adoption->node->role == ROLE_LOADING || adoption->node->role == ROLE_INDEXING)
        role_stand_by(adoption->roles, "an operator has declared the replica dead");
    const char *problem = why_not_now(adoption);
    if (problem)
        return problem;
    // A host that is behind must not take its old table for one of this epoch.
    uint64_t table_id = record.epoch == epoch ? record.table_id : 0;
    LOG(adoption->context, ROLE, WARNING,
        "an operator has declared the replica of epoch %" PRIu64 " dead", epoch);
    bool is_on_disk = authority_learn(adoption->authority, (Record){table_id, epoch, 0});
    return is_on_disk ? NULL : authority_why_lost(adoption->authority);
}

const char *adoption_recover(Adoption *adoption, Order order, const Enq__Recover *request) {
    const Authority *authority = adoption->authority;
    const char *problem = why_not_now(adoption);
    if (problem)
        return problem;
    if (adoption->node->role == ROLE_PRIMARY)
        return "nothing is lost: this server has the table";
    if (authority_disk_obstacle(authority))
        return authority_disk_obstacle(authority);
    if (authority->arbiter && !authority->reachable)
        return authority->problem;
    Peer *chosen = peer_named(adoption->peers, authority->record.replica);
    if (chosen && peer_is_silent(adoption->peers, chosen))
        chosen = NULL;
    bool old_is_dead = !chosen;
    if (old_is_dead && !request->old_is_dead)
        return "the recorded replica cannot be asked, and may still hold a copy or the newest "
               "durable locks: if it is gone for good, add --old-is-dead";
    EACH_PEER (adoption->peers, peer) {
        bool usable = peer->view.identity != 0 && !peer_is_silent(adoption->peers, peer);
        if (old_is_dead && usable && (!chosen || peer->view.copy.epoch > chosen->view.copy.epoch))
            chosen = peer;
    }
    if (!chosen)
        return "no replicator is connected: start one first";
    LOG(adoption->context, ROLE, WARNING, "an operator asks to accept the loss of the table");
    adoption->recovers = true;
    adoption->order = order;
    Enq__Prepare message = ENQ__PREPARE__INIT;
    message.vouched_for = request->vouched_for;
    message.n_vouched_for = request->n_vouched_for;
    message.max_lease_ms = adoption->context->settings.max_lease_ms;
    message.is_only_server = authority->arbiter && authority->arbiter->starts_servers;
    prepare(adoption, chosen, 0, old_is_dead, message);
    return NULL;
}

static void recover_if_invited(Adoption *adoption) {
    Peer *replica = replica_peer(adoption->peers);
    if (!replica || !replica->view.recovers || why_not_now(adoption) ||
        adoption->node->role != ROLE_STANDBY || !authority_is_sound(adoption->authority) ||
        authority_disk_obstacle(adoption->authority))
        return;
    replica->view.recovers = false;
    adoption->recovers = true;
    Enq__Prepare message = ENQ__PREPARE__INIT;
    message.unattended = true;
    prepare(adoption, replica, 0, false, message);
}

void adoption_on_refusal(Adoption *adoption, Peer *peer, const char *reason) {
    bool stays = adoption->stage == ADOPTION_RETIRING && peer->asked_to_retire;
    peer->refuses_to_retire |= stays;
    if (stays || (adoption->stage == ADOPTION_PREPARING && peer->view.identity == adoption->spare))
        give_up(adoption, reason);
}

void adoption_on_waiting(Adoption *adoption, const Peer *peer) {
    if (adoption->stage == ADOPTION_PREPARING && peer->view.identity == adoption->spare)
        adoption->deadline_us =
            MAX_OF(adoption->deadline_us,
                   now_us(adoption->context) +
                       channel_timeout_us(&peer->channel, &adoption->context->timer));
}

// The Prepare may have been lost with it, even if the replicator has dialled again.
void adoption_on_link_lost(Adoption *adoption, const Peer *peer) {
    if (adoption->stage == ADOPTION_PREPARING && peer->view.identity == adoption->spare)
        adoption->deadline_us = 0;
}

static void choose(Adoption *adoption) {
    const char *problem = why_no_adoption(adoption, adoption->old_is_dead);
    Peer *spare = problem ? NULL : placement_best_spare(adoption->peers, adoption->spare);
    EACH_PEER (adoption->peers, peer) {
        bool filling = !peer_is_replica(adoption->peers, peer) && peer->feed.table.epoch != 0 &&
                       peer->feed.backed_up == 0 && !peer->view.disk_problem[0] &&
                       !peer_is_silent(adoption->peers, peer);
        if (filling)
            adoption->deadline_us = after_timeouts(adoption->context, 1);
    }
    if (problem)
        give_up(adoption, problem);
    else if (spare && may_hold_batches(adoption))
        adopt(adoption, spare, "an operator asks for it");
    else if (!spare && (now_us(adoption->context) >= adoption->deadline_us ||
                        !order_is_awaited(adoption->node, adoption->order)))
        give_up(adoption, adoption->spare ? "that replicator is not a connected spare"
                                          : "no spare is connected: start another enqreplicator");
}

// The server that has parked its table stays the primary, so only a new start ends the parking.
static void adopt_if_parked(Adoption *adoption) {
    if (adoption->node->role != ROLE_STANDBY || !authority_table_is_parked(adoption->authority) ||
        why_not_now(adoption) || why_no_adoption(adoption, true) ||
        now_us(adoption->context) < adoption->rests_until_us)
        return;
    Peer *spare = placement_best_spare(adoption->peers, 0);
    if (spare)
        adopt(adoption, spare, "the server has started with a parked table");
}

static void adopt_if_needed(Adoption *adoption) {
    if (why_not_now(adoption) || why_no_adoption(adoption, false))
        return;
    Peer *spare = placement_best_spare(adoption->peers, 0);
    const char *why = spare ? placement_why_replace(adoption->peers, spare) : NULL;
    if (spare && !why && now_us(adoption->context) >= adoption->rests_until_us)
        why = placement_why_part(adoption->peers, spare);
    if (why && may_hold_batches(adoption))
        adopt(adoption, spare, why);
}

static void await_preparation(Adoption *adoption) {
    const Peer *spare = peer_named(adoption->peers, adoption->spare);
    if (!spare || now_us(adoption->context) >= adoption->deadline_us) {
        give_up(adoption, "the replicator did not get ready");
        return;
    }
    Record prepared = spare->view.prepared;
    if (adoption->recovers && prepared.epoch >= adoption->wanted.epoch)
        adoption->wanted = prepared;
    if (!record_equal(prepared, adoption->wanted))
        return;
    change_record(adoption, spare->view.host);
}

// The old replica's answer is a view that names its successor, which becomes the record.
static ChangeStatus await_retirement(Adoption *adoption) {
    if (record_equal(adoption->authority->record, adoption->wanted))
        return CHANGE_DONE;
    if (!authority_table_is_current(adoption->authority))
        return CHANGE_LOST;
    Peer *old = peer_named(adoption->peers, adoption->authority->record.replica);
    if (old && !old->asked_to_retire) {
        Enq__Record successor = record_message(adoption->wanted);
        Enq__Retire retire = ENQ__RETIRE__INIT;
        retire.epoch = adoption->node->state->record.epoch;
        retire.successor = &successor;
        channel_send(&old->channel, PEER_MESSAGE(RETIRE, retire, &retire));
        old->asked_to_retire = true;
    }
    return CHANGE_PENDING;
}

static void go_on_if_in_doubt(Adoption *adoption) {
    if (!authority_is_in_doubt(adoption->authority) || !node_leads(adoption->node) ||
        adoption->wanted.replica == 0)
        return;
    LOG(adoption->context, ROLE, WARNING,
        "the record may name the replica or its successor, so both must acknowledge each change");
    adoption->stage = ADOPTION_IN_DOUBT;
    adoption->feeds->successor = adoption->spare;
}

bool adoption_stops_service(const Adoption *adoption) {
    if (adoption->stage != ADOPTION_IN_DOUBT)
        return adoption_has_begun(adoption) && authority_is_in_doubt(adoption->authority);
    const Peer *spare = peer_named(adoption->peers, adoption->spare);
    return !spare || !spare->feed.in_sync || peer_is_silent(adoption->peers, spare);
}

static void resume(Adoption *adoption) {
    LOG(adoption->context, ROLE, INFO,
        "the record names replicator %016" PRIx64 " in epoch %" PRIu64, adoption->wanted.replica,
        adoption->wanted.epoch);
    if (adoption->order.client != 0 && !adoption->recovers)
        placement_keep(adoption->peers, adoption->from.replica);
    adoption->settles_at_us = after_timeouts(adoption->context, 1);
    order_answer(adoption->outbox, &adoption->finished, ENQ__RESULT__OK, NULL);
    if (adoption->wanted.replica == 0)
        order_answer(adoption->outbox, &adoption->order, ENQ__RESULT__OK, NULL);
    adoption->finished = adoption->order;
    if (!adoption->recovers) {
        adoption->node->state->record = adoption->wanted;
        adoption->commit->backed_up = 0;
        verification_abandon(adoption->verification);
        if (adoption->node->role == ROLE_STANDBY)
            role_take_over(adoption->roles, adoption->wanted, ROLE_INDEXING);
    }
    end(adoption);
}

void adoption_decide(Adoption *adoption) {
    recover_if_invited(adoption);
    adopt_if_parked(adoption);
    if (adoption->stage == ADOPTION_NONE)
        adopt_if_needed(adoption);
    if (adoption->stage == ADOPTION_CHOOSING)
        choose(adoption);
    if (adoption->stage == ADOPTION_PREPARING)
        await_preparation(adoption);
    if (adoption->stage == ADOPTION_SWAPPING)
        go_on_if_in_doubt(adoption);
    ChangeStatus outcome = CHANGE_PENDING;
    if (adoption->stage == ADOPTION_RETIRING)
        outcome = await_retirement(adoption);
    else if (adoption->stage >= ADOPTION_SWAPPING)
        outcome = authority_take_outcome(adoption->authority);
    if (outcome == CHANGE_DONE)
        resume(adoption);
    else if (outcome == CHANGE_LOST)
        give_up(adoption, authority_why_lost(adoption->authority));
    // A standby may not be the server that takes the table over.
    const Peer *replica = replica_peer(adoption->peers);
    if (replica && replica->view.is_replica &&
        (replica->feed.in_sync || !node_leads(adoption->node)))
        order_answer(adoption->outbox, &adoption->finished, ENQ__RESULT__OK, NULL);
}
