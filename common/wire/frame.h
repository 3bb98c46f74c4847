// Framing: each message is preceded by its length as a varint.
#pragma once

#include "common/base/arena.h"

typedef enum {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_TOO_LONG,
} FrameStatus;

// On FRAME_WHOLE, points `payload` at the first message in `input` and moves `input` past it.
FrameStatus frame_next(Bytes *input, size_t payload_bytes_max, Bytes *payload);

// Decodes into `arena`, or returns NULL. Memory is bounded by a multiple of the payload's size.
void *frame_decode(const ProtobufCMessageDescriptor *type, Bytes payload, Arena *arena);

// Appends the message with its length in front.
void frame_append(Buffer *out, const ProtobufCMessage *message);

// Appends the message alone.
void message_append(Buffer *out, const ProtobufCMessage *message);
