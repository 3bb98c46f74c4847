#include "common/files/blocks.h"

#include "common/base/memory.h"

#include <endian.h>
#include <xxhash.h>

enum {
    WORD_BYTES = 8,
    HEAD_BYTES = 2 * WORD_BYTES, // A check of the length, then the length.
    FOOT_BYTES = WORD_BYTES,     // A check of the body.
    SECTOR_BYTES = 512,
};

static const char magic[WORD_BYTES] = {'e', 'n', 'q', '-', 'f', 'i', 'l', 'e'};

void buffer_put_fixed64(Buffer *buffer, uint64_t value) {
    value = htole64(value);
    buffer_append(buffer, &value, sizeof value);
}

uint64_t fixed64_at(const uint8_t *data) {
    uint64_t value;
    memcpy(&value, data, sizeof value);
    return le64toh(value);
}

// The set bits keep a block's first and last byte from looking like a sector that was not written.
static uint64_t check_of(const void *data, size_t len, uint64_t seed) {
    return XXH3_64bits_withSeed(data, len, seed) | 0x8100000000000081;
}

// Unlike the body's check it leaves out the offset, so blocks that have shifted still show as
// damage.
static uint64_t length_check(uint64_t len, uint64_t salt) {
    len = htole64(len);
    return check_of(&len, sizeof len, salt);
}

int block_writer_open(BlockWriter *writer, const char *path) {
    int error = writer->disk->open(writer->disk, path, writer->bytes, &writer->file);
    return error || writer->bytes == 0 ? error : block_writer_sync(writer);
}

static void put_header(const BlockWriter *writer, Buffer *out) {
    buffer_append(out, magic, sizeof magic);
    buffer_put_fixed64(out, FILE_FORMAT_VERSION | (uint64_t)writer->kind << 32);
    buffer_put_fixed64(out, writer->salt);
    buffer_put_fixed64(out, check_of(out->data, out->len, 0));
}

void block_encode(const BlockWriter *writer, Bytes body, Buffer *out) {
    if (writer->bytes == 0)
        put_header(writer, out);
    uint64_t seed = writer->salt + writer->bytes + out->len;
    buffer_put_fixed64(out, length_check(body.len, writer->salt));
    buffer_put_fixed64(out, body.len);
    buffer_append(out, body.data, body.len);
    buffer_put_fixed64(out, check_of(body.data, body.len, seed));
}

int block_writer_append(BlockWriter *writer, Bytes body) {
    Buffer *out = &writer->scratch;
    block_encode(writer, body, out);
    int error = writer->disk->append(writer->disk, writer->file, buffer_bytes(out));
    writer->bytes += out->len;
    buffer_consume(out, out->len);
    return error;
}

int block_writer_sync(BlockWriter *writer) {
    return writer->disk->sync(writer->disk, writer->file);
}

void block_writer_close(BlockWriter *writer) {
    if (writer->file)
        writer->disk->close(writer->disk, writer->file);
    writer->file = NULL;
    buffer_free(&writer->scratch);
}

static BlockStatus judge_header(Bytes content, FileKind kind) {
    const size_t checked_bytes = FILE_HEADER_BYTES - WORD_BYTES;
    if (content.len >= sizeof magic && memcmp(content.data, magic, sizeof magic) != 0)
        return BLOCKS_FOREIGN;
    if (content.len < FILE_HEADER_BYTES ||
        fixed64_at(content.data + checked_bytes) != check_of(content.data, checked_bytes, 0))
        return BLOCKS_DAMAGED;
    uint64_t version_and_kind = fixed64_at(content.data + WORD_BYTES);
    if ((uint32_t)version_and_kind > FILE_FORMAT_VERSION)
        return BLOCKS_LATER_VERSION;
    return version_and_kind >> 32 == kind ? BLOCKS_MORE : BLOCKS_FOREIGN;
}

BlockReader block_reader_of(Bytes content, FileKind kind) {
    BlockReader reader = {.content = content, .status = judge_header(content, kind)};
    if (reader.status == BLOCKS_MORE) {
        reader.version = (uint32_t)fixed64_at(content.data + WORD_BYTES);
        reader.salt = fixed64_at(content.data + 2 * WORD_BYTES);
        reader.offset = FILE_HEADER_BYTES;
    }
    return reader;
}

static bool head_is_valid(const BlockReader *reader, size_t at) {
    const uint8_t *head = reader->content.data + at;
    return fixed64_at(head) == length_check(fixed64_at(head + WORD_BYTES), reader->salt);
}

static bool body_is_valid(const BlockReader *reader, size_t len) {
    const uint8_t *body = reader->content.data + reader->offset + HEAD_BYTES;
    return fixed64_at(body + len) == check_of(body, len, reader->salt + reader->offset);
}

static bool later_block_exists(const BlockReader *reader) {
    for (size_t at = reader->offset + 1; at + HEAD_BYTES <= reader->content.len; at++)
        if (head_is_valid(reader, at))
            return true;
    return false;
}

static bool tail_has_unwritten_sector(const BlockReader *reader) {
    static const uint8_t zeros[SECTOR_BYTES];
    for (size_t at = reader->offset, len; at < reader->content.len; at += len) {
        len = MIN_OF(SECTOR_BYTES - at % SECTOR_BYTES, reader->content.len - at);
        if (memcmp(reader->content.data + at, zeros, len) == 0)
            return true;
    }
    return false;
}

// A last block of full length, in which every sector was written, may have been acknowledged.
static BlockStatus judge_complete_last_block(const BlockReader *reader) {
    return tail_has_unwritten_sector(reader) ? BLOCKS_END : BLOCKS_DAMAGED;
}

static BlockStatus judge_block(const BlockReader *reader, uint64_t *len) {
    size_t left = reader->content.len - reader->offset;
    if (left < HEAD_BYTES + FOOT_BYTES)
        return BLOCKS_END;
    size_t room = left - HEAD_BYTES - FOOT_BYTES;
    if (!head_is_valid(reader, reader->offset)) {
        if (later_block_exists(reader))
            return BLOCKS_DAMAGED;
        return body_is_valid(reader, room) ? judge_complete_last_block(reader) : BLOCKS_END;
    }
    *len = fixed64_at(reader->content.data + reader->offset + WORD_BYTES);
    if (*len > room)
        return BLOCKS_END;
    if (body_is_valid(reader, *len))
        return BLOCKS_MORE;
    return *len == room ? judge_complete_last_block(reader) : BLOCKS_DAMAGED;
}

bool block_reader_next(BlockReader *reader, Bytes *body) {
    uint64_t len = 0;
    if (reader->status == BLOCKS_MORE)
        reader->status = judge_block(reader, &len);
    if (reader->status != BLOCKS_MORE)
        return false;
    *body = bytes_of(reader->content.data + reader->offset + HEAD_BYTES, len);
    reader->offset += HEAD_BYTES + len + FOOT_BYTES;
    return true;
}
