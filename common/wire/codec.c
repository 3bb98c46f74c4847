#include "common/wire/codec.h"

#include "common/base/memory.h"
#include "common/wire/frame.h"

#define NUMBER_TAG(field) ((field) << 3)
#define BYTES_TAG(field) ((field) << 3 | 2)

enum {
    REQUEST_ID = NUMBER_TAG(1),
    REQUEST_SLOT = NUMBER_TAG(2),
    REQUEST_GIVE_UP = NUMBER_TAG(3),
    REQUEST_LOCK = BYTES_TAG(5),

    LOCK_REQUEST_OWNER = BYTES_TAG(1),
    LOCK_REQUEST_UPDATE_OWNER = BYTES_TAG(2),
    LOCK_REQUEST_LOCKS = BYTES_TAG(3),
    LOCK_REQUEST_UNLOCKS = BYTES_TAG(4),
    LOCK_REQUEST_WAIT_MS = NUMBER_TAG(5),
    LOCK_REQUEST_DETACHED = NUMBER_TAG(6),
    LOCK_REQUEST_LABELS = BYTES_TAG(7),
    LOCK_REQUEST_TTL_MS = NUMBER_TAG(8),
    LOCK_REQUEST_PARTY = BYTES_TAG(9),
    LOCK_REQUEST_WAITED_US = NUMBER_TAG(10),
    LOCK_REQUEST_TOKEN = NUMBER_TAG(11),

    LOCK_NAME = BYTES_TAG(1),
    LOCK_ARGUMENT = BYTES_TAG(2),
    LOCK_MODE = NUMBER_TAG(3),
    LOCK_SCOPE = NUMBER_TAG(4),

    REPLY_ID = NUMBER_TAG(1),
    REPLY_RESULT = NUMBER_TAG(2),
    REPLY_TOKEN = NUMBER_TAG(3),
    REPLY_COUNT = NUMBER_TAG(4),
    REPLY_DURABLE = NUMBER_TAG(7),
    REPLY_TIME_LEFT_MS = NUMBER_TAG(8),
    REPLY_SERIAL = NUMBER_TAG(9),

    FIELD_HEAD_BYTES_MAX = 1 + VARINT_BYTES_MAX,
    PLAIN_LOCKS_MAX = 2,
    PLAIN_REQUEST_BYTES_MAX = 2048,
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
    uint8_t *out = buffer_reserve(body, 5 * FIELD_HEAD_BYTES_MAX + request->owner.len +
                                            request->update_owner.len);
    out = put_bytes(out, LOCK_REQUEST_OWNER, request->owner);
    out = put_bytes(out, LOCK_REQUEST_UPDATE_OWNER, request->update_owner);
    out = put_number(out, LOCK_REQUEST_TTL_MS, request->ttl_ms);
    out = put_number(out, LOCK_REQUEST_TOKEN, request->token);
    end_at(body, put_number(out, LOCK_REQUEST_DETACHED, request->detached != 0));
    for (size_t i = 0; i < request->n_party; i++) {
        out = buffer_reserve(body, FIELD_HEAD_BYTES_MAX + request->party[i].len);
        end_at(body, put_bytes(out, LOCK_REQUEST_PARTY, request->party[i]));
    }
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
    size_t body_size = body.len + number_size(envelope->wait_ms) + number_size(envelope->waited_us);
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
    out = put_number(out, LOCK_REQUEST_WAIT_MS, envelope->wait_ms);
    end_at(frame, put_number(out, LOCK_REQUEST_WAITED_US, envelope->waited_us));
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
        else if (tag == REPLY_DURABLE)
            reply->durable = value != 0;
        else if (tag == REPLY_TIME_LEFT_MS)
            reply->time_left_ms = (uint32_t)value;
        else if (tag == REPLY_SERIAL)
            reply->serial = value;
        else
            return false;
    }
    return !reader.failed;
}

void codec_pack_reply(Buffer *frame, const Enq__Reply *reply) {
    frame->len = 0;
    if (reply->detail || reply->n_not_held > 0) {
        frame_append(frame, &reply->base);
        return;
    }
    // Seven numbers are short enough for a length of one byte.
    uint8_t *length = buffer_reserve(frame, 1 + 7 * FIELD_HEAD_BYTES_MAX);
    uint8_t *out = put_number(length + 1, REPLY_ID, reply->id);
    out = put_number(out, REPLY_RESULT, reply->result);
    out = put_number(out, REPLY_TOKEN, reply->token);
    out = put_number(out, REPLY_COUNT, reply->count);
    out = put_number(out, REPLY_DURABLE, reply->durable != 0);
    out = put_number(out, REPLY_TIME_LEFT_MS, reply->time_left_ms);
    out = put_number(out, REPLY_SERIAL, reply->serial);
    *length = (uint8_t)(out - length - 1);
    end_at(frame, out);
}

// A lock request without labels and with few locks, in one piece.
typedef struct {
    Enq__Request request;
    Enq__LockRequest body;
    Enq__Lock *locks[PLAIN_LOCKS_MAX];
    Enq__Lock *unlocks[PLAIN_LOCKS_MAX];
    Enq__Lock entries[PLAIN_LOCKS_MAX];
    uint8_t payload[];
} PlainRequest;

// Every field that is read by hand has a tag of one byte, and then a number or a length.
static inline uint8_t read_head(Reader *reader, uint64_t *value) {
    uint8_t tag = *reader->next++;
    reader->left--;
    *value = reader_varint(reader);
    return tag;
}

static bool unpack_lock(Bytes bytes, Enq__Lock *lock) {
    *lock = (Enq__Lock)ENQ__LOCK__INIT;
    Reader reader = reader_of(bytes);
    for (uint64_t value; reader.left > 0 && !reader.failed;) {
        uint8_t tag = read_head(&reader, &value);
        if (tag == LOCK_NAME)
            lock->name = reader_take(&reader, value);
        else if (tag == LOCK_ARGUMENT)
            lock->argument = reader_take(&reader, value);
        else if (tag == LOCK_MODE)
            lock->mode = (Enq__Mode)value;
        else if (tag == LOCK_SCOPE)
            lock->scope = (uint32_t)value;
        else
            return false;
    }
    return !reader.failed;
}

static bool unpack_lock_request(Bytes bytes, PlainRequest *plain) {
    Enq__LockRequest *body = &plain->body;
    *body = (Enq__LockRequest)ENQ__LOCK_REQUEST__INIT;
    body->locks = plain->locks;
    body->unlocks = plain->unlocks;
    Reader reader = reader_of(bytes);
    for (uint64_t value; reader.left > 0 && !reader.failed;) {
        uint8_t tag = read_head(&reader, &value);
        if (tag == LOCK_REQUEST_OWNER) {
            body->owner = reader_take(&reader, value);
        } else if (tag == LOCK_REQUEST_UPDATE_OWNER) {
            body->update_owner = reader_take(&reader, value);
        } else if (tag == LOCK_REQUEST_LOCKS || tag == LOCK_REQUEST_UNLOCKS) {
            size_t used = body->n_locks + body->n_unlocks;
            if (used == PLAIN_LOCKS_MAX ||
                !unpack_lock(reader_take(&reader, value), &plain->entries[used]))
                return false;
            if (tag == LOCK_REQUEST_LOCKS)
                plain->locks[body->n_locks++] = &plain->entries[used];
            else
                plain->unlocks[body->n_unlocks++] = &plain->entries[used];
        } else if (tag == LOCK_REQUEST_WAIT_MS) {
            body->wait_ms = (uint32_t)value;
        } else if (tag == LOCK_REQUEST_DETACHED) {
            body->detached = value != 0;
        } else if (tag == LOCK_REQUEST_TTL_MS) {
            body->ttl_ms = (uint32_t)value;
        } else if (tag == LOCK_REQUEST_TOKEN) {
            body->token = value;
        } else {
            return false;
        }
    }
    return !reader.failed;
}

static bool unpack_plain_request(Bytes bytes, PlainRequest *plain) {
    Enq__Request *request = &plain->request;
    *request = (Enq__Request)ENQ__REQUEST__INIT;
    Reader reader = reader_of(bytes);
    for (uint64_t value; reader.left > 0 && !reader.failed;) {
        uint8_t tag = read_head(&reader, &value);
        if (tag == REQUEST_ID)
            request->id = value;
        else if (tag == REQUEST_SLOT)
            request->slot = (uint32_t)value;
        else if (tag == REQUEST_LOCK && !request->lock &&
                 unpack_lock_request(reader_take(&reader, value), plain))
            request->lock = &plain->body;
        else
            return false;
    }
    request->body_case = ENQ__REQUEST__BODY_LOCK;
    return request->lock && !reader.failed;
}

const Enq__Request *codec_unpack_request(Bytes payload, Arena *arena) {
    if (payload.len > 0 && payload.len <= PLAIN_REQUEST_BYTES_MAX) {
        PlainRequest *plain = arena_allocate(arena, sizeof *plain + payload.len);
        memcpy(plain->payload, payload.data, payload.len);
        if (unpack_plain_request(bytes_of(plain->payload, payload.len), plain))
            return &plain->request;
    }
    return frame_decode(&enq__request__descriptor, payload, arena);
}
