#include "enqserver/replication/feeds.h"

void feed_stop(Peer *peer) {
    peer->feed = (Feed){0};
    peer->channel.sending_snapshot = false;
}

void feeds_restart(Feeds *feeds) {
    EACH_PEER (feeds->peers, peer) {
        feed_stop(peer);
    }
    backlog_restart(&feeds->backlog, feeds->node->state);
}

// Their snapshots would slow down the start of an epoch, which the clients are waiting for.
static bool spares_wait(const Feeds *feeds) {
    const Peer *replica = replica_peer(feeds->peers);
    return replica && !replica->view.leaving && now_us(feeds->context) < feeds->quiet_until_us;
}

static bool is_successor(const Feeds *feeds, const Peer *peer) {
    return feeds->successor != 0 && peer->view.identity == feeds->successor;
}

static bool is_wanted(const Feeds *feeds, const Peer *peer) {
    if (peer->view.identity == 0 || !authority_table_is_current(feeds->authority))
        return false;
    uint64_t epoch = feeds->node->state->record.epoch;
    if (peer_is_replica(feeds->peers, peer))
        return node_leads(feeds->node) && peer->view.is_replica && peer->view.granted == epoch;
    return (!feeds->context->stopping || is_successor(feeds, peer)) && !peer->view.is_replica &&
           peer->view.active <= epoch && now_us(feeds->context) >= peer->refused_until_us &&
           !spares_wait(feeds);
}

static void start(Feeds *feeds, Peer *peer, bool may_resume) {
    const State *state = feeds->node->state;
    bool resumes = may_resume && peer_is_replica(feeds->peers, peer) &&
                   record_equal(peer->view.copy, state->record) &&
                   peer->view.batch <= state->batch &&
                   backlog_reaches(&feeds->backlog, peer->view.batch);
    feed_stop(peer);
    peer->feed.table = state->record;
    peer->feed.is_catching_up = resumes;
    peer->feed.sent = resumes ? peer->view.batch : state->batch;
    channel_begin_stream(&peer->channel, state->record, peer->feed.sent, !resumes);
    if (!resumes)
        LOG(feeds->context, ROLE, INFO, "sending a snapshot to the %s on %s",
            peer_is_replica(feeds->peers, peer) ? "replica" : "spare", peer->view.host);
}

static void begin_epoch(Feeds *feeds) {
    feeds->epoch = feeds->node->state->record.epoch;
    feeds->quiet_until_us = now_us(feeds->context) + STANDBY_PAUSE_AFTER_GRANT_MS * US_PER_MS;
    EACH_PEER (feeds->peers, peer) {
        peer->refused_until_us = 0; // It refused an older table.
    }
}

void feeds_decide(Feeds *feeds) {
    if (node_leads(feeds->node) && feeds->node->state->record.epoch != feeds->epoch)
        begin_epoch(feeds);
    EACH_PEER (feeds->peers, peer) {
        if (!is_wanted(feeds, peer))
            feed_stop(peer);
        else if (!record_equal(peer->feed.table, feeds->node->state->record))
            start(feeds, peer, true);
    }
}

static void send_batches(Feeds *feeds, Peer *peer) {
    Feed *feed = &peer->feed;
    Platform *platform = feeds->context->files.platform;
    // No reply waits for a warm spare, so it is not worth a write for each batch.
    bool is_warm_spare =
        feed->backed_up > 0 && !peer_is_replica(feeds->peers, peer) && !is_successor(feeds, peer);
    while (feed->sent < feeds->node->state->batch) {
        // What a replica has missed may be too much to copy in one pass.
        if (feed->is_catching_up &&
            platform->unsent(platform, peer->channel.link) >= SNAPSHOT_WINDOW_BYTES)
            return;
        Bytes frames = backlog_frames_after(&feeds->backlog, &feed->sent);
        channel_send_frames(&peer->channel, frames, !is_warm_spare);
    }
    feed->is_catching_up = false;
    if (peer_is_too_far_behind(feeds->peers, peer))
        decide_soon(feeds->context);
}

void feeds_send_batches(Feeds *feeds) {
    EACH_PEER (feeds->peers, peer) {
        const Feed *feed = &peer->feed;
        if (feed->table.epoch == 0 || feed->sent == feeds->node->state->batch)
            continue;
        if (backlog_reaches(&feeds->backlog, feed->sent))
            send_batches(feeds, peer);
        else
            start(feeds, peer, false);
    }
}

bool feeds_continue_snapshots(Feeds *feeds) {
    bool busy = false;
    EACH_PEER (feeds->peers, peer) {
        busy |= channel_continue_snapshot(&peer->channel, feeds->node->state,
                                          feeds->context->settings.snapshot_chunk_bytes);
    }
    return busy;
}

// A change counts once it is on each replicator that the record may name.
static void release_replies(Feeds *feeds, const Peer *peer) {
    const Feed *feed = &peer->feed;
    const Peer *other = feeds->successor ? peer_named(feeds->peers, feeds->successor) : peer;
    if (node_leads(feeds->node) && peer_is_replica(feeds->peers, peer) && peer->view.is_replica &&
        record_equal(feed->table, feeds->authority->record) && feed->in_sync && other &&
        other->feed.in_sync) {
        uint64_t batch = MIN_OF(feed->acknowledged, other->feed.acknowledged);
        backlog_drop_through(&feeds->backlog, batch);
        feeds->outbox->commit->covered_lease_ms =
            MIN_OF(feed->covered_lease_ms, other->feed.covered_lease_ms);
        outbox_acknowledged(feeds->outbox, batch, MIN_OF(feed->backed_up, other->feed.backed_up));
    }
}

const char *feeds_on_ack(Feeds *feeds, Peer *peer, const Enq__Ack *ack) {
    Feed *feed = &peer->feed;
    // Otherwise it answers an earlier stream on this link.
    if (feed->table.epoch == 0 || ack->epoch != feed->table.epoch || peer->channel.sending_snapshot)
        return NULL;
    if (ack->batch > feed->sent)
        return "it acknowledged a batch that was never sent";
    if (!feed->in_sync) {
        feed->in_sync = true;
        feed->in_sync_since_us = now_us(feeds->context);
    }
    if ((feed->backed_up == 0 && ack->backed_up > 0) || !feeds->node->serving)
        decide_soon(feeds->context);
    feed->acknowledged = ack->batch;
    feed->backed_up = ack->backed_up;
    feed->covered_lease_ms = ack->longest_lease_ms;
    const Peer *replica = is_successor(feeds, peer) ? replica_peer(feeds->peers) : peer;
    if (replica)
        release_replies(feeds, replica);
    return NULL;
}
