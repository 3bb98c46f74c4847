// The backup file: the durable locks of a state, kept on disk in the background.
#pragma once

#include "common/files/files.h"

typedef struct Backup Backup;

// Touches no file yet.
Backup *backup_new(Files files, const char *path);
// Only once backup_is_idle, or when the disk will finish no more jobs.
void backup_free(Backup *backup);

// What the file holds, or NULL if there is none. If it is damaged, sets *problem to a message
// that lasts until the next call and returns NULL.
State *backup_read(Backup *backup, const char **problem);
// The same, but only a file that has every durable lock of this table will do.
State *backup_read_complete(Backup *backup, uint64_t table_id, const char **problem);

// At a start: finds out whose locks the file holds.
void backup_inspect(Backup *backup);
// Before following a table: if the file may hold locks which that one lacks, copies it to
// PATH.TABLE_ID. Returns false until that is done.
bool backup_make_way_for(Backup *backup, uint64_t table_id, Keepalive keepalive);

// Follows `state` from now on, replacing the file atomically once all of it is written. Call it
// with NULL before freeing the state that it follows; the file then stays as it is.
void backup_follow(Backup *backup, State *state);

// Call after each pass, with the state at the end of batch `state->batch`. Starts writing what has
// changed. Returns true if it has more to do without waiting for the disk.
bool backup_pass(Backup *backup);

// As journal_check and journal_problem.
void backup_check(Backup *backup);
const char *backup_problem(const Backup *backup);

// The durable changes of the followed state up to this batch are on disk; 0 until the file is
// replaced.
uint64_t backup_durable_batch(const Backup *backup);
// No job is running, and the file is in sync with the state or has a problem.
bool backup_is_idle(const Backup *backup);
