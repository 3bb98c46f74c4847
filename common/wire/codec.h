// Requests and replies to bytes and back. Plain lock requests and plain replies are coded by hand,
// because protobuf-c's reflection would be a third of a pipelined server's cost and most of its
// client's. Everything else is left to protobuf-c, and tests hold the two against each other.
#pragma once

#include "common/base/arena.h"
#include "proto/client.pb-c.h"

// Sets `body` to the request's body. A lock request's lacks its times, which change on a retry.
void codec_pack_body(Buffer *body, const Enq__Request *request);

typedef struct {
    uint64_t id;
    uint32_t slot;
    Enq__GiveUp give_up;
    Enq__Request__BodyCase kind;
    uint32_t wait_ms;
    uint64_t waited_us;
} Envelope;

// The most that an envelope adds to a body.
enum {
    ENVELOPE_BYTES_MAX = 64
};

// Sets `frame` to the whole frame.
void codec_pack_frame(Buffer *frame, const Envelope *envelope, Bytes body);

// Sets the reply's single numbers. False if the reply has more, or is malformed.
bool codec_unpack_plain_reply(Bytes payload, Enq__Reply *reply);

// Decodes into `arena`, or returns NULL.
const Enq__Request *codec_unpack_request(Bytes payload, Arena *arena);

// Sets `frame` to the whole frame.
void codec_pack_reply(Buffer *frame, const Enq__Reply *reply);
