// Runs Pacemaker's cibadmin, so that the server need not link Pacemaker's libraries.
// Waiting blocks: not for the table's thread.
#pragma once

#include "common/base/buffer.h"

#include <sys/types.h>

typedef struct {
    char text[512];
} CibProblem;

// Sets the text, and returns false.
__attribute__((format(printf, 2, 3))) bool cib_fail(CibProblem *problem, const char *format, ...);

typedef struct {
    pid_t pid;
    int output, errors; // Files in memory.
    int start_error;
    uint64_t deadline_ms;
} CibCommand;

typedef enum {
    CIB_DONE,
    CIB_NO_MATCH, // Its XPath matched nothing.
    CIB_SILENT,   // Killed at its deadline. A change may still take effect.
    CIB_FAILED,
} CibOutcome;

// `arguments` begins with "cibadmin" and ends with NULL. Finish every command that was started.
CibCommand cib_command_start(const char *const *arguments, uint32_t timeout_ms);
// Appends the output. Sets `problem` unless the outcome is CIB_DONE.
CibOutcome cib_command_finish(CibCommand command, Buffer *output, CibProblem *problem);
