// A disk in memory that knows what was synced, and so what a power cut may leave.
#pragma once

#include "common/files/disk.h"

typedef struct Inode Inode;
typedef struct DiskJob DiskJob;

typedef struct MemoryDisk MemoryDisk;
struct MemoryDisk {
    Disk disk;

    // For a test to set.
    size_t capacity_bytes; // If not 0, appends stop here with ENOSPC.
    int sync_error;
    int name_sync_error;
    bool is_full; // Nothing that needs a new block succeeds.
    bool is_read_only;
    void (*on_sync)(MemoryDisk *memory, void *context);   // For each sync that the loop waits for.
    void (*on_change)(MemoryDisk *memory, void *context); // After each call that changes a file.
    void *context;

    // For a test to read.
    uint64_t changes;
    uint64_t loop_changes; // Those made outside memory_disk_step, and closings of unlinked files.
    size_t job_count;
    Keepalive keepalive; // Set while the loop waits in `wait_for`.

    Inode *inodes;
    DiskJob *jobs;
    bool in_job;
};

MemoryDisk *memory_disk_new(void);
// Also frees files that are still open, and drops unfinished jobs.
void memory_disk_free(MemoryDisk *memory);
// The same files and faults, synced as far, with no jobs and nothing open: what a killed process
// leaves.
MemoryDisk *memory_disk_copy(const MemoryDisk *memory);

// Drops the jobs. Of each file's unsynced bytes a part stays, perhaps with sectors of zeros in it,
// and a file that was never synced may vanish. Open files can still be closed afterwards.
void memory_disk_cut_power(MemoryDisk *memory, uint64_t seed);

// Runs the next half, `work` or `done`, of job number `choice` modulo their count. False if none.
bool memory_disk_step(MemoryDisk *memory, uint64_t choice);

// A file's bytes, valid until it changes; empty if there is no such file.
Bytes memory_disk_content(const MemoryDisk *memory, const char *path);
// Creates or replaces a file, durably.
void memory_disk_put(MemoryDisk *memory, const char *path, Bytes content);
