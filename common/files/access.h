// What the readers and writers of each kind of file share.
#pragma once

#include "common/files/blocks.h"
#include "common/files/files.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} Path;

typedef struct {
    char text[PATH_MAX + 512];
} FileProblem;

Path path_with(Files files, const char *path, const char *suffix);
// Where a file is written before it takes the place of `path`.
Path draft_path(Files files, const char *path);

// If `error` is not 0, fails with "cannot VERB PATH: CAUSE".
void files_check(Files files, int error, const char *verb, const char *path);

// For a fault that the process outlives. Sets `problem` to "cannot VERB PATH: CAUSE", or empties it
// if `error` is 0, and logs each change.
void files_note(Files files, FileProblem *problem, int error, const char *verb, const char *path);

// NULL if it is empty.
static inline const char *problem_text(const FileProblem *problem) {
    return problem->text[0] ? problem->text : NULL;
}

bool files_exist(Files files, const char *path);
// Renames the file to PATH.damaged, or PATH.damaged.N if that is taken, and returns the new name.
Path files_set_aside(Files files, const char *path);

// False if there is no such file. Otherwise the caller unmaps `reader->content`.
bool files_begin_reading(Files files, const char *path, FileKind kind, BlockReader *reader);
// Why a reader did not get all that it needed.
FileProblem reading_problem(const BlockReader *reader, const char *path);

// A writer for a new file, not yet open.
BlockWriter files_new_writer(Files files, FileKind kind);
// Unless there was an `error`, makes the draft durable under `path`. Otherwise removes it, since
// the disk may be full. Returns the first error. It may run off the loop.
int draft_publish(BlockWriter *writer, int error, const char *draft, const char *path);
