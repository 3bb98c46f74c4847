// One end of a replication link: messages, views and snapshots, the same in both directions.
#pragma once

#include "common/base/platform.h"
#include "common/state/link_timer.h"
#include "common/state/state.h"
#include "proto/replication.pb-c.h"

#define PEER_MESSAGE(kind, field, value)                                                           \
    (&(Enq__PeerMessage){.base = PROTOBUF_C_MESSAGE_INIT(&enq__peer_message__descriptor),          \
                         .body_case = ENQ__PEER_MESSAGE__BODY_##kind,                              \
                         .field = (value)})

typedef struct {
    Platform *platform;
    Link *link; // NULL while there is no connection.
    uint64_t heard_us;
    uint64_t peer_timeout_us; // The other end's enq/failover_timeout, once it has greeted.
    Buffer frame;
    Buffer last_view;
    Buffer deferred;
    bool sending_snapshot;
    SnapshotCursor cursor;
} Channel;

// Forgets the link without closing it.
void channel_free(Channel *channel);
void channel_send(Channel *channel, const Enq__PeerMessage *message);
// Frames that are not `urgent` wait until there are many, or for the next message or ping.
void channel_send_frames(Channel *channel, Bytes frames, bool urgent);
// Sends the view if it differs from the last one, or as a ping.
void channel_send_view(Channel *channel, const Enq__PeerMessage *view, bool ping);

// Says at once, from within a pass, that this process is alive and waits for its disk.
void channel_send_waiting(Channel *channel);

// Each end pings at its own pace, so a link goes by the longer of their timeouts.
static inline uint64_t channel_timeout_us(const Channel *channel, const LinkTimer *timer) {
    return MAX_OF(timer->timeout_us, channel->peer_timeout_us);
}

static inline bool channel_is_silent_for(const Channel *channel, const LinkTimer *timer,
                                         uint64_t timeouts) {
    return timer_silence_us(timer, channel->heard_us) >=
           timeouts * channel_timeout_us(channel, timer);
}

// Announces the batches after `batch`, and with `snapshot` begins one.
void channel_begin_stream(Channel *channel, Record table, uint64_t batch, bool snapshot);
// Sends one chunk if the link has room. Returns true if it could send another without waiting.
bool channel_continue_snapshot(Channel *channel, const State *state, size_t chunk_bytes);

typedef enum {
    CHUNK_MORE,
    CHUNK_WHOLE,
    CHUNK_DAMAGED,
} ChunkOutcome;

ChunkOutcome chunk_apply(State *incoming, const Enq__Chunk *chunk);

typedef enum {
    BATCH_APPLIED,
    BATCH_OUT_OF_ORDER, // The state is as it was.
    BATCH_DIFFERS,      // The state is unusable.
} BatchOutcome;

// Only a state that `is_whole` can be checked: the last chunk checks any other.
BatchOutcome batch_apply(State *state, const Enq__Batch *batch, bool is_whole);
