// What the server tells each replicator about itself, and what it learns from theirs.
#include "enqserver/core/internal.h"

#include <stdio.h>

bool views_asks(const Server *server, const Peer *peer) {
    Record record = server->authority.record;
    return server->role == ROLE_STANDBY && !server->stopping &&
           server->adoption.stage == ADOPTION_NONE && authority_is_sound(server) &&
           (record.epoch == 0 || record.replica == peer->view.identity);
}

static uint64_t grant_held_from(const Server *server, const Peer *peer) {
    Record held = {0};
    if (adoption_holds_batches(server) && peer->view.identity == server->adoption.spare)
        held = server->adoption.recovers ? held : server->adoption.wanted;
    else if (server_leads(server))
        held = server->state->record;
    else if (server->role != ROLE_STANDBY)
        held = server->takeover.record;
    return held.replica == peer->view.identity ? held.epoch : 0;
}

void views_send(Server *server, bool ping) {
    Enq__Record record = record_message(server->authority.record);
    Enq__Record table = record_message(server->state ? server->state->record : (Record){0});
    Enq__ServerView view = ENQ__SERVER_VIEW__INIT;
    view.version = REPLICATION_VERSION;
    view.process = server->process;
    view.host = (char *)server->settings.host;
    view.record = &record;
    view.table = &table;
    view.arbiter = server->authority.arbiter != NULL;
    view.token_ceiling = server->authority.token_ceiling;
    EACH_PEER (server, peer) {
        // Until it is known who listens, "no grant" would be read as a hand-over.
        if (peer->view.identity == 0)
            continue;
        view.grant = grant_held_from(server, peer);
        view.grant_seen = peer->grant_seen;
        view.asks = views_asks(server, peer);
        channel_send_view(&peer->channel, PEER_MESSAGE(SERVER, server, &view), ping);
    }
}

// Without an arbiter, the record reaches the other server hosts through the replicators.
static void follow_record(Server *server, const Enq__ReplicatorView *view) {
    Authority *authority = &server->authority;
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
    authority_learn(server, record, view->token_ceiling);
}

void views_on_view(Server *server, Peer *peer, const Enq__ReplicatorView *view) {
    if (view->version != REPLICATION_VERSION || view->identity == 0) {
        LOG(server, ROLE, ERROR, "the replicator on %s speaks replication version %u, not %d",
            view->host, view->version, REPLICATION_VERSION);
        peer_drop(server, peer, "its version is not supported");
        return;
    }
    if (peer->view.identity != 0 && peer->view.identity != view->identity) {
        peer_drop(server, peer, "it changed its identity");
        return;
    }
    bool is_greeting = peer->view.identity == 0;
    if (is_greeting) {
        Peer *earlier = peer_named(server, view->identity);
        if (earlier)
            peer_drop(server, earlier, "it has dialled again");
        LOG(server, ROLE, INFO, "replicator %016" PRIx64 " on %s has connected", view->identity,
            view->host);
    }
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
    follow_record(server, view);
    // A replicator takes no other message before the first view.
    if (is_greeting)
        views_send(server, false);
}
