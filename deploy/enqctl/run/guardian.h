// The process between `enqctl run` and its command. It stops the command, and everything that the
// command started, when enqctl says so, dies, or brings no confirmation of the lock in time.
#pragma once

#include "deploy/enqctl/run/deadlines.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int channel;
} Guardian;

typedef enum {
    COMMAND_ENDED,      // By itself, or by a signal that was passed on.
    COMMAND_CANNOT_RUN, // For `error`.
    COMMAND_NOT_STARTED,
    COMMAND_STOPPED,
    GUARDIAN_KILLED, // The command is gone too, if it had started.
} Fate;

typedef struct {
    Fate fate;
    int exit_code; // As a shell reports it.
    int error;
} Ending;

// Call it before any thread or connection exists. The command does not start yet.
bool guardian_open(Guardian *guardian, char **program);
void guardian_launch(Guardian *guardian, uint64_t token, Deadlines deadlines);
// Gives later deadlines, and passes a signal to the command unless that is 0.
void guardian_update(Guardian *guardian, Deadlines deadlines, int signal_number);
bool guardian_has_ended(const Guardian *guardian);
// Stops the command if it still runs, and returns once it is gone.
Ending guardian_close(Guardian *guardian);
