// The process between `enqctl run` and its command. It stops the command, and everything that the
// command started, when enqctl says so, dies or stands still.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int channel;
} Guardian;

typedef struct {
    uint64_t token;
    uint32_t silence_ms; // Without word from enqctl for this long, the command is stopped.
    uint32_t grace_ms;   // From SIGTERM to SIGKILL.
} Orders;

typedef struct {
    int exit_code;    // As a shell reports it.
    bool was_stopped; // By the guardian, or for want of one.
} Ending;

// Call it before any thread or connection exists. The command does not start yet.
bool guardian_open(Guardian *guardian, char **program);
void guardian_launch(Guardian *guardian, Orders orders);
// Says that the lock still holds, and passes a signal to the command unless that is 0.
void guardian_reassure(Guardian *guardian, int signal_number);
bool guardian_has_ended(const Guardian *guardian);
// Stops the command if it still runs, and returns once it is gone.
Ending guardian_close(Guardian *guardian);
