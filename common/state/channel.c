#include "common/state/channel.h"

#include "common/base/limits.h"
#include "common/wire/frame.h"

enum {
    DEFERRED_BYTES_MAX = 64 * KIB
};

void channel_free(Channel *channel) {
    buffer_free(&channel->frame);
    buffer_free(&channel->last_view);
    buffer_free(&channel->deferred);
    *channel = (Channel){0};
}

static void encode(Channel *channel, const Enq__PeerMessage *message) {
    channel->frame.len = 0;
    frame_append(&channel->frame, &message->base);
}

void channel_send_frames(Channel *channel, Bytes frames, bool urgent) {
    Buffer *deferred = &channel->deferred;
    if (!urgent && deferred->len + frames.len <= DEFERRED_BYTES_MAX) {
        buffer_append(deferred, frames.data, frames.len);
        return;
    }
    if (deferred->len > 0)
        channel->platform->send(channel->platform, channel->link, buffer_bytes(deferred));
    deferred->len = 0;
    channel->platform->send(channel->platform, channel->link, frames);
}

void channel_send(Channel *channel, const Enq__PeerMessage *message) {
    encode(channel, message);
    channel_send_frames(channel, buffer_bytes(&channel->frame), true);
}

void channel_send_view(Channel *channel, const Enq__PeerMessage *view, bool ping) {
    encode(channel, view);
    Bytes frame = buffer_bytes(&channel->frame);
    if (!ping && bytes_equal(frame, buffer_bytes(&channel->last_view)))
        return;
    channel_send_frames(channel, frame, true);
    channel->last_view.len = 0;
    buffer_append(&channel->last_view, frame.data, frame.len);
}

void channel_send_waiting(Channel *channel) {
    if (channel->last_view.len == 0) // The first message must be a view.
        return;
    Enq__Waiting waiting = ENQ__WAITING__INIT;
    channel_send(channel, PEER_MESSAGE(WAITING, waiting, &waiting));
    channel->platform->flush(channel->platform, channel->link);
}

void channel_begin_stream(Channel *channel, Record table, uint64_t batch, bool snapshot) {
    Enq__Record record = record_message(table);
    Enq__Stream stream = ENQ__STREAM__INIT;
    stream.table = &record;
    stream.batch = batch;
    stream.snapshot = snapshot;
    channel_send(channel, PEER_MESSAGE(STREAM, stream, &stream));
    channel->sending_snapshot = snapshot;
    channel->cursor = (SnapshotCursor){0};
}

bool channel_continue_snapshot(Channel *channel, const State *state, size_t chunk_bytes) {
    if (!channel->sending_snapshot ||
        channel->platform->unsent(channel->platform, channel->link) >= SNAPSHOT_WINDOW_BYTES)
        return false;
    Buffer deltas = {0};
    buffer_reserve(&deltas, chunk_bytes + 4 * KIB);
    Enq__Chunk chunk = ENQ__CHUNK__INIT;
    chunk.last = state_snapshot_step(state, &channel->cursor, chunk_bytes, &deltas);
    chunk.deltas = buffer_bytes(&deltas);
    if (chunk.last) {
        chunk.checksum = state_checksum(state);
        chunk.batch = state->batch;
    }
    channel_send(channel, PEER_MESSAGE(CHUNK, chunk, &chunk));
    buffer_free(&deltas);
    channel->sending_snapshot = !chunk.last;
    return channel->sending_snapshot;
}

ChunkOutcome chunk_apply(State *incoming, const Enq__Chunk *chunk) {
    if (!state_apply(incoming, chunk->deltas))
        return CHUNK_DAMAGED;
    if (!chunk->last)
        return CHUNK_MORE;
    incoming->batch = chunk->batch;
    return state_checksum(incoming) == chunk->checksum ? CHUNK_WHOLE : CHUNK_DAMAGED;
}

BatchOutcome batch_apply(State *state, const Enq__Batch *batch, bool is_whole) {
    if (batch->number != state->batch + 1)
        return BATCH_OUT_OF_ORDER;
    state->batch = batch->number;
    bool agrees = state_apply(state, batch->deltas) &&
                  (!is_whole || state_checksum(state) == batch->checksum);
    return agrees ? BATCH_APPLIED : BATCH_DIFFERS;
}
