#include "enqserver/replication/links.h"

#include "common/wire/frame.h"

// The replicator redials much sooner; this only frees what a vanished host left behind.
enum {
    TIMEOUTS_BEFORE_CLOSING = 10
};

Peer *links_opened(const Links *links, Link *link) {
    decide_soon(links->context);
    return peers_add(links->peers, link);
}

static void forget(const Links *links, Peer *peer) {
    if (peer_is_replica(links->peers, peer)) {
        links->authority->replica_seen_us = now_us(links->context);
        verification_abandon(links->verification);
    }
    warm_copy_on_link_lost(links->warm, peer);
    adoption_on_link_lost(links->adoption, peer);
    peers_remove(links->peers, peer);
    decide_soon(links->context);
}

void links_closed(const Links *links, Peer *peer) {
    if (peer->view.identity != 0)
        LOG(links->context, ROLE, INFO, "the link from the replicator on %s broke",
            peer->view.host);
    forget(links, peer);
}

static void drop(const Links *links, Peer *peer, const char *why) {
    if (peer->view.identity != 0)
        LOG(links->context, ROLE, WARNING, "closing the link from the replicator on %s: %s",
            peer->view.host, why);
    Platform *platform = links->context->files.platform;
    platform->close(platform, peer->channel.link);
    forget(links, peer);
}

void links_drop_dead(const Links *links) {
    const LinkTimer *timer = &links->context->timer;
    for (size_t index = links->peers->count; index-- > 0;) {
        Peer *peer = links->peers->items[index];
        uint64_t timeouts = peer->view.identity ? TIMEOUTS_BEFORE_CLOSING : 2;
        if (channel_is_silent_for(&peer->channel, timer, timeouts))
            drop(links, peer, "it is silent");
        else if (peer_is_too_far_behind(links->peers, peer))
            drop(links, peer, "it is too far behind");
    }
}

void links_heard(const Links *links, Peer *peer) {
    peer->channel.heard_us = now_us(links->context);
}

static const char *on_view(const Links *links, Peer *peer, const Enq__ReplicatorView *view) {
    if (view->version != REPLICATION_VERSION || view->identity == 0) {
        LOG(links->context, ROLE, ERROR,
            "the replicator on %s speaks replication version %u, not %d", view->host, view->version,
            REPLICATION_VERSION);
        return "its version is not supported";
    }
    if (peer->view.identity != 0 && peer->view.identity != view->identity)
        return "it changed its identity";
    if (peer->view.identity == 0) {
        Peer *earlier = peer_named(links->peers, view->identity);
        if (earlier)
            drop(links, earlier, "it has dialled again");
        LOG(links->context, ROLE, INFO, "replicator %016" PRIx64 " on %s has connected",
            view->identity, view->host);
    }
    views_on_view(links->views, peer, view);
    return NULL;
}

static void on_refusal(const Links *links, Peer *peer, const char *reason) {
    LOG(links->context, ROLE, INFO, "the replicator on %s refuses: %s", peer->view.host, reason);
    if (!peer_is_replica(links->peers, peer)) {
        feed_stop(peer);
        peer->refused_until_us = after_timeouts(links->context, 1);
    }
    adoption_on_refusal(links->adoption, peer, reason);
}

// Returns why the link must be closed, or NULL.
static const char *dispatch(const Links *links, Peer *peer, const Enq__PeerMessage *message) {
    if (message->body_case != ENQ__PEER_MESSAGE__BODY_ACK &&
        message->body_case != ENQ__PEER_MESSAGE__BODY_BATCH)
        decide_soon(links->context);
    switch (message->body_case) {
    case ENQ__PEER_MESSAGE__BODY_ACK:
        return feeds_on_ack(links->feeds, peer, message->ack);
    case ENQ__PEER_MESSAGE__BODY_REPLICATOR:
        return on_view(links, peer, message->replicator);
    case ENQ__PEER_MESSAGE__BODY_GRANT:
        grants_on_grant(links->grants, peer, message->grant);
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_STREAM:
        warm_copy_on_stream(links->warm, peer, message->stream);
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_BATCH:
        warm_copy_on_batch(links->warm, peer, message->batch);
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_CHUNK:
        warm_copy_on_chunk(links->warm, peer, message->chunk);
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_REFUSAL:
        on_refusal(links, peer, message->refusal->reason);
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_AUDIT:
        if (peer_is_replica(links->peers, peer))
            verification_take(links->verification, message->audit->batch,
                              (StateRecount){message->audit->checksum, message->audit->locks});
        return NULL;
    case ENQ__PEER_MESSAGE__BODY_WAITING:
        adoption_on_waiting(links->adoption, peer);
        return NULL;
    default:
        return "it sent a message that no replicator sends";
    }
}

void links_frame(const Links *links, Peer *peer, Bytes payload) {
    links_heard(links, peer);
    const Enq__PeerMessage *message =
        frame_decode(&enq__peer_message__descriptor, payload, &links->context->arena);
    bool is_in_order = message && (peer->view.identity != 0 ||
                                   message->body_case == ENQ__PEER_MESSAGE__BODY_REPLICATOR);
    const char *problem =
        is_in_order ? dispatch(links, peer, message) : "it sent a malformed message";
    if (problem)
        drop(links, peer, problem);
    arena_reset(&links->context->arena);
}
