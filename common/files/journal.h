// A file that follows a state. Deltas are appended and synced off the loop, in one block for all
// that arrived during the last write. When the file has grown enough, a draft is written beside it:
// a snapshot, taken in steps, interleaved with the same deltas. The draft then takes its place.
//
// A file that cannot be written, has been deleted or has fallen too far behind stops following. A
// draft then replaces it as soon as the disk allows. No deltas pile up meanwhile.
#pragma once

#include "common/files/state_file.h"

typedef struct Journal Journal;

// Touches no file yet.
Journal *journal_new(Files files, const char *path, FileKind kind);
// Only once journal_is_idle, or when the disk will finish no more jobs.
void journal_free(Journal *journal);

// Goes on in the file that `file->state` was read from: drops a torn tail and syncs the state's
// present record before it returns. A disk error fails the process.
void journal_resume(Journal *journal, const StateFile *file);
// Replaces the file with `state`, in the background. NULL leaves the file as it is.
void journal_restart(Journal *journal, const State *state);

// The deltas, perhaps none, that brought the state to where it is.
void journal_append(Journal *journal, Bytes deltas);
// With no deltas outstanding. Returns true if it has more to do without waiting for the disk.
bool journal_pass(Journal *journal);

// Call every FILE_CHECK_INTERVAL_MS. Checks the file off the loop, or tries again to replace it.
void journal_check(Journal *journal);
// Why the file does not follow the state, or NULL.
const char *journal_failure(const Journal *journal);
// The same, or why the next write may fail.
const char *journal_problem(const Journal *journal);

// After a pass: begins to read back the state as it is now. False if that must wait.
bool journal_begin_audit(Journal *journal);
// True once, when the totals have been recomputed from the file.
bool journal_take_audit(Journal *journal, StateRecount *result);

// How far the file is in sync with the state; zero while it does not follow.
const Stamp *journal_durable(const Journal *journal);
bool journal_is_idle(const Journal *journal);
