#include "common/wire/frame.h"

#include "common/base/limits.h"

// An empty nested message takes two bytes on the wire and far more as a struct.
enum {
    DECODED_BYTES_PER_BYTE_MAX = 32,
    DECODED_BYTES_FREE = 256 * KIB,
};

FrameStatus frame_next(Bytes *input, size_t payload_bytes_max, Bytes *payload) {
    Reader reader = reader_of(*input);
    uint64_t len = reader_varint(&reader);
    if (reader.failed)
        return input->len < VARINT_BYTES_MAX ? FRAME_PARTIAL : FRAME_TOO_LONG;
    if (len > payload_bytes_max)
        return FRAME_TOO_LONG;
    if (len > reader.left)
        return FRAME_PARTIAL;
    *payload = bytes_of(reader.next, len);
    *input = bytes_of(reader.next + len, reader.left - len);
    return FRAME_WHOLE;
}

typedef struct {
    Arena *arena;
    size_t allowance;
} Decoding;

static void *allocate_within_allowance(void *context, size_t size) {
    Decoding *decoding = context;
    if (size > decoding->allowance)
        return NULL;
    decoding->allowance -= size;
    return arena_allocate(decoding->arena, size);
}

static void free_nothing(void *context, void *memory) {
    (void)context;
    (void)memory;
}

void *frame_decode(const ProtobufCMessageDescriptor *type, Bytes payload, Arena *arena) {
    Decoding decoding = {arena, DECODED_BYTES_FREE + payload.len * DECODED_BYTES_PER_BYTE_MAX};
    ProtobufCAllocator allocator = {allocate_within_allowance, free_nothing, &decoding};
    return protobuf_c_message_unpack(type, &allocator, payload.len, payload.data);
}

void frame_append(Buffer *out, const ProtobufCMessage *message) {
    size_t len = protobuf_c_message_get_packed_size(message);
    uint8_t *payload = varint_write(buffer_reserve(out, VARINT_BYTES_MAX + len), len);
    out->len = (size_t)(payload - out->data) + protobuf_c_message_pack(message, payload);
}

void message_append(Buffer *out, const ProtobufCMessage *message) {
    size_t len = protobuf_c_message_get_packed_size(message);
    out->len += protobuf_c_message_pack(message, buffer_reserve(out, len));
}
