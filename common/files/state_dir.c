#include "common/files/state_dir.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/files/access.h"
#include "common/wire/frame.h"

#include <errno.h>
#include <stdlib.h>

// Work that runs off the loop. It owns these fields, and reads only the directory's paths.
typedef struct {
    const StateDir *dir;
    Buffer content;
    bool name_is_synced;
    bool may_have_landed;
    int error;
    int probe_error;
} Job;

struct StateDir {
    Files files;
    Keepalive keepalive;
    Path path, reserve_path, copy_path;

    Buffer content;   // What the memory file should hold. Empty if there is none yet.
    uint64_t version; // Counts the writes, so that a job knows if it has been overtaken.
    bool name_is_synced;
    bool in_doubt;
    bool has_copy;
    FileProblem failure; // While there is one, only `check` writes.
    FileProblem warning;

    Job check;
    uint64_t checked_version;
    bool is_checking, is_repairing;
    unsigned checks_missed;
};

StateDir *state_dir_new(Files files, Keepalive keepalive, const char *memory_path,
                        const char *copy_path) {
    StateDir named = {.files = files,
                      .keepalive = keepalive,
                      .path = path_with(files, memory_path, ""),
                      .reserve_path = path_with(files, memory_path, ".reserve"),
                      .copy_path = path_with(files, copy_path ? copy_path : "", "")};
    return memcpy(allocate_zeroed(sizeof named), &named, sizeof named);
}

void state_dir_free(StateDir *dir) {
    if (!dir)
        return;
    buffer_free(&dir->content);
    buffer_free(&dir->check.content);
    free(dir);
}

static void assign(Buffer *buffer, Bytes bytes) {
    buffer->len = 0;
    buffer_append(buffer, bytes.data, bytes.len);
}

void *state_dir_read(StateDir *dir, const ProtobufCMessageDescriptor *type, Arena *arena) {
    Files files = dir->files;
    BlockReader reader;
    if (!files_begin_reading(files, dir->path.text, FILE_MESSAGE, &reader))
        return NULL;
    Bytes body;
    void *message = block_reader_next(&reader, &body) ? frame_decode(type, body, arena) : NULL;
    assign(&dir->content, reader.content);
    files.disk->unmap(files.disk, reader.content);
    if (!message)
        platform_fail(files.platform, "%s", reading_problem(&reader, dir->path.text).text);
    return message;
}

State *state_dir_read_copy(StateDir *dir) {
    State *copy = files_read_copy(dir->files, dir->copy_path.text);
    dir->has_copy = copy != NULL;
    return copy;
}

// ---- Writing ----

static void replace_memory(void *context) {
    Job *job = context;
    Disk *disk = job->dir->files.disk;
    const char *path = job->dir->path.text, *reserve = job->dir->reserve_path.text;
    // Until the last exchange is durable, a power cut could make the reserve the memory again.
    job->error = job->name_is_synced ? 0 : disk->sync_name(disk, path);
    if (!job->error)
        job->error = disk->overwrite(disk, reserve, buffer_bytes(&job->content));
    if (job->error)
        return;
    job->error = disk->exchange(disk, reserve, path);
    job->may_have_landed = job->error != EROFS && job->error != EACCES && job->error != ENOENT;
    if (!job->error)
        job->error = disk->sync_name(disk, path);
    if (!job->error)
        disk->reserve(disk, reserve);
}

static bool finish_replacing(StateDir *dir, const Job *job) {
    dir->name_is_synced = !job->error;
    dir->in_doubt &= job->error != 0;
    files_note(dir->files, &dir->failure, job->error, "write", dir->path.text);
    return !job->error;
}

static bool replace_now(StateDir *dir, Buffer content) {
    Job job = {dir, content, .name_is_synced = dir->name_is_synced};
    dir->version++;
    files_wait_for(dir->files, dir->keepalive, replace_memory, &job);
    dir->in_doubt |= job.may_have_landed;
    return finish_replacing(dir, &job);
}

static Buffer encode(const StateDir *dir, const ProtobufCMessage *memory) {
    Buffer body = {0}, content = {0};
    message_append(&body, memory);
    BlockWriter writer = files_new_writer(dir->files, FILE_MESSAGE);
    block_encode(&writer, buffer_bytes(&body), &content);
    buffer_free(&body);
    return content;
}

bool state_dir_write(StateDir *dir, const ProtobufCMessage *memory) {
    if (!state_dir_takes_writes(dir))
        return false;
    Buffer content = encode(dir, memory);
    bool written = replace_now(dir, content);
    if (written)
        assign(&dir->content, buffer_bytes(&content));
    buffer_free(&content);
    return written;
}

void state_dir_note(StateDir *dir, const ProtobufCMessage *memory) {
    buffer_free(&dir->content);
    dir->content = encode(dir, memory);
    dir->version++;
    if (state_dir_takes_writes(dir))
        replace_now(dir, dir->content);
}

static void remove_copy(void *context) {
    Job *job = context;
    job->error = job->dir->files.disk->remove(job->dir->files.disk, job->dir->copy_path.text);
}

bool state_dir_remove_copy(StateDir *dir) {
    if (dir->has_copy && state_dir_takes_writes(dir)) {
        Job job = {.dir = dir};
        files_wait_for(dir->files, dir->keepalive, remove_copy, &job);
        files_note(dir->files, &dir->failure, job.error, "remove", dir->copy_path.text);
        dir->has_copy = job.error != 0;
    }
    return !dir->has_copy;
}

// ---- Checking ----

static int compare_memory(const StateDir *dir, Bytes expected) {
    Disk *disk = dir->files.disk;
    Bytes found;
    int error = disk->map(disk, dir->path.text, &found);
    if (error)
        return error;
    error = bytes_equal(found, expected) ? 0 : ESTALE;
    disk->unmap(disk, found);
    return error;
}

static void run_check(void *context) {
    StateDir *dir = context;
    Job *job = &dir->check;
    Disk *disk = dir->files.disk;
    job->probe_error = disk->probe(disk, dir->path.text);
    if (job->content.len > 0 && dir->is_repairing)
        replace_memory(job);
    else if (job->content.len > 0)
        job->error = compare_memory(dir, buffer_bytes(&job->content));
    if (!job->probe_error)
        disk->reserve(disk, dir->reserve_path.text);
}

static void finish_check(void *context) {
    StateDir *dir = context;
    Job *job = &dir->check;
    dir->is_checking = false;
    dir->checks_missed = 0;
    bool is_full = job->probe_error == ENOSPC || job->probe_error == EDQUOT;
    files_note(dir->files, &dir->warning, is_full ? job->probe_error : 0, "write beside",
               dir->path.text);
    if (dir->checked_version != dir->version) {
        dir->name_is_synced &= !dir->is_repairing;
        return;
    }
    if (!job->error && !is_full)
        job->error = job->probe_error;
    if (dir->is_repairing) {
        finish_replacing(dir, job);
    } else if (job->error) {
        files_note(dir->files, &dir->failure, job->error, "keep", dir->path.text);
        state_dir_check(dir);
    }
}

void state_dir_check(StateDir *dir) {
    if (dir->is_checking) {
        if (++dir->checks_missed == DISK_WAIT_MS_MAX / FILE_CHECK_INTERVAL_MS)
            files_note(dir->files, &dir->warning, ETIME, "check", dir->path.text);
        return;
    }
    dir->check = (Job){dir, dir->check.content, .name_is_synced = dir->name_is_synced};
    assign(&dir->check.content, buffer_bytes(&dir->content));
    dir->checked_version = dir->version;
    dir->is_checking = true;
    dir->is_repairing = !state_dir_takes_writes(dir);
    dir->files.disk->in_background(dir->files.disk, run_check, finish_check, dir);
}

void state_dir_save(StateDir *dir, const State *copy) {
    REQUIRE(state_dir_is_idle(dir));
    bool is_intact =
        dir->content.len == 0 ||
        (state_dir_takes_writes(dir) && compare_memory(dir, buffer_bytes(&dir->content)) == 0);
    if (!is_intact && !replace_now(dir, dir->content))
        platform_fail(dir->files.platform, "cannot save the table: %s", dir->failure.text);
    files_write_copy(dir->files, dir->copy_path.text, copy);
}

bool state_dir_is_idle(const StateDir *dir) {
    return !dir->is_checking;
}

const char *state_dir_problem(const StateDir *dir) {
    return problem_text(state_dir_takes_writes(dir) ? &dir->warning : &dir->failure);
}

bool state_dir_takes_writes(const StateDir *dir) {
    return !problem_text(&dir->failure);
}

bool state_dir_is_in_doubt(const StateDir *dir) {
    return dir->in_doubt;
}

bool state_dir_has_copy(const StateDir *dir) {
    return dir->has_copy;
}
