// The links from replicators.
#include "common/wire/frame.h"
#include "enqserver/core/internal.h"

#include <stdlib.h>

// The replicator redials much sooner; this only frees what a vanished host left behind.
enum {
    TIMEOUTS_BEFORE_CLOSING = 10
};

Peer *server_peer_opened(Server *server, Link *link) {
    Platform *platform = server->files.platform;
    if (server->store || server->peer_count == REPLICATORS_MAX) {
        platform->close(platform, link);
        return NULL;
    }
    Peer *peer = allocate_zeroed(sizeof *peer);
    peer->channel =
        (Channel){.platform = platform, .link = link, .heard_us = server_now_us(server)};
    server->peers[server->peer_count++] = peer;
    server->decide_at_us = 0;
    return peer;
}

static void forget(Server *server, Peer *peer) {
    if (peer_is_replica(server, peer)) {
        server->replica_seen_us = server_now_us(server);
        audit_abandon(server);
    }
    if (server->role == ROLE_LOADING && peer->view.identity == server->takeover.record.replica)
        role_stand_by(server, "the link broke while the table was loading");
    adoption_on_link_lost(server, peer);
    size_t index = 0;
    while (server->peers[index] != peer)
        index++;
    server->peers[index] = server->peers[--server->peer_count];
    channel_free(&peer->channel);
    free(peer);
    server->decide_at_us = 0;
}

void server_peer_closed(Server *server, Peer *peer) {
    if (peer->view.identity != 0)
        LOG(server, ROLE, INFO, "the link from the replicator on %s broke", peer->view.host);
    forget(server, peer);
}

void peer_drop(Server *server, Peer *peer, const char *why) {
    if (peer->view.identity != 0)
        LOG(server, ROLE, WARNING, "closing the link from the replicator on %s: %s",
            peer->view.host, why);
    server->files.platform->close(server->files.platform, peer->channel.link);
    forget(server, peer);
}

bool peer_is_too_far_behind(const Server *server, const Peer *peer) {
    Platform *platform = server->files.platform;
    return platform->unsent(platform, peer->channel.link) >
           server->settings.backlog_bytes_max + 2 * (size_t)SNAPSHOT_WINDOW_BYTES;
}

void peers_drop_dead(Server *server) {
    for (size_t index = server->peer_count; index-- > 0;) {
        Peer *peer = server->peers[index];
        uint64_t timeouts = peer->view.identity ? TIMEOUTS_BEFORE_CLOSING : 2;
        if (timer_silence_us(&server->timer, peer->channel.heard_us) >=
            timeouts * server->timer.timeout_us)
            peer_drop(server, peer, "it is silent");
        else if (peer_is_too_far_behind(server, peer))
            peer_drop(server, peer, "it is too far behind");
    }
}

Peer *peer_named(const Server *server, uint64_t identity) {
    for (size_t index = 0; identity != 0 && index < server->peer_count; index++) {
        if (server->peers[index]->view.identity == identity)
            return server->peers[index];
    }
    return NULL;
}

// One that the record names but that has given up the part counts as a spare.
bool peer_is_replica(const Server *server, const Peer *peer) {
    Record record = server->authority.record;
    return record.replica != 0 && peer->view.identity == record.replica &&
           (peer->view.is_replica || record_equal(peer->view.prepared, record));
}

Peer *replica_peer(const Server *server) {
    Peer *peer = peer_named(server, server->authority.record.replica);
    return peer && peer_is_replica(server, peer) ? peer : NULL;
}

bool peer_is_silent(const Server *server, const Peer *peer) {
    return timer_is_silent(&server->timer, peer->channel.heard_us);
}

bool peer_shares_host(const Server *server, const Peer *peer) {
    return strcmp(peer->view.host, server->settings.host) == 0;
}

void server_peer_heard(Server *server, Peer *peer) {
    peer->channel.heard_us = server_now_us(server);
}

static void on_refusal(Server *server, Peer *peer, const char *reason) {
    LOG(server, ROLE, INFO, "the replicator on %s refuses: %s", peer->view.host, reason);
    if (!peer_is_replica(server, peer)) {
        feed_stop(peer);
        peer->refused_until_us = server_now_us(server) + server->timer.timeout_us;
    }
    adoption_on_refusal(server, peer, reason);
}

static void dispatch(Server *server, Peer *peer, const Enq__PeerMessage *message) {
    if (message->body_case != ENQ__PEER_MESSAGE__BODY_ACK)
        server->decide_at_us = 0;
    switch (message->body_case) {
    case ENQ__PEER_MESSAGE__BODY_ACK:
        feed_on_ack(server, peer, message->ack);
        break;
    case ENQ__PEER_MESSAGE__BODY_REPLICATOR:
        views_on_view(server, peer, message->replicator);
        break;
    case ENQ__PEER_MESSAGE__BODY_GRANT:
        role_on_grant(server, peer, message->grant);
        break;
    case ENQ__PEER_MESSAGE__BODY_CHUNK:
        role_on_chunk(server, peer, message->chunk);
        break;
    case ENQ__PEER_MESSAGE__BODY_REFUSAL:
        on_refusal(server, peer, message->refusal->reason);
        break;
    case ENQ__PEER_MESSAGE__BODY_AUDIT:
        if (peer_is_replica(server, peer))
            audit_finish(server, message->audit->batch, message->audit->checksum,
                         message->audit->locks);
        break;
    default:
        peer_drop(server, peer, "it sent a message that no replicator sends");
    }
}

void server_peer_frame(Server *server, Peer *peer, Bytes payload) {
    server_peer_heard(server, peer);
    const Enq__PeerMessage *message =
        frame_decode(&enq__peer_message__descriptor, payload, &server->arena);
    if (message &&
        (peer->view.identity != 0 || message->body_case == ENQ__PEER_MESSAGE__BODY_REPLICATOR))
        dispatch(server, peer, message);
    else
        peer_drop(server, peer, "it sent a malformed message");
    arena_reset(&server->arena);
}
