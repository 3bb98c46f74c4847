// The container of every file that enq keeps: a header, then checksummed blocks.
// docs/formats.md gives the layout, and the rule that tells a torn tail from damage.
#pragma once

#include "common/files/disk.h"

enum {
    FILE_FORMAT_VERSION = 2, // Each version reads all earlier ones.
    FILE_HEADER_BYTES = 32,
};

typedef enum {
    FILE_MESSAGE = 1,
    FILE_STATE = 2, // A store or a saved copy.
    FILE_BACKUP = 3,
} FileKind;

// ---- Writing. These calls may run off the loop, and return 0 or an errno value. ----

typedef struct {
    Disk *disk;
    FileKind kind;
    uint64_t salt;  // Random for each file, so that no block is valid anywhere but in its place.
    uint64_t bytes; // Where the next block goes.
    DiskFile *file;
    Buffer scratch;
} BlockWriter;

// Puts what block_writer_append would write into `out`, which is empty.
void block_encode(const BlockWriter *writer, Bytes body, Buffer *out);
// Cuts the file to `writer->bytes`, durably unless that is 0.
int block_writer_open(BlockWriter *writer, const char *path);
// In a file that is in use, sync each block before the next: only the last may then be torn.
int block_writer_append(BlockWriter *writer, Bytes body);
int block_writer_sync(BlockWriter *writer);
// Also for a writer that is not open.
void block_writer_close(BlockWriter *writer);

// ---- Reading ----

typedef enum {
    BLOCKS_MORE,
    BLOCKS_END, // What lies past `offset`, if anything, is a write that a crash interrupted.
    BLOCKS_DAMAGED,
    BLOCKS_FOREIGN,
    BLOCKS_LATER_VERSION,
} BlockStatus;

typedef struct {
    Bytes content;
    uint32_t version;
    uint64_t salt;
    size_t offset; // The end of the last good block.
    BlockStatus status;
} BlockReader;

BlockReader block_reader_of(Bytes content, FileKind kind);
// False when there is no further block; `status` then says why.
bool block_reader_next(BlockReader *reader, Bytes *body);

// Fixed-width fields are little-endian.
void buffer_put_fixed64(Buffer *buffer, uint64_t value);
uint64_t fixed64_at(const uint8_t *data);
