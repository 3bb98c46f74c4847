// One end of a replication link: messages, views and snapshots, the same in both directions.
#pragma once

#include "common/base/platform.h"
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

void channel_begin_snapshot(Channel *channel);
// Sends one chunk if the link has room. Returns true if it could send another without waiting.
bool channel_continue_snapshot(Channel *channel, const State *state, size_t chunk_bytes);

typedef enum {
    CHUNK_MORE,
    CHUNK_WHOLE,
    CHUNK_DAMAGED,
} ChunkOutcome;

ChunkOutcome chunk_apply(State *incoming, const Enq__Chunk *chunk);
