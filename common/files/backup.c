#include "common/files/backup.h"

#include "common/base/memory.h"
#include "common/files/journal.h"

#include <stdlib.h>

struct Backup {
    Files files;
    Path path;
    Journal *journal;
    State *state;
    Buffer changes; // What the table has mirrored since the last pass.
    FileProblem problem;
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

State *backup_read(Backup *backup, const char **problem) {
    StateFile file = state_file_read(backup->files, backup->path.text, FILE_BACKUP);
    backup->problem = file.problem;
    *problem = file.exists && !file.state ? backup->problem.text : NULL;
    if (file.state)
        records_raise_token(file.state->records, file.stamp.last_token);
    return file.state;
}

void backup_follow(Backup *backup, State *state) {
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
    journal_check(backup->journal);
}

const char *backup_problem(const Backup *backup) {
    return journal_problem(backup->journal);
}

uint64_t backup_durable_batch(const Backup *backup) {
    return journal_durable(backup->journal)->batch;
}

bool backup_is_idle(const Backup *backup) {
    return backup->changes.len == 0 && journal_is_idle(backup->journal);
}
