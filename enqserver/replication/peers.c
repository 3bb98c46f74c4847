#include "enqserver/replication/peers.h"

#include <stdlib.h>

Peer *peers_add(Peers *peers, Link *link) {
    if (peers->count == REPLICATORS_MAX)
        return NULL;
    Peer *peer = allocate_zeroed(sizeof *peer);
    peer->channel = (Channel){.platform = peers->context->files.platform,
                              .link = link,
                              .heard_us = now_us(peers->context)};
    return peers->items[peers->count++] = peer;
}

void peers_remove(Peers *peers, Peer *peer) {
    size_t index = 0;
    while (peers->items[index] != peer)
        index++;
    peers->items[index] = peers->items[--peers->count];
    channel_free(&peer->channel);
    free(peer);
}

Peer *peer_named(const Peers *peers, uint64_t identity) {
    EACH_PEER (peers, peer) {
        if (identity != 0 && peer->view.identity == identity)
            return peer;
    }
    return NULL;
}

static void send_waiting(void *context) {
    EACH_PEER ((Peers *)context, peer) {
        channel_send_waiting(&peer->channel);
    }
}

Keepalive peers_keepalive(Peers *peers) {
    return (Keepalive){send_waiting, peers, timer_interval_us(&peers->context->timer)};
}

// One that the record names but that has given up the part counts as a spare.
bool peer_is_replica(const Peers *peers, const Peer *peer) {
    Record record = peers->authority->record;
    return record.replica != 0 && peer->view.identity == record.replica &&
           (peer->view.is_replica || record_equal(peer->view.prepared, record));
}

Peer *replica_peer(const Peers *peers) {
    Peer *peer = peer_named(peers, peers->authority->record.replica);
    return peer && peer_is_replica(peers, peer) ? peer : NULL;
}

bool peer_may_grant(const Peers *peers, const Peer *peer) {
    Record record = peers->authority->record;
    const ReplicatorView *view = &peer->view;
    if (record.epoch == 0)
        return view->active == 0;
    return record.replica == view->identity && record.table_id == view->table_id;
}

bool peer_is_silent(const Peers *peers, const Peer *peer) {
    return channel_is_silent_for(&peer->channel, &peers->context->timer, 1);
}

bool peer_is_too_far_behind(const Peers *peers, const Peer *peer) {
    Platform *platform = peers->context->files.platform;
    return platform->unsent(platform, peer->channel.link) >
           peers->context->settings.backlog_bytes_max + 2 * (size_t)SNAPSHOT_WINDOW_BYTES;
}

bool peer_shares_host(const Peers *peers, const Peer *peer) {
    return strcmp(peer->view.host, peers->context->settings.host) == 0;
}
