// A state in a file. Each block holds deltas and ends in a stamp.
#pragma once

#include "common/files/access.h"

// Where the state stood after a block's deltas. Zero while the file's snapshot is not yet whole.
typedef struct {
    Record record;
    uint64_t batch;
    uint64_t last_token;
    uint64_t checksum;
    bool whole;
} Stamp;

Stamp stamp_of(const State *state);
void stamp_append(Buffer *deltas, Stamp stamp);

// As state_snapshot_step, for the part of the state that this kind of file holds.
bool state_file_snapshot_step(FileKind kind, const State *state, SnapshotCursor *cursor,
                              size_t bytes, Buffer *out);

typedef struct {
    bool exists;
    State *state;        // The caller's. NULL if the file is missing or damaged.
    FileProblem problem; // If it is damaged.
    Stamp stamp;         // The last one that could be read, also in a damaged file.
    uint32_t version;
    uint64_t salt;
    uint64_t snapshot_bytes; // Up to the first whole stamp.
    uint64_t good_bytes;
    uint64_t torn_bytes;
} StateFile;

// Of the table in a file's content, read from its first complete stamp; 0 if there is none.
uint64_t state_file_table_id(Bytes content, FileKind kind);

// Changes no file.
StateFile state_file_read(Files files, const char *path, FileKind kind);
// The same for a file's content. `path` is only for the message.
StateFile state_file_parse(Bytes content, const char *path, FileKind kind);
// The totals of the state in a file's first `bytes`; zero if that is unreadable. For a job.
StateRecount state_file_recount(Disk *disk, const char *path, uint64_t bytes);
