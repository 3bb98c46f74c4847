#include "enqserver/replication/views.h"

#include <stdio.h>

bool views_asks(const Views *views, const Peer *peer) {
    Record record = views->authority->record;
    return views->node->role == ROLE_STANDBY && !views->context->stopping &&
           views->adoption->stage == ADOPTION_NONE && authority_is_sound(views->authority) &&
           (record.epoch == 0 || record.replica == peer->view.identity);
}

static uint64_t grant_held_from(const Views *views, const Peer *peer) {
    Record held = {0};
    if (adoption_holds_batches(views->adoption) && peer->view.identity == views->adoption->spare)
        held = views->adoption->recovers ? held : views->adoption->wanted;
    else if (node_leads(views->node))
        held = views->node->state->record;
    else if (views->node->role != ROLE_STANDBY)
        held = views->takeover->record;
    return held.replica == peer->view.identity ? held.epoch : 0;
}

void views_send(const Views *views, bool ping) {
    Enq__Record record = record_message(views->authority->record);
    Enq__Record table =
        record_message(views->node->state ? views->node->state->record : (Record){0});
    Enq__ServerView view = ENQ__SERVER_VIEW__INIT;
    view.version = REPLICATION_VERSION;
    view.process = views->process;
    view.host = (char *)views->context->settings.host;
    view.record = &record;
    view.table = &table;
    view.arbiter = views->authority->arbiter != NULL;
    view.token_ceiling = views->authority->token_ceiling;
    EACH_PEER (views->peers, peer) {
        // Until it is known who listens, "no grant" would be read as a hand-over.
        if (peer->view.identity == 0)
            continue;
        view.grant = grant_held_from(views, peer);
        view.grant_seen = peer->grant_seen;
        view.asks = views_asks(views, peer);
        channel_send_view(&peer->channel, PEER_MESSAGE(SERVER, server, &view), ping);
    }
}

// Without an arbiter, the record reaches the other server hosts through the replicators.
static void follow_record(const Views *views, const Enq__ReplicatorView *view) {
    Authority *authority = views->authority;
    Record record = authority->record;
    Record active = {view->table_id, view->replica ? view->active : 0, view->identity};
    Record successor = record_from(view->successor);
    bool disowned = record.epoch != 0 && record.replica == 0;
    if (authority->arbiter) {
        if (active.epoch > record.epoch && authority->problem[0] == '\0')
            authority->call_at_us = 0;
    } else if (active.epoch > record.epoch) {
        record = active;
    } else if (successor.epoch > record.epoch && !disowned) {
        record = successor;
    }
    authority_learn(views->authority, record, view->token_ceiling);
}

void views_on_view(const Views *views, Peer *peer, const Enq__ReplicatorView *view) {
    bool is_greeting = peer->view.identity == 0;
    // A replicator stops following when it changes its part, or gets ready to.
    Record prepared = record_from(view->prepared);
    if ((bool)view->replica != peer->view.is_replica || prepared.epoch > peer->view.prepared.epoch)
        feed_stop(peer);
    peer->view = (ReplicatorView){
        .identity = view->identity,
        .is_replica = view->replica,
        .granted = view->granted,
        .active = view->active,
        .prepared = prepared,
        .inherited = record_from(view->inherited),
        .copy = record_from(view->copy),
        .batch = view->batch,
        .locks = view->locks,
        .standbys = view->standbys,
        .loss = view->loss,
    };
    snprintf(peer->view.host, sizeof peer->view.host, "%s", view->host);
    snprintf(peer->view.waiting_for, sizeof peer->view.waiting_for, "%s", view->waiting_for);
    follow_record(views, view);
    // A replicator takes no other message before the first view.
    if (is_greeting)
        views_send(views, false);
}
