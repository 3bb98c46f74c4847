// Byte strings: a borrowed view, a growable buffer, and a bounds-checked reader.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    VARINT_BYTES_MAX = 10
};

// The type of a protobuf `bytes` field, so that fields pass through without conversion.
typedef ProtobufCBinaryData Bytes;

static inline Bytes bytes_of(const void *data, size_t len) {
    return (Bytes){.len = len, .data = (uint8_t *)data};
}

static inline Bytes bytes_of_string(const char *text) {
    return bytes_of(text, text ? strlen(text) : 0);
}

static inline bool bytes_equal(Bytes a, Bytes b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

// A zeroed Buffer is empty and ready.
typedef struct {
    uint8_t *data;
    size_t len;
    size_t capacity;
} Buffer;

void buffer_grow(Buffer *buffer, size_t extra);
void buffer_free(Buffer *buffer);
// Frees it, and returns a large one's pages to the system, which malloc may not do. Slower.
void buffer_give_back(Buffer *buffer);
// Drops the first `count` bytes. A large buffer that becomes empty gives its memory back.
void buffer_consume(Buffer *buffer, size_t count);

// Returns space for `extra` more bytes; the caller adds what it wrote to `len`.
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t extra) {
    if (buffer->capacity - buffer->len < extra || !buffer->data)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t len) {
    if (len == 0)
        return;
    memcpy(buffer_reserve(buffer, len), data, len);
    buffer->len += len;
}

static inline Bytes buffer_bytes(const Buffer *buffer) {
    return bytes_of(buffer->data, buffer->len);
}

static inline uint8_t *varint_write(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void buffer_put_varint(Buffer *buffer, uint64_t value) {
    uint8_t *end = varint_write(buffer_reserve(buffer, VARINT_BYTES_MAX), value);
    buffer->len = (size_t)(end - buffer->data);
}

// A varint length, then the bytes.
static inline void buffer_put_bytes(Buffer *buffer, Bytes bytes) {
    buffer_put_varint(buffer, bytes.len);
    buffer_append(buffer, bytes.data, bytes.len);
}

// Reading past the end sets `failed` and yields zeros, so a decoder checks once, at its end.
typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} Reader;

static inline Reader reader_of(Bytes bytes) {
    return (Reader){.next = bytes.data, .left = bytes.len};
}

static inline uint64_t reader_varint(Reader *reader) {
    const uint8_t *next = reader->next;
    size_t available = reader->left < VARINT_BYTES_MAX ? reader->left : VARINT_BYTES_MAX;
    uint64_t value = 0;
    for (size_t index = 0; index < available; index++) {
        value |= (uint64_t)(next[index] & 0x7f) << (7 * index);
        if (next[index] < 0x80) {
            reader->next = next + index + 1;
            reader->left -= index + 1;
            return value;
        }
    }
    reader->left = 0;
    reader->failed = true;
    return 0;
}

static inline Bytes reader_take(Reader *reader, uint64_t len) {
    if (len == 0 || len > reader->left) {
        reader->failed |= len > 0;
        return bytes_of(NULL, 0);
    }
    Bytes taken = bytes_of(reader->next, len);
    reader->next += len;
    reader->left -= len;
    return taken;
}

static inline Bytes reader_bytes(Reader *reader) {
    return reader_take(reader, reader_varint(reader));
}
