// A store on a disk in memory, driven as a server drives it, and a history to hold it against.
#pragma once

#include "enqserver/store/store.h"
#include "enqserver/table/table.h"
#include "tests/unit/files/memory_disk.h"

#include <setjmp.h>

#define STORE_PATH "shared/store"
#define BACKUP_PATH "shared/backup"
#define MARKER_PATH "local/record"

enum {
    RIG_WALL_US = 1000000,
    RIG_QUARANTINE_MS = 5000,
};

typedef struct {
    Platform platform;
    MemoryDisk *memory;
    Files files;
    uint64_t seed;
    char said[4096];  // The last line that was logged, or that failed the process.
    jmp_buf *on_fail; // NULL if the process must not fail.

    Store *store;
    State *state; // NULL unless the store is open.
    Table *table;
    const char *problem;
    Buffer deltas;
} Rig;

// Takes over `memory`.
Rig *rig_new(MemoryDisk *memory);
void rig_free(Rig *rig);
uint64_t rig_random(Rig *rig);

// Each ends the last process, as a kill would, and starts one. False, with `problem`, on a loss.
bool rig_open(Rig *rig);
bool rig_recover(Rig *rig);
// Indexes a state and makes it the one that takes the requests below.
void rig_serve(Rig *rig, State *state);

// Owner N locks argument N.
uint64_t rig_lock(Rig *rig, unsigned number);
void rig_release(Rig *rig, unsigned number);
void rig_hand_over(Rig *rig, unsigned number);
void rig_change_at_random(Rig *rig);

// Ends a batch and a pass, without running the disk's jobs.
void rig_commit(Rig *rig);
// Commits, and runs the disk until the store is idle.
void rig_settle(Rig *rig);

// Equal for two states that hold the same handed-over locks. NULL counts as empty.
uint64_t handed_over_digest(const State *state);
