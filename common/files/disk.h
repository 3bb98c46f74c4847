// The file operations that the cores use. POSIX provides them in production, the simulator in
// tests. Each returns 0 or an errno value.
#pragma once

#include "common/base/buffer.h"

typedef struct DiskFile DiskFile;

typedef struct Disk Disk;
struct Disk {
    // Maps a whole file until `unmap`.
    int (*map)(Disk *disk, const char *path, Bytes *content);
    void (*unmap)(Disk *disk, Bytes content);

    // Opens a private file for appending, creating it if need be, and cuts it to `keep_bytes`.
    int (*open)(Disk *disk, const char *path, uint64_t keep_bytes, DiskFile **file);
    int (*append)(Disk *disk, DiskFile *file, Bytes bytes);
    int (*sync)(Disk *disk, DiskFile *file);
    void (*close)(Disk *disk, DiskFile *file);
    // Whether it is on tmpfs, where nothing waits for a device. NULL means never.
    bool (*is_in_memory)(Disk *disk, const DiskFile *file);

    // Both are durable when they return. Removing what is not there is no error.
    int (*rename)(Disk *disk, const char *from, const char *to);
    int (*remove)(Disk *disk, const char *path);

    // Runs `work` off the loop, then `done` on it, in a later pass. Jobs may run side by side.
    void (*in_background)(Disk *disk, void (*work)(void *), void (*done)(void *), void *context);

    // Left at 0 for the usual sizes. A test sets them low, to meet many compactions of many steps.
    size_t compaction_step_bytes;
    size_t compaction_growth_bytes;
};
