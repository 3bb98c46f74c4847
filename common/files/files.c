#include "common/files/files.h"

#include "common/base/instant.h"
#include "common/base/limits.h"
#include "common/files/state_file.h"

State *files_read_copy(Files files, const char *path) {
    StateFile file = state_file_read(files, path, FILE_STATE);
    if (file.exists && !file.state)
        platform_log(files.platform, LOG_TOPIC_ROLE, LOG_ERROR_LEVEL,
                     "the saved copy %s; it is kept as %s and not used", file.problem.text,
                     files_set_aside(files, path).text);
    return file.state;
}

void files_write_copy(Files files, const char *path, const State *state) {
    Path draft = draft_path(files, path);
    BlockWriter writer = files_new_writer(files, FILE_STATE);
    SnapshotCursor cursor = {0};
    Buffer body = {0};
    int error = block_writer_open(&writer, draft.text);
    for (bool last = false; !last && !error; body.len = 0) {
        last = state_snapshot_step(state, &cursor, SNAPSHOT_CHUNK_BYTES, &body);
        stamp_append(&body, last ? stamp_of(state) : (Stamp){0});
        error = block_writer_append(&writer, buffer_bytes(&body));
    }
    error = draft_publish(&writer, error, draft.text, path);
    block_writer_close(&writer);
    buffer_free(&body);
    files_check(files, error, "save the table in", path);
}

void files_remove(Files files, const char *path) {
    files_check(files, files.disk->remove(files.disk, path), "remove", path);
}

typedef struct {
    Keepalive keepalive;
    uint64_t waited_us;
} Wait;

static void ping_for_a_while(void *context) {
    Wait *wait = context;
    if (wait->waited_us <= DISK_WAIT_MS_MAX * US_PER_MS)
        wait->keepalive.ping(wait->keepalive.context);
    wait->waited_us += wait->keepalive.interval_us;
}

void files_wait_for(Files files, Keepalive keepalive, void (*work)(void *), void *context) {
    if (!keepalive.ping) {
        work(context);
        return;
    }
    Wait wait = {.keepalive = keepalive};
    ping_for_a_while(&wait); // Several short waits in a row must not add up to silence.
    files.disk->wait_for(files.disk, work, context,
                         (Keepalive){ping_for_a_while, &wait, keepalive.interval_us});
}

static void free_state(void *state) {
    state_free(state);
}

void files_discard_state(Files files, State *state) {
    if (state)
        files.disk->in_background(files.disk, free_state, NULL, state);
}
