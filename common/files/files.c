#include "common/files/files.h"

#include "common/base/limits.h"
#include "common/files/state_file.h"
#include "common/wire/frame.h"

void *files_read_message(Files files, const char *path, const ProtobufCMessageDescriptor *type,
                         Arena *arena) {
    BlockReader reader;
    if (!files_begin_reading(files, path, FILE_MESSAGE, &reader))
        return NULL;
    Bytes body;
    void *message = block_reader_next(&reader, &body) ? frame_decode(type, body, arena) : NULL;
    files.disk->unmap(files.disk, reader.content);
    if (!message)
        platform_fail(files.platform, "%s", reading_problem(&reader, path).text);
    return message;
}

// Replaces a file with the blocks that `next_block` makes. That returns true with the last one.
static void write_whole(Files files, const char *path, FileKind kind,
                        bool (*next_block)(void *source, Buffer *body), void *source) {
    Path draft = draft_path(files, path);
    BlockWriter writer = files_new_writer(files, kind);
    Buffer body = {0};
    int error = block_writer_open(&writer, draft.text);
    for (bool last = false; !last && !error; body.len = 0) {
        last = next_block(source, &body);
        error = block_writer_append(&writer, buffer_bytes(&body));
    }
    error = draft_publish(&writer, error, draft.text, path);
    block_writer_close(&writer);
    buffer_free(&body);
    files_check(files, error, "write", path);
}

static bool message_block(void *message, Buffer *body) {
    message_append(body, message);
    return true;
}

void files_write_message(Files files, const char *path, const ProtobufCMessage *message) {
    write_whole(files, path, FILE_MESSAGE, message_block, (void *)message);
}

State *files_read_copy(Files files, const char *path) {
    StateFile file = state_file_read(files, path, FILE_STATE);
    if (file.exists && !file.state)
        platform_log(files.platform, LOG_TOPIC_ROLE, LOG_ERROR_LEVEL,
                     "the saved copy %s; it is kept as %s and not used", file.problem.text,
                     files_set_aside(files, path).text);
    return file.state;
}

typedef struct {
    const State *state;
    SnapshotCursor cursor;
} Copying;

static bool copy_block(void *source, Buffer *body) {
    Copying *copying = source;
    bool last = state_snapshot_step(copying->state, &copying->cursor, SNAPSHOT_CHUNK_BYTES, body);
    stamp_append(body, last ? stamp_of(copying->state) : (Stamp){0});
    return last;
}

void files_write_copy(Files files, const char *path, const State *state) {
    write_whole(files, path, FILE_STATE, copy_block, &(Copying){.state = state});
}

void files_remove(Files files, const char *path) {
    files_check(files, files.disk->remove(files.disk, path), "remove", path);
}
