#include "common/files/backup.h"

#include "common/base/memory.h"
#include "common/files/journal.h"
#include "common/state/cluster_id.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct Backup {
    Files files;
    Path path;
    Journal *journal;
    State *state;
    Buffer changes; // What the table has mirrored since the last pass.
    FileProblem problem;

    bool has_file;
    uint64_t table_id; // Of that file; 0 if it is unreadable.
    uint64_t followed_id;
    FileProblem keeping_failure;
    bool waits_for_check;
};

Backup *backup_new(Files files, const char *path) {
    Backup *backup = allocate_zeroed(sizeof *backup);
    backup->files = files;
    backup->path = path_with(files, path, "");
    backup->journal = journal_new(files, path, FILE_BACKUP);
    return backup;
}

void backup_free(Backup *backup) {
    if (!backup)
        return;
    journal_free(backup->journal);
    buffer_free(&backup->changes);
    free(backup);
}

static StateFile read_file(Backup *backup, const char **problem) {
    StateFile file = state_file_read(backup->files, backup->path.text, FILE_BACKUP);
    backup->problem = file.problem;
    *problem = file.exists && !file.state ? backup->problem.text : NULL;
    if (file.state)
        records_raise_token(file.state->records, file.stamp.last_token);
    return file;
}

State *backup_read(Backup *backup, const char **problem) {
    return read_file(backup, problem).state;
}

static const char *why_incomplete(const StateFile *file, uint64_t table_id) {
    if (!file->state)
        return "is missing";
    if (file->version == 1)
        return "is from version 0.1, and has only the handed-over locks";
    return tables_share_locks(file->stamp.record.table_id, table_id) ? NULL : "is of another table";
}

State *backup_read_complete(Backup *backup, uint64_t table_id, const char **problem) {
    StateFile file = read_file(backup, problem);
    const char *flaw = *problem ? NULL : why_incomplete(&file, table_id);
    if (!flaw)
        return file.state;
    state_free(file.state);
    snprintf(backup->problem.text, sizeof backup->problem.text, "%s %s", backup->path.text, flaw);
    *problem = backup->problem.text;
    return NULL;
}

void backup_inspect(Backup *backup) {
    Disk *disk = backup->files.disk;
    Bytes content;
    backup->has_file = disk->map(disk, backup->path.text, &content) == 0;
    if (!backup->has_file)
        return;
    backup->table_id = state_file_table_id(content, FILE_BACKUP);
    disk->unmap(disk, content);
}

typedef struct {
    Disk *disk;
    const char *from;
    Path to, draft;
    int error;
} Keeping;

// A copy, since the file must stay in its place until the new table's is whole.
static void keep(void *context) {
    Keeping *keeping = context;
    Disk *disk = keeping->disk;
    Bytes content;
    keeping->error = disk->map(disk, keeping->from, &content);
    if (keeping->error)
        return;
    BlockWriter writer = {.disk = disk};
    int error = block_writer_open(&writer, keeping->draft.text);
    error = error ? error : disk->append(disk, writer.file, content);
    keeping->error = draft_publish(&writer, error, keeping->draft.text, keeping->to.text);
    block_writer_close(&writer);
    disk->unmap(disk, content);
}

static bool keep_file(Backup *backup, Keepalive keepalive) {
    Files files = backup->files;
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".%016" PRIx64, backup->table_id);
    Keeping keeping = {files.disk, backup->path.text, path_with(files, backup->path.text, suffix),
                       .draft = draft_path(files, backup->path.text)};
    files_wait_for(files, keepalive, keep, &keeping);
    if (!keeping.error)
        platform_log(files.platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "the backup file of the lost table is kept as %s", keeping.to.text);
    int error = keeping.error == ENOENT ? 0 : keeping.error;
    files_note(files, &backup->keeping_failure, error, "write", keeping.to.text);
    backup->waits_for_check = error != 0;
    return !error;
}

bool backup_make_way_for(Backup *backup, uint64_t table_id, Keepalive keepalive) {
    if (backup->has_file && !tables_share_locks(backup->table_id, table_id) &&
        (backup->waits_for_check || !journal_is_idle(backup->journal) ||
         !keep_file(backup, keepalive)))
        return false;
    files_note(backup->files, &backup->keeping_failure, 0, NULL, NULL);
    return true;
}

void backup_follow(Backup *backup, State *state) {
    if (backup->state) // The file may be of this table by now.
        backup->table_id = backup->followed_id;
    backup->has_file |= backup->state != NULL;
    backup->followed_id = state ? state->record.table_id : 0;
    if (backup->state)
        records_mirror_durable(backup->state->records, NULL);
    buffer_free(&backup->changes);
    backup->state = state;
    if (state)
        records_mirror_durable(state->records, &backup->changes);
    journal_restart(backup->journal, state);
}

bool backup_pass(Backup *backup) {
    if (!backup->state)
        return false;
    journal_append(backup->journal, buffer_bytes(&backup->changes));
    buffer_consume(&backup->changes, backup->changes.len);
    return journal_pass(backup->journal);
}

void backup_check(Backup *backup) {
    backup->waits_for_check = false;
    journal_check(backup->journal);
}

const char *backup_problem(const Backup *backup) {
    const char *failure = problem_text(&backup->keeping_failure);
    return failure ? failure : journal_problem(backup->journal);
}

uint64_t backup_durable_batch(const Backup *backup) {
    return journal_durable(backup->journal)->batch;
}

bool backup_is_idle(const Backup *backup) {
    return backup->changes.len == 0 && journal_is_idle(backup->journal);
}
