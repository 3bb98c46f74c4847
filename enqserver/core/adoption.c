// Changing the replica: hold the batches, prepare a level spare, change the record, and go on in a
// new epoch. Accepting a loss takes the same steps, with a table that the replicator makes.
#include "enqserver/core/internal.h"

enum {
    TIMEOUTS_TO_PREPARE = 4,
    TIMEOUTS_TO_STAY_AS_ORDERED = 20,
    TIMEOUTS_LEVEL_BEFORE_A_MOVE = 2,
};

static uint64_t after_timeouts(const Server *server, uint64_t timeouts) {
    return server_now_us(server) + timeouts * server->timer.timeout_us;
}

static void end(Server *server) {
    Adoption *adoption = &server->adoption;
    *adoption =
        (Adoption){.stay_until_us = adoption->stay_until_us, .finished = adoption->finished};
    server->decide_at_us = 0;
}

static void give_up(Server *server, const char *why) {
    Adoption *adoption = &server->adoption;
    LOG(server, ROLE, WARNING, "the replica is not changed: %s", why);
    order_answer(server, &adoption->order, ENQ__RESULT__REFUSED, why);
    Peer *spare = peer_named(server, adoption->spare);
    if (spare && adoption_holds_batches(server) && !adoption->recovers)
        feed_stop(spare);
    adoption->stay_until_us = after_timeouts(server, TIMEOUTS_TO_STAY_AS_ORDERED);
    end(server);
}

static bool is_ready_spare(const Server *server, const Peer *peer) {
    return !peer_is_replica(server, peer) && !peer->view.is_replica && peer->feed.level &&
           peer->feed.backed_up > 0 && record_equal(peer->feed.table, server->state->record) &&
           !peer_is_silent(server, peer);
}

// One on another host if there is one, so that no single host holds both copies.
static Peer *best_spare(Server *server, uint64_t identity) {
    Peer *best = NULL;
    EACH_PEER (server, peer) {
        if (!is_ready_spare(server, peer) || (identity != 0 && peer->view.identity != identity))
            continue;
        // One that misses its pings may be on the host that has just failed.
        bool prompt =
            timer_silence_us(&server->timer, peer->channel.heard_us) < server->timer.timeout_us / 2;
        if (prompt && (!best || peer_shares_host(server, best)))
            best = peer;
    }
    return best;
}

static void prepare(Server *server, Peer *spare, uint64_t table_id, bool old_is_dead) {
    Adoption *adoption = &server->adoption;
    uint64_t epoch = MAX_OF(server->authority.record.epoch, spare->view.granted) + 1;
    if (old_is_dead && !server->authority.arbiter)
        epoch += EPOCHS_SKIPPED_FOR_THE_DEAD;
    if (server->state)
        feeds_send_batches(server);
    adoption->stage = ADOPTION_PREPARING;
    adoption->spare = spare->view.identity;
    adoption->from = server->authority.record;
    adoption->wanted = (Record){table_id, epoch, spare->view.identity};
    adoption->deadline_us = after_timeouts(server, adoption->recovers ? TIMEOUTS_TO_STAY_AS_ORDERED
                                                                      : TIMEOUTS_TO_PREPARE);
    Enq__Record record = record_message(adoption->wanted);
    Enq__Prepare message = ENQ__PREPARE__INIT;
    message.record = &record;
    channel_send(&spare->channel, PEER_MESSAGE(PREPARE, prepare, &message));
    server->decide_at_us = 0;
}

static void adopt(Server *server, Peer *spare, const char *why) {
    LOG(server, ROLE, INFO, "adopting the spare on %s: %s", spare->view.host, why);
    prepare(server, spare, server->state->record.table_id, server->authority.record.replica == 0);
}

static const char *why_not_now(const Server *server) {
    if (server->store)
        return "this server replicates into a store, and has no replica";
    if (server->adoption.stage != ADOPTION_NONE)
        return "the replica is being changed already";
    if (server->stopping || (server->role != ROLE_STANDBY && server->role != ROLE_PRIMARY))
        return "this server's role is changing";
    return NULL;
}

static const char *why_no_adoption(const Server *server, bool old_is_dead) {
    if (!role_holds_table(server))
        return "this server does not hold the current table";
    if (!authority_is_sound(server))
        return server->authority.problem;
    if (server->authority.record.replica == 0 && !old_is_dead)
        return "the replica was declared dead on this host: repeat the command with --old-is-dead";
    if (!server->authority.arbiter && server->authority.record.replica != 0 &&
        !peer_named(server, server->authority.record.replica))
        return "the old replica cannot be asked to retire: if it is gone for good, add "
               "--old-is-dead";
    return NULL;
}

const char *adoption_order(Server *server, Order order, const Enq__Adopt *request) {
    const char *problem = why_not_now(server);
    problem = problem ? problem : why_no_adoption(server, request->old_is_dead);
    if (problem)
        return problem;
    Adoption *adoption = &server->adoption;
    adoption->stage = ADOPTION_CHOOSING;
    adoption->order = order;
    adoption->spare = request->spare;
    adoption->old_is_dead = request->old_is_dead;
    adoption->deadline_us = after_timeouts(server, 1);
    server->decide_at_us = 0;
    return NULL;
}

const char *adoption_disown(Server *server, uint64_t epoch) {
    Record record = server->authority.record;
    if (server->authority.arbiter)
        return "the arbiter holds the record, so the old replica needs no declaring dead";
    if (record.epoch > epoch)
        return "this host knows a higher epoch";
    if (server->adoption.stage != ADOPTION_NONE && !server->adoption.recovers)
        give_up(server, "an operator has declared the old replica dead");
    if (server->role == ROLE_LOADING || server->role == ROLE_INDEXING)
        role_stand_by(server, "an operator has declared the replica dead");
    const char *problem = why_not_now(server);
    if (problem)
        return problem;
    // A host that is behind must not take its old table for one of this epoch.
    uint64_t table_id = record.epoch == epoch ? record.table_id : 0;
    LOG(server, ROLE, WARNING, "an operator has declared the replica of epoch %" PRIu64 " dead",
        epoch);
    authority_learn(server, (Record){table_id, epoch, 0}, 0);
    return NULL;
}

const char *adoption_recover(Server *server, Order order, const Enq__Recover *request) {
    const Authority *authority = &server->authority;
    const char *problem = why_not_now(server);
    if (problem)
        return problem;
    if (server->role == ROLE_PRIMARY)
        return "nothing is lost: this server has the table";
    if (authority->arbiter && !authority->reachable)
        return authority->problem;
    Peer *chosen = peer_named(server, authority->record.replica);
    bool old_is_dead = !chosen;
    if (old_is_dead && authority->arbiter && !request->old_is_dead)
        return "the recorded replica cannot be asked, and may still hold a copy: if it is gone "
               "for good, add --old-is-dead";
    EACH_PEER (server, peer) {
        bool usable = peer->view.identity != 0 && !peer_is_silent(server, peer);
        if (old_is_dead && usable && (!chosen || peer->view.copy.epoch > chosen->view.copy.epoch))
            chosen = peer;
    }
    if (!chosen)
        return "no replicator is connected: start one first";
    LOG(server, ROLE, WARNING, "an operator asks to accept the loss of the table");
    server->adoption.recovers = true;
    server->adoption.order = order;
    prepare(server, chosen, 0, old_is_dead);
    return NULL;
}

void adoption_on_refusal(Server *server, Peer *peer, const char *reason) {
    const Adoption *adoption = &server->adoption;
    if ((adoption->stage == ADOPTION_PREPARING && peer->view.identity == adoption->spare) ||
        (adoption->stage == ADOPTION_RETIRING && peer->asked_to_retire))
        give_up(server, reason);
}

// The Prepare may have been lost with it, even if the replicator has dialled again.
void adoption_on_link_lost(Server *server, const Peer *peer) {
    if (server->adoption.stage == ADOPTION_PREPARING &&
        peer->view.identity == server->adoption.spare)
        server->adoption.deadline_us = 0;
}

static void choose(Server *server) {
    Adoption *adoption = &server->adoption;
    const char *problem = why_no_adoption(server, adoption->old_is_dead);
    Peer *spare = problem ? NULL : best_spare(server, adoption->spare);
    EACH_PEER (server, peer) {
        bool filling = !peer_is_replica(server, peer) && peer->feed.table.epoch != 0 &&
                       peer->feed.backed_up == 0 && !peer_is_silent(server, peer);
        if (filling)
            adoption->deadline_us = after_timeouts(server, 1);
    }
    if (problem)
        give_up(server, problem);
    else if (spare)
        adopt(server, spare, "an operator asks for it");
    else if (server_now_us(server) >= adoption->deadline_us || !adoption->order.client)
        give_up(server, adoption->spare ? "that replicator is not a connected spare"
                                        : "no spare is connected: start another enqreplicator");
}

static void adopt_if_needed(Server *server) {
    const Arbiter *arbiter = server->authority.arbiter;
    if (!arbiter || !arbiter->adopts_by_itself || why_not_now(server) ||
        why_no_adoption(server, false))
        return;
    Peer *spare = best_spare(server, 0);
    if (!spare)
        return;
    const Peer *replica = replica_peer(server);
    // A link that merely broke is dialled again at once.
    uint64_t patience_us =
        server->replica_seen_us ? timer_interval_us(&server->timer) : server->timer.timeout_us;
    uint64_t level_us = server_now_us(server) - spare->feed.level_since_us;
    if (!replica && timer_silence_us(&server->timer, server->replica_seen_us) >= patience_us)
        adopt(server, spare, "the replica is gone");
    else if (replica && peer_is_silent(server, replica))
        adopt(server, spare, "the replica is silent");
    else if (replica && server->serving && peer_shares_host(server, replica) &&
             !peer_shares_host(server, spare) &&
             server_now_us(server) >= server->adoption.stay_until_us &&
             level_us >= TIMEOUTS_LEVEL_BEFORE_A_MOVE * server->timer.timeout_us)
        adopt(server, spare, "the replica shares this host");
}

static void await_preparation(Server *server) {
    Adoption *adoption = &server->adoption;
    const Peer *spare = peer_named(server, adoption->spare);
    if (!spare || server_now_us(server) >= adoption->deadline_us) {
        give_up(server, "the replicator did not get ready");
        return;
    }
    Record prepared = spare->view.prepared;
    if (adoption->recovers && prepared.epoch >= adoption->wanted.epoch)
        adoption->wanted = prepared;
    if (!record_equal(prepared, adoption->wanted))
        return;
    uint64_t old = server->authority.record.replica;
    if (!adoption->recovers && !server->authority.arbiter && old != 0 && old != adoption->spare) {
        adoption->stage = ADOPTION_RETIRING;
        EACH_PEER (server, peer) {
            peer->asked_to_retire = false;
        }
        return;
    }
    adoption->stage = ADOPTION_SWAPPING;
    authority_begin_change(server, adoption->recovers ? CHANGE_RECOVER : CHANGE_ADOPT,
                           adoption->wanted, spare);
}

// The old replica's answer is a view that names its successor, which becomes the record.
static ChangeStatus await_retirement(Server *server) {
    const Adoption *adoption = &server->adoption;
    if (record_equal(server->authority.record, adoption->wanted))
        return CHANGE_DONE;
    if (!role_holds_table(server))
        return CHANGE_LOST;
    Peer *old = peer_named(server, server->authority.record.replica);
    if (old && !old->asked_to_retire) {
        Enq__Record successor = record_message(adoption->wanted);
        Enq__Retire retire = ENQ__RETIRE__INIT;
        retire.epoch = server->state->record.epoch;
        retire.successor = &successor;
        channel_send(&old->channel, PEER_MESSAGE(RETIRE, retire, &retire));
        old->asked_to_retire = true;
    }
    return CHANGE_PENDING;
}

static void resume(Server *server) {
    Adoption *adoption = &server->adoption;
    LOG(server, ROLE, INFO, "the record names replicator %016" PRIx64 " in epoch %" PRIu64,
        adoption->wanted.replica, adoption->wanted.epoch);
    if (adoption->order.client)
        adoption->stay_until_us = after_timeouts(server, TIMEOUTS_TO_STAY_AS_ORDERED);
    order_answer(server, &adoption->finished, ENQ__RESULT__OK, NULL);
    adoption->finished = adoption->order;
    if (!adoption->recovers) {
        server->state->record = adoption->wanted;
        server->commit.backed_up = 0;
        audit_abandon(server);
        if (server->role == ROLE_STANDBY)
            role_take_over(server, adoption->wanted, NULL, false);
    }
    end(server);
}

void adoption_decide(Server *server) {
    Adoption *adoption = &server->adoption;
    if (adoption->stage == ADOPTION_NONE)
        adopt_if_needed(server);
    if (adoption->stage == ADOPTION_CHOOSING)
        choose(server);
    if (adoption->stage == ADOPTION_PREPARING)
        await_preparation(server);
    ChangeStatus outcome = CHANGE_PENDING;
    if (adoption->stage == ADOPTION_RETIRING)
        outcome = await_retirement(server);
    else if (adoption->stage == ADOPTION_SWAPPING)
        outcome = authority_take_outcome(server);
    if (outcome == CHANGE_DONE)
        resume(server);
    else if (outcome == CHANGE_LOST)
        give_up(server, "the record has moved on meanwhile");
    // A standby may not be the server that takes the table over.
    const Peer *replica = replica_peer(server);
    if (replica && replica->view.is_replica && (replica->feed.level || !server_leads(server)))
        order_answer(server, &adoption->finished, ENQ__RESULT__OK, NULL);
}
