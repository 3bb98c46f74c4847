#include "proto/libenq/core/codec.h"

#include "common/base/memory.h"
#include "proto/frame.h"

#define NUMBER_TAG(field) ((field) << 3)
#define BYTES_TAG(field) ((field) << 3 | 2)

enum {
    REQUEST_ID = NUMBER_TAG(1),
    REQUEST_SLOT = NUMBER_TAG(2),
    REQUEST_GIVE_UP = NUMBER_TAG(3),

    LOCK_REQUEST_OWNER = BYTES_TAG(1),
    LOCK_REQUEST_UPDATE_OWNER = BYTES_TAG(2),
    LOCK_REQUEST_LOCKS = BYTES_TAG(3),
    LOCK_REQUEST_UNLOCKS = BYTES_TAG(4),
    LOCK_REQUEST_WAIT_MS = NUMBER_TAG(5),
    LOCK_REQUEST_DETACHED = NUMBER_TAG(6),
    LOCK_REQUEST_LABELS = BYTES_TAG(7),

    LOCK_NAME = BYTES_TAG(1),
    LOCK_ARGUMENT = BYTES_TAG(2),
    LOCK_MODE = NUMBER_TAG(3),
    LOCK_SCOPE = NUMBER_TAG(4),

    REPLY_ID = NUMBER_TAG(1),
    REPLY_RESULT = NUMBER_TAG(2),
    REPLY_TOKEN = NUMBER_TAG(3),
    REPLY_COUNT = NUMBER_TAG(4),

    FIELD_HEAD_BYTES_MAX = 1 + VARINT_BYTES_MAX,
};

static size_t number_size(uint64_t value) {
    return value ? 1 + (size_t)(70 - __builtin_clzll(value)) / 7 : 0;
}

static size_t bytes_size(Bytes bytes) {
    return number_size(bytes.len) + bytes.len;
}

static uint8_t *put_head(uint8_t *out, uint8_t tag, uint64_t value) {
    *out = tag;
    return varint_write(out + 1, value);
}

static uint8_t *put_number(uint8_t *out, uint8_t tag, uint64_t value) {
    return value ? put_head(out, tag, value) : out;
}

static uint8_t *put_bytes(uint8_t *out, uint8_t tag, Bytes bytes) {
    return bytes.len ? mempcpy(put_head(out, tag, bytes.len), bytes.data, bytes.len) : out;
}

static void end_at(Buffer *buffer, const uint8_t *end) {
    buffer->len = (size_t)(end - buffer->data);
}

static void append_locks(Buffer *body, uint8_t tag, Enq__Lock *const *locks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Enq__Lock *lock = locks[i];
        size_t size = bytes_size(lock->name) + bytes_size(lock->argument) +
                      number_size(lock->mode) + number_size(lock->scope);
        uint8_t *out = put_head(buffer_reserve(body, FIELD_HEAD_BYTES_MAX + size), tag, size);
        out = put_bytes(out, LOCK_NAME, lock->name);
        out = put_bytes(out, LOCK_ARGUMENT, lock->argument);
        out = put_number(out, LOCK_MODE, lock->mode);
        end_at(body, put_number(out, LOCK_SCOPE, lock->scope));
    }
}

static void append_lock_request(Buffer *body, const Enq__LockRequest *request) {
    uint8_t *out = buffer_reserve(body, 3 * FIELD_HEAD_BYTES_MAX + request->owner.len +
                                            request->update_owner.len);
    out = put_bytes(out, LOCK_REQUEST_OWNER, request->owner);
    out = put_bytes(out, LOCK_REQUEST_UPDATE_OWNER, request->update_owner);
    end_at(body, put_number(out, LOCK_REQUEST_DETACHED, request->detached != 0));
    append_locks(body, LOCK_REQUEST_LOCKS, request->locks, request->n_locks);
    append_locks(body, LOCK_REQUEST_UNLOCKS, request->unlocks, request->n_unlocks);
    if (request->labels) {
        buffer_put_varint(body, LOCK_REQUEST_LABELS);
        frame_append(body, &request->labels->base);
    }
}

void codec_pack_body(Buffer *body, const Enq__Request *request) {
    body->len = 0;
    // Every member of the oneof is a pointer to a message, so any of them will do.
    const ProtobufCMessage *message = (const ProtobufCMessage *)request->hello;
    if (request->body_case == ENQ__REQUEST__BODY_LOCK)
        append_lock_request(body, request->lock);
    else if (message)
        message_append(body, message);
}

void codec_pack_frame(Buffer *frame, const Envelope *envelope, Bytes body) {
    size_t body_size = body.len + number_size(envelope->wait_ms);
    size_t size = number_size(envelope->id) + number_size(envelope->slot) +
                  number_size(envelope->give_up) + MAX_OF(number_size(body_size), 2) + body_size;
    frame->len = 0;
    uint8_t *out = varint_write(buffer_reserve(frame, VARINT_BYTES_MAX + size), size);
    out = put_number(out, REQUEST_ID, envelope->id);
    out = put_number(out, REQUEST_SLOT, envelope->slot);
    out = put_number(out, REQUEST_GIVE_UP, envelope->give_up);
    out = put_head(out, BYTES_TAG(envelope->kind), body_size);
    if (body.len > 0)
        out = mempcpy(out, body.data, body.len);
    end_at(frame, put_number(out, LOCK_REQUEST_WAIT_MS, envelope->wait_ms));
}

bool codec_unpack_plain_reply(Bytes payload, Enq__Reply *reply) {
    Reader reader = reader_of(payload);
    while (reader.left > 0 && !reader.failed) {
        uint64_t tag = reader_varint(&reader);
        uint64_t value = reader_varint(&reader);
        if (tag == REPLY_ID)
            reply->id = value;
        else if (tag == REPLY_TOKEN)
            reply->token = value;
        else if (tag == REPLY_RESULT)
            reply->result = (Enq__Result)value;
        else if (tag == REPLY_COUNT)
            reply->count = value;
        else
            return false;
    }
    return !reader.failed;
}
