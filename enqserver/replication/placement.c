#include "enqserver/replication/placement.h"

enum {
    TIMEOUTS_IN_SYNC_BEFORE_PARTING = 2
};

static bool is_candidate(const Peers *peers, const Peer *peer) {
    return peer->view.identity != 0 && !peer_is_replica(peers, peer) && !peer->view.is_replica &&
           !peer->view.leaving && !peer_is_silent(peers, peer);
}

static bool is_ready(const Peers *peers, const Peer *peer) {
    const LinkTimer *timer = &peers->context->timer;
    // One that misses its pings may be on the host that has just failed.
    bool prompt = timer_silence_us(timer, peer->channel.heard_us) <
                  channel_timeout_us(&peer->channel, timer) / 2;
    return is_candidate(peers, peer) && prompt && peer->feed.in_sync && peer->feed.backed_up > 0 &&
           record_equal(peer->feed.table, peers->authority->node->state->record);
}

// A sound disk counts most. Then another host, so that no single host holds both copies.
static int rank_of(const Peers *peers, const Peer *peer) {
    return 2 * !peer->view.disk_problem[0] + !peer_shares_host(peers, peer);
}

Peer *placement_best_spare(const Peers *peers, uint64_t identity) {
    Peer *best = NULL;
    EACH_PEER (peers, peer) {
        if (is_ready(peers, peer) && (identity == 0 || peer->view.identity == identity) &&
            (!best || rank_of(peers, peer) > rank_of(peers, best)))
            best = peer;
    }
    return best;
}

// Without an arbiter the old replica must write down that it retires.
static bool can_be_replaced(const Peers *peers, const Peer *replica) {
    return peers->authority->arbiter ||
           (!peer_is_silent(peers, replica) && !replica->refuses_to_retire);
}

static bool is_gone(const Peers *peers) {
    const LinkTimer *timer = &peers->context->timer;
    uint64_t seen_us = peers->authority->replica_seen_us;
    // A link that merely broke is dialled again at once.
    return timer_silence_us(timer, seen_us) >=
           (seen_us ? timer_interval_us(timer) : timer->timeout_us);
}

const char *placement_why_replace(const Peers *peers, const Peer *spare) {
    const Authority *authority = peers->authority;
    const Peer *replica = replica_peer(peers);
    if (replica && replica->view.leaving && authority->node->role == ROLE_PRIMARY &&
        can_be_replaced(peers, replica))
        return "the replica is stopping";
    if (!authority->arbiter)
        return NULL;
    if (!replica)
        return is_gone(peers) ? "the replica is gone" : NULL;
    if (peer_is_silent(peers, replica))
        return "the replica is silent";
    if (replica->view.disk_problem[0] && !spare->view.disk_problem[0])
        return "the replica's disk has a problem";
    return NULL;
}

static bool was_passed_over(const Peers *peers, const Peer *peer) {
    return peer->passed_over_in == peers->authority->record.epoch;
}

const char *placement_why_part(const Peers *peers, const Peer *spare) {
    const Peer *replica = replica_peer(peers);
    uint64_t in_sync_us = now_us(peers->context) - spare->feed.in_sync_since_us;
    bool parts = replica && peers->authority->node->serving && !replica->view.disk_problem[0] &&
                 can_be_replaced(peers, replica) && !was_passed_over(peers, spare) &&
                 rank_of(peers, spare) > rank_of(peers, replica) &&
                 in_sync_us >= TIMEOUTS_IN_SYNC_BEFORE_PARTING * peers->context->timer.timeout_us;
    return parts ? "the replica shares this host" : NULL;
}

void placement_keep(const Peers *peers, uint64_t old_replica) {
    EACH_PEER (peers, peer) {
        if (peer->feed.backed_up > 0 || peer->view.identity == old_replica)
            peer->passed_over_in = peers->authority->record.epoch;
    }
}

bool placement_has_spare_for(const Peers *peers, const Peer *leaver) {
    const Authority *authority = peers->authority;
    if (peers->context->stopping || !authority_is_sound(authority) ||
        authority_disk_obstacle(authority) || leaver->refuses_to_retire)
        return false;
    EACH_PEER (peers, peer) {
        // The replica counts too: `leaver` may be a spare that is about to take its place.
        if (peer != leaver && peer->view.identity != 0 && !peer->view.leaving &&
            !peer->view.disk_problem[0] && !peer_is_silent(peers, peer))
            return true;
    }
    return false;
}
