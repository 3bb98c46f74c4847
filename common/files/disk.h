// The file operations that the cores use. POSIX provides them in production, the simulator in
// tests. Each returns 0 or an errno value.
#pragma once

#include "common/base/buffer.h"

typedef struct DiskFile DiskFile;

// What the loop does at intervals while it waits. A zeroed one does nothing.
typedef struct {
    void (*ping)(void *context);
    void *context;
    uint64_t interval_us;
} Keepalive;

typedef struct Disk Disk;
struct Disk {
    // Maps a whole file until `unmap`.
    int (*map)(Disk *disk, const char *path, Bytes *content);
    void (*unmap)(Disk *disk, Bytes content);

    // Opens a private file for appending, creating it if need be, and cuts it to `keep_bytes`.
    int (*open)(Disk *disk, const char *path, uint64_t keep_bytes, DiskFile **file);
    int (*append)(Disk *disk, DiskFile *file, Bytes bytes);
    int (*sync)(Disk *disk, DiskFile *file);
    int (*cut)(Disk *disk, DiskFile *file, uint64_t keep_bytes); // Durably.
    void (*close)(Disk *disk, DiskFile *file);
    // ENOENT if nothing is at `path`. ESTALE if that is another file, or has another length.
    int (*confirm)(Disk *disk, const DiskFile *file, const char *path, uint64_t bytes);
    // Whether it is on tmpfs, where nothing waits for a device. NULL means never.
    bool (*is_in_memory)(Disk *disk, const DiskFile *file);

    // Both are durable when they return. Removing what is not there is no error.
    int (*rename)(Disk *disk, const char *from, const char *to);
    int (*remove)(Disk *disk, const char *path);

    // These four replace a small file without needing free space.
    // Creates the file if need be, and gives it a block.
    int (*reserve)(Disk *disk, const char *path);
    // Writes over what is there, and syncs the content.
    int (*overwrite)(Disk *disk, const char *path, Bytes content);
    // Swaps two names atomically, or else renames. Not durable before `sync_name`.
    int (*exchange)(Disk *disk, const char *from, const char *to);
    int (*sync_name)(Disk *disk, const char *path);

    // Whether a new file could be written beside `path`. Leaves nothing behind.
    int (*probe)(Disk *disk, const char *path);

    // Runs `work` off the loop, and returns when it has ended.
    void (*wait_for)(Disk *disk, void (*work)(void *), void *context, Keepalive keepalive);
    // Runs `work` off the loop, then `done` on it, in a later pass. Jobs may run side by side.
    // `done` is NULL for work that nobody waits for.
    void (*in_background)(Disk *disk, void (*work)(void *), void (*done)(void *), void *context);

    // Left at 0 for the usual sizes. A test sets them low, to meet many compactions of many steps.
    size_t compaction_step_bytes;
    size_t compaction_growth_bytes;
    size_t backlog_bytes_max;
};
