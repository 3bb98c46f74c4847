#include "tests/unit/files/memory_disk.h"

#include "common/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    SECTOR_BYTES = 512
};

struct Inode {
    Inode *next;
    char *path; // NULL once unlinked.
    Buffer content;
    size_t synced_bytes;
    unsigned open_count;
};

struct DiskJob {
    void (*work)(void *); // NULL once it has run.
    void (*done)(void *);
    void *context;
};

static Inode *find(const MemoryDisk *memory, const char *path) {
    Inode *inode = memory->inodes;
    while (inode && !(inode->path && strcmp(inode->path, path) == 0))
        inode = inode->next;
    return inode;
}

static Inode *find_or_create(MemoryDisk *memory, const char *path) {
    Inode *inode = find(memory, path);
    if (!inode) {
        inode = allocate_zeroed(sizeof *inode);
        *inode = (Inode){.next = memory->inodes, .path = strdup(path)};
        memory->inodes = inode;
    }
    return inode;
}

static void unlink_inode(Inode *inode) {
    if (inode) {
        free(inode->path);
        inode->path = NULL;
    }
}

static void free_unused(MemoryDisk *memory) {
    for (Inode **link = &memory->inodes; *link;) {
        Inode *inode = *link;
        if (inode->path || inode->open_count > 0) {
            link = &inode->next;
        } else {
            *link = inode->next;
            buffer_free(&inode->content);
            free(inode);
        }
    }
}

static int changed(Disk *disk, int error) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    free_unused(memory);
    memory->changes++;
    memory->loop_changes += !memory->in_job;
    if (memory->on_change)
        memory->on_change(memory, memory->context);
    return error;
}

static int memory_map(Disk *disk, const char *path, Bytes *content) {
    const Inode *inode = find((MemoryDisk *)disk, path);
    if (!inode)
        return ENOENT;
    // A copy of the exact size, so that a sanitizer sees a read past the end.
    *content = bytes_of(reallocate(NULL, inode->content.len), inode->content.len);
    if (content->len > 0)
        memcpy(content->data, inode->content.data, content->len);
    return 0;
}

static void memory_unmap(Disk *disk, Bytes content) {
    (void)disk;
    free(content.data);
}

static int memory_open(Disk *disk, const char *path, uint64_t keep_bytes, DiskFile **file) {
    Inode *inode = find_or_create((MemoryDisk *)disk, path);
    inode->content.len = MIN_OF(inode->content.len, keep_bytes);
    inode->synced_bytes = MIN_OF(inode->synced_bytes, keep_bytes);
    inode->open_count++;
    *file = (DiskFile *)inode;
    return changed(disk, 0);
}

static size_t room_bytes(const MemoryDisk *memory) {
    size_t room = memory->capacity_bytes ? memory->capacity_bytes : SIZE_MAX;
    for (const Inode *inode = memory->inodes; inode; inode = inode->next)
        room -= MIN_OF(room, inode->content.len);
    return room;
}

static int memory_append(Disk *disk, DiskFile *file, Bytes bytes) {
    size_t room = room_bytes((MemoryDisk *)disk);
    buffer_append(&((Inode *)file)->content, bytes.data, MIN_OF(bytes.len, room));
    return changed(disk, bytes.len > room ? ENOSPC : 0);
}

static int memory_sync(Disk *disk, DiskFile *file) {
    Inode *inode = (Inode *)file;
    int error = ((MemoryDisk *)disk)->sync_error;
    if (!error)
        inode->synced_bytes = inode->content.len;
    return changed(disk, error);
}

static void memory_close(Disk *disk, DiskFile *file) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    Inode *inode = (Inode *)file;
    inode->open_count--;
    memory->loop_changes += !inode->path && !memory->in_job;
    free_unused(memory);
}

static int memory_rename(Disk *disk, const char *from, const char *to) {
    Inode *inode = find((MemoryDisk *)disk, from);
    if (!inode)
        return ENOENT;
    unlink_inode(find((MemoryDisk *)disk, to));
    unlink_inode(inode);
    inode->path = strdup(to);
    return changed(disk, 0);
}

static int memory_remove(Disk *disk, const char *path) {
    unlink_inode(find((MemoryDisk *)disk, path));
    return changed(disk, 0);
}

static void memory_in_background(Disk *disk, void (*work)(void *), void (*done)(void *),
                                 void *context) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    memory->jobs = reallocate(memory->jobs, (memory->job_count + 1) * sizeof(DiskJob));
    memory->jobs[memory->job_count++] = (DiskJob){work, done, context};
}

bool memory_disk_step(MemoryDisk *memory, uint64_t choice) {
    if (memory->job_count == 0)
        return false;
    DiskJob *place = &memory->jobs[choice % memory->job_count];
    DiskJob job = *place;
    if (job.work) {
        place->work = NULL;
        memory->in_job = true;
        job.work(job.context);
        memory->in_job = false;
    } else {
        *place = memory->jobs[--memory->job_count];
        job.done(job.context);
    }
    return true;
}

MemoryDisk *memory_disk_new(void) {
    MemoryDisk *memory = allocate_zeroed(sizeof *memory);
    memory->disk = (Disk){
        .map = memory_map,
        .unmap = memory_unmap,
        .open = memory_open,
        .append = memory_append,
        .sync = memory_sync,
        .close = memory_close,
        .rename = memory_rename,
        .remove = memory_remove,
        .in_background = memory_in_background,
    };
    return memory;
}

void memory_disk_free(MemoryDisk *memory) {
    for (Inode *inode = memory->inodes; inode; inode = inode->next) {
        unlink_inode(inode);
        inode->open_count = 0;
    }
    free_unused(memory);
    free(memory->jobs);
    free(memory);
}

MemoryDisk *memory_disk_copy(const MemoryDisk *memory) {
    MemoryDisk *copy = memory_disk_new();
    copy->disk = memory->disk;
    for (const Inode *inode = memory->inodes; inode; inode = inode->next) {
        if (!inode->path)
            continue;
        memory_disk_put(copy, inode->path, buffer_bytes(&inode->content));
        find(copy, inode->path)->synced_bytes = inode->synced_bytes;
    }
    return copy;
}

static uint64_t random_below(uint64_t *seed, uint64_t end) {
    ++*seed;
    return XXH3_64bits(seed, sizeof *seed) % end;
}

static void tear(Inode *inode, uint64_t *seed) {
    Buffer *content = &inode->content;
    if (random_below(seed, 2))
        content->len -= random_below(seed, content->len - inode->synced_bytes + 1);
    bool has_holes = random_below(seed, 2);
    for (size_t at = inode->synced_bytes, len; has_holes && at < content->len; at += len) {
        len = MIN_OF(SECTOR_BYTES - at % SECTOR_BYTES, content->len - at);
        if (random_below(seed, 2))
            memset(content->data + at, 0, len);
    }
    if (inode->synced_bytes == 0 && random_below(seed, 4) == 0)
        unlink_inode(inode);
    inode->synced_bytes = content->len;
}

void memory_disk_cut_power(MemoryDisk *memory, uint64_t seed) {
    seed = random_below(&seed, UINT64_MAX);
    for (Inode *inode = memory->inodes; inode; inode = inode->next)
        tear(inode, &seed);
    free_unused(memory);
    memory->job_count = 0;
}

Bytes memory_disk_content(const MemoryDisk *memory, const char *path) {
    const Inode *inode = find(memory, path);
    return inode ? buffer_bytes(&inode->content) : bytes_of(NULL, 0);
}

void memory_disk_put(MemoryDisk *memory, const char *path, Bytes content) {
    Inode *inode = find_or_create(memory, path);
    inode->content.len = 0;
    buffer_append(&inode->content, content.data, content.len);
    inode->synced_bytes = content.len;
}
