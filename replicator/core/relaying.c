#include "replicator/core/relaying.h"

#include "replicator/core/granting.h"
#include "replicator/core/hosts.h"

static size_t unsent_bytes(const Host *host) {
    return host->channel.platform->unsent(host->channel.platform, host->channel.link);
}

static void forget_stream(Replicator *replicator, Host *host) {
    host->channel.sending_snapshot = false;
    host->relay = (Relay){.streams_sent = host->relay.streams_sent};
    replicator->decide_at_us = 0;
}

// Whatever went wrong, snapshots must not follow each other in a tight loop.
static void rest(Replicator *replicator, Host *host) {
    host->relay.rests_until_us =
        replicator->timer.now.steady_us + STANDBY_PAUSE_AFTER_FAILURE_MS * US_PER_MS;
}

static void end_stream(Replicator *replicator, Host *host) {
    if (!host->relay.is_streaming)
        return;
    Enq__Stream end = ENQ__STREAM__INIT;
    channel_send(&host->channel, PEER_MESSAGE(STREAM, stream, &end));
    forget_stream(replicator, host);
    host->relay.streams_sent++;
}

void relaying_end_all(Replicator *replicator) {
    replicator->to_relay.len = 0;
    EACH_HOST (replicator, host) {
        end_stream(replicator, host);
    }
}

void relaying_ensure_stream(Replicator *replicator, Host *host) {
    if (host->relay.is_streaming)
        return;
    host->relay = (Relay){.is_streaming = true, .streams_sent = host->relay.streams_sent + 1};
    channel_begin_stream(&host->channel, replicator->copy->record, replicator->copy->batch, true);
    LOG(replicator, INFO, "sending a snapshot to the standby at %s", host->name);
}

void relaying_on_view(Replicator *replicator, Host *host, const Enq__ServerView *view) {
    Relay *relay = &host->relay;
    if (!relay->is_streaming || view->streams_seen != relay->streams_sent)
        return;
    if (view->warmth == ENQ__WARMTH__COLD) {
        forget_stream(replicator, host);
        if (view->grant == 0) // Otherwise it has taken over with the copy.
            rest(replicator, host);
        return;
    }
    relay->is_indexed = view->warmth == ENQ__WARMTH__WARM;
    relay->lag_batches = replicator->copy->batch - MIN_OF(view->batch, replicator->copy->batch);
}

void relaying_on_batch(Replicator *replicator, Bytes payload) {
    buffer_put_varint(&replicator->to_relay, payload.len);
    buffer_append(&replicator->to_relay, payload.data, payload.len);
}

void relaying_send_batches(Replicator *replicator) {
    if (replicator->to_relay.len == 0)
        return;
    EACH_HOST (replicator, host) {
        if (!host->relay.is_streaming)
            continue;
        if (unsent_bytes(host) <= replicator->settings.standby_lag_bytes_max) {
            channel_send_frames(&host->channel, buffer_bytes(&replicator->to_relay), false);
            continue;
        }
        LOG(replicator, WARNING, "the standby at %s is too far behind, and goes cold", host->name);
        end_stream(replicator, host);
        rest(replicator, host);
    }
    buffer_consume(&replicator->to_relay, replicator->to_relay.len);
}

// A takeover, and the clients that come back after it, go before any other standby's snapshot.
static bool is_calm(const Replicator *replicator) {
    return replicator->memory.active == replicator->memory.granted &&
           replicator->timer.now.steady_us >=
               replicator->granted_us + STANDBY_PAUSE_AFTER_GRANT_MS * US_PER_MS;
}

// A server that still has a table of its own would need the memory for two.
static bool is_ready_for_stream(const Replicator *replicator, const Host *host) {
    return host_is_asking(replicator, host) && host->view.table.epoch == 0 &&
           replicator->timer.now.steady_us >= host->relay.rests_until_us &&
           unsent_bytes(host) <= replicator->settings.standby_lag_bytes_max / 2;
}

void relaying_decide(Replicator *replicator) {
    if (!replicator->memory.is_replica || !has_current_copy(replicator)) {
        relaying_end_all(replicator);
        return;
    }
    EACH_HOST (replicator, host) {
        if (is_calm(replicator) && is_ready_for_stream(replicator, host))
            relaying_ensure_stream(replicator, host);
    }
}

bool relaying_continue_snapshots(Replicator *replicator) {
    Platform *platform = replicator->files.platform;
    bool busy = false;
    EACH_HOST (replicator, host) {
        if (!host->channel.sending_snapshot ||
            (host->grant_sent != replicator->memory.granted && !is_calm(replicator)))
            continue;
        if (replicator->source.host) // Its acknowledgement does not wait for the chunk.
            platform->flush(platform, replicator->source.host->channel.link);
        busy |= channel_continue_snapshot(&host->channel, replicator->copy,
                                          replicator->settings.snapshot_chunk_bytes);
    }
    return busy;
}

Enq__Warmth relaying_warmth(const Replicator *replicator, const Host *host) {
    if (!host->relay.is_streaming)
        return is_ready_for_stream(replicator, host) ? ENQ__WARMTH__CATCHING_UP : ENQ__WARMTH__COLD;
    return host->relay.is_indexed && unsent_bytes(host) < SNAPSHOT_WINDOW_BYTES
               ? ENQ__WARMTH__WARM
               : ENQ__WARMTH__CATCHING_UP;
}

void relaying_describe(const Replicator *replicator, const Host *host, Enq__StandbyStatus *status) {
    enq__standby_status__init(status);
    status->address = (char *)host->name;
    status->warmth = relaying_warmth(replicator, host);
    status->expiry_s = host->view.expiry_s;
    if (host->relay.is_streaming) {
        status->lag_batches = host->relay.lag_batches;
        status->lag_bytes = unsent_bytes(host) + host->channel.deferred.len;
    }
}
