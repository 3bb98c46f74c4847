// Whole files, read and written in one call, and other work that is too long for the loop.
#pragma once

#include "common/base/platform.h"
#include "common/files/disk.h"
#include "common/state/state.h"

typedef struct {
    Platform *platform;
    Disk *disk;
} Files;

// These three are for a start and a stop: a disk error fails the process with a message.
// A saved copy, with its record and batch, not indexed. Returns NULL if there is no such file.
// A damaged one is renamed to PATH.damaged, logged, and counts as missing: the other copy may do.
State *files_read_copy(Files files, const char *path);
void files_write_copy(Files files, const char *path, const State *state);
void files_remove(Files files, const char *path);

// Runs `work`, which may be slow, and pings meanwhile so that no peer takes this process for dead.
// The pings end after DISK_WAIT_MS_MAX: a disk that hangs must not hold the cluster for ever.
void files_wait_for(Files files, Keepalive keepalive, void (*work)(void *), void *context);
// Frees the state off the loop. NULL is fine.
void files_discard_state(Files files, State *state);
