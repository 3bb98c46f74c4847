#include "common/files/state_file.h"

#include "common/base/memory.h"

enum {
    STAMP_WHOLE,
    STAMP_TABLE_ID,
    STAMP_EPOCH,
    STAMP_REPLICA,
    STAMP_BATCH,
    STAMP_LAST_TOKEN,
    STAMP_CHECKSUM,
    STAMP_WORDS,
    STAMP_BYTES = STAMP_WORDS * sizeof(uint64_t),
};

Stamp stamp_of(const State *state) {
    return (Stamp){
        .record = state->record,
        .batch = state->batch,
        .last_token = records_last_token(state->records),
        .checksum = state_checksum(state),
        .whole = true,
    };
}

void stamp_append(Buffer *deltas, Stamp stamp) {
    const uint64_t words[STAMP_WORDS] = {
        [STAMP_WHOLE] = stamp.whole,        [STAMP_TABLE_ID] = stamp.record.table_id,
        [STAMP_EPOCH] = stamp.record.epoch, [STAMP_REPLICA] = stamp.record.replica,
        [STAMP_BATCH] = stamp.batch,        [STAMP_LAST_TOKEN] = stamp.last_token,
        [STAMP_CHECKSUM] = stamp.checksum,
    };
    for (size_t i = 0; i < STAMP_WORDS; i++)
        buffer_put_fixed64(deltas, words[i]);
}

static Stamp stamp_at(const uint8_t *data) {
    uint64_t words[STAMP_WORDS];
    for (size_t i = 0; i < STAMP_WORDS; i++)
        words[i] = fixed64_at(data + i * sizeof(uint64_t));
    return (Stamp){
        .record = {words[STAMP_TABLE_ID], words[STAMP_EPOCH], words[STAMP_REPLICA]},
        .batch = words[STAMP_BATCH],
        .last_token = words[STAMP_LAST_TOKEN],
        .checksum = words[STAMP_CHECKSUM],
        .whole = words[STAMP_WHOLE] != 0,
    };
}

bool state_file_snapshot_step(FileKind kind, const State *state, SnapshotCursor *cursor,
                              size_t bytes, Buffer *out) {
    if (kind == FILE_BACKUP)
        return records_snapshot_durable_step(state->records, &cursor->position, bytes, out);
    return state_snapshot_step(state, cursor, bytes, out);
}

static bool apply_block(StateFile *file, FileKind kind, Bytes body) {
    if (body.len < STAMP_BYTES)
        return false;
    Bytes deltas = bytes_of(body.data, body.len - STAMP_BYTES);
    Stamp stamp = stamp_at(deltas.data + deltas.len);
    if (!state_apply(file->state, deltas))
        return false;
    if (!stamp.whole)
        return !file->stamp.whole;
    file->stamp = stamp;
    // The stamp describes the whole state, of which a backup file holds only a part.
    return kind == FILE_BACKUP || stamp.checksum == state_checksum(file->state);
}

static StateFile parse(BlockReader *reader, const char *path, FileKind kind) {
    StateFile file = {.exists = true, .state = state_new()};
    for (Bytes body; block_reader_next(reader, &body) && apply_block(&file, kind, body);)
        if (file.stamp.whole && file.snapshot_bytes == 0)
            file.snapshot_bytes = reader->offset;
    if (reader->status == BLOCKS_END && file.stamp.whole) {
        file.state->record = file.stamp.record;
        file.state->batch = file.stamp.batch;
        file.version = reader->version;
        file.salt = reader->salt;
        file.good_bytes = reader->offset;
        file.torn_bytes = reader->content.len - reader->offset;
    } else {
        file.problem = reading_problem(reader, path);
        state_free(file.state);
        file.state = NULL;
    }
    return file;
}

StateFile state_file_parse(Bytes content, const char *path, FileKind kind) {
    BlockReader reader = block_reader_of(content, kind);
    return parse(&reader, path, kind);
}

uint64_t state_file_table_id(Bytes content, FileKind kind) {
    BlockReader reader = block_reader_of(content, kind);
    for (Bytes body; block_reader_next(&reader, &body) && body.len >= STAMP_BYTES;) {
        Stamp stamp = stamp_at(body.data + body.len - STAMP_BYTES);
        if (stamp.whole)
            return stamp.record.table_id;
    }
    return 0;
}

StateFile state_file_read(Files files, const char *path, FileKind kind) {
    BlockReader reader;
    if (!files_begin_reading(files, path, kind, &reader))
        return (StateFile){0};
    StateFile file = parse(&reader, path, kind);
    files.disk->unmap(files.disk, reader.content);
    return file;
}

StateRecount state_file_recount(Disk *disk, const char *path, uint64_t bytes) {
    StateRecount recount = {0};
    Bytes content;
    if (disk->map(disk, path, &content) != 0)
        return recount;
    BlockReader reader =
        block_reader_of(bytes_of(content.data, MIN_OF(content.len, bytes)), FILE_STATE);
    State *state = parse(&reader, path, FILE_STATE).state;
    disk->unmap(disk, content);
    if (state)
        recount =
            (StateRecount){state_recompute_checksum(state), records_row_count(state->records)};
    state_free(state);
    return recount;
}
