// The streams to the replica and the spares: where each starts, and what it has acknowledged.
#include "enqserver/core/internal.h"

void feed_stop(Peer *peer) {
    peer->feed = (Feed){0};
    peer->channel.sending_snapshot = false;
}

static bool is_wanted(const Server *server, const Peer *peer) {
    if (peer->view.identity == 0 || !role_holds_table(server))
        return false;
    uint64_t epoch = server->state->record.epoch;
    if (peer_is_replica(server, peer))
        return server_leads(server) && peer->view.is_replica && peer->view.granted == epoch;
    return !server->stopping && !peer->view.is_replica && peer->view.active <= epoch &&
           server_now_us(server) >= peer->refused_until_us;
}

static void start(Server *server, Peer *peer, bool may_resume) {
    const State *state = server->state;
    Bytes missed;
    bool resumes = may_resume && peer_is_replica(server, peer) &&
                   record_equal(peer->view.copy, state->record) &&
                   commit_frames_after(server, peer->view.batch, &missed);
    feed_stop(peer);
    peer->feed.table = state->record;
    peer->feed.sent = resumes ? peer->view.batch : state->batch;
    Enq__Record table = record_message(state->record);
    Enq__Stream stream = ENQ__STREAM__INIT;
    stream.table = &table;
    stream.batch = peer->feed.sent;
    stream.snapshot = !resumes;
    channel_send(&peer->channel, PEER_MESSAGE(STREAM, stream, &stream));
    if (!resumes) {
        channel_begin_snapshot(&peer->channel);
        LOG(server, ROLE, INFO, "sending a snapshot to the %s on %s",
            peer_is_replica(server, peer) ? "replica" : "spare", peer->view.host);
    }
}

void feeds_decide(Server *server) {
    if (adoption_holds_batches(server))
        return;
    EACH_PEER (server, peer) {
        if (!is_wanted(server, peer))
            feed_stop(peer);
        else if (!record_equal(peer->feed.table, server->state->record))
            start(server, peer, true);
    }
}

void feeds_send_batches(Server *server) {
    if (adoption_holds_batches(server))
        return;
    EACH_PEER (server, peer) {
        Feed *feed = &peer->feed;
        if (feed->table.epoch == 0 || feed->sent == server->state->batch)
            continue;
        Bytes frames;
        if (commit_frames_after(server, feed->sent, &frames)) {
            // No reply waits for a warm spare, so it is not worth a write for each batch.
            bool is_warm_spare = feed->backed_up > 0 && !peer_is_replica(server, peer);
            channel_send_frames(&peer->channel, frames, !is_warm_spare);
            feed->sent = server->state->batch;
            if (peer_is_too_far_behind(server, peer))
                server->decide_at_us = 0;
        } else {
            start(server, peer, false);
        }
    }
}

// Call only when every delta has been sent: a chunk must not be ahead of the batches.
bool feeds_continue_snapshots(Server *server) {
    bool busy = false;
    if (adoption_holds_batches(server))
        return false;
    EACH_PEER (server, peer) {
        busy |= channel_continue_snapshot(&peer->channel, server->state,
                                          server->settings.snapshot_chunk_bytes);
    }
    return busy;
}

void feed_on_ack(Server *server, Peer *peer, const Enq__Ack *ack) {
    Feed *feed = &peer->feed;
    // Otherwise it answers an earlier stream on this link.
    if (feed->table.epoch == 0 || ack->epoch != feed->table.epoch || peer->channel.sending_snapshot)
        return;
    if (ack->batch > feed->sent) {
        peer_drop(server, peer, "it acknowledged a batch that was never sent");
        return;
    }
    if (!feed->level) {
        feed->level = true;
        feed->level_since_us = server_now_us(server);
    }
    if (feed->backed_up == 0 || !server->serving)
        server->decide_at_us = 0;
    feed->acknowledged = ack->batch;
    feed->backed_up = ack->backed_up;
    if (server_leads(server) && peer_is_replica(server, peer) && peer->view.is_replica &&
        record_equal(feed->table, server->authority.record))
        commit_acknowledged(server, ack->batch, ack->backed_up);
}
