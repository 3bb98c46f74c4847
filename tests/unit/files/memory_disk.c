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

static void take_time(Disk *disk) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    if (memory->on_sync && !memory->in_job)
        memory->on_sync(memory, memory->context);
}

// Why nothing can be written at `path`, or 0.
static int write_error(Disk *disk, const char *path) {
    const MemoryDisk *memory = (MemoryDisk *)disk;
    if (memory->is_read_only)
        return EROFS;
    return memory->is_full && !find(memory, path) ? ENOSPC : 0;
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
    if (write_error(disk, path))
        return write_error(disk, path);
    Inode *inode = find_or_create((MemoryDisk *)disk, path);
    inode->content.len = MIN_OF(inode->content.len, keep_bytes);
    inode->synced_bytes = MIN_OF(inode->synced_bytes, keep_bytes);
    inode->open_count++;
    *file = (DiskFile *)inode;
    return changed(disk, 0);
}

static size_t room_bytes(const MemoryDisk *memory) {
    if (memory->is_full)
        return 0;
    size_t room = memory->capacity_bytes ? memory->capacity_bytes : SIZE_MAX;
    for (const Inode *inode = memory->inodes; inode; inode = inode->next)
        room -= MIN_OF(room, inode->content.len);
    return room;
}

static int memory_append(Disk *disk, DiskFile *file, Bytes bytes) {
    if (((MemoryDisk *)disk)->is_read_only)
        return EROFS;
    size_t room = room_bytes((MemoryDisk *)disk);
    buffer_append(&((Inode *)file)->content, bytes.data, MIN_OF(bytes.len, room));
    return changed(disk, bytes.len > room ? ENOSPC : 0);
}

static int memory_sync(Disk *disk, DiskFile *file) {
    Inode *inode = (Inode *)file;
    take_time(disk);
    int error = ((MemoryDisk *)disk)->sync_error;
    if (!error)
        inode->synced_bytes = inode->content.len;
    return changed(disk, error);
}

static int memory_cut(Disk *disk, DiskFile *file, uint64_t keep_bytes) {
    Inode *inode = (Inode *)file;
    if (((MemoryDisk *)disk)->is_read_only)
        return EROFS;
    inode->content.len = MIN_OF(inode->content.len, keep_bytes);
    inode->synced_bytes = MIN_OF(inode->synced_bytes, keep_bytes);
    return memory_sync(disk, file);
}

static int memory_confirm(Disk *disk, const DiskFile *file, const char *path, uint64_t bytes) {
    const Inode *inode = find((MemoryDisk *)disk, path);
    if (!inode)
        return ENOENT;
    return inode == (const Inode *)file && inode->content.len == bytes ? 0 : ESTALE;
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
    if (((MemoryDisk *)disk)->is_read_only)
        return EROFS;
    take_time(disk);
    unlink_inode(find((MemoryDisk *)disk, to));
    unlink_inode(inode);
    inode->path = strdup(to);
    return changed(disk, 0);
}

static int memory_remove(Disk *disk, const char *path) {
    if (((MemoryDisk *)disk)->is_read_only)
        return EROFS;
    take_time(disk);
    unlink_inode(find((MemoryDisk *)disk, path));
    return changed(disk, 0);
}

static int memory_reserve(Disk *disk, const char *path) {
    int error = write_error(disk, path);
    if (!error)
        find_or_create((MemoryDisk *)disk, path);
    return error;
}

static int memory_overwrite(Disk *disk, const char *path, Bytes content) {
    if (write_error(disk, path))
        return write_error(disk, path);
    Inode *inode = find_or_create((MemoryDisk *)disk, path);
    inode->content.len = inode->synced_bytes = 0;
    buffer_append(&inode->content, content.data, content.len);
    changed(disk, 0);
    return memory_sync(disk, (DiskFile *)inode);
}

static int memory_exchange(Disk *disk, const char *from, const char *to) {
    Inode *one = find((MemoryDisk *)disk, from), *other = find((MemoryDisk *)disk, to);
    if (!one || ((MemoryDisk *)disk)->is_read_only)
        return one ? EROFS : ENOENT;
    if (other) {
        unlink_inode(other);
        other->path = strdup(from);
    }
    unlink_inode(one);
    one->path = strdup(to);
    return changed(disk, 0);
}

static int memory_sync_name(Disk *disk, const char *path) {
    (void)path;
    take_time(disk);
    return ((MemoryDisk *)disk)->name_sync_error;
}

static int memory_probe(Disk *disk, const char *path) {
    (void)path;
    const MemoryDisk *memory = (MemoryDisk *)disk;
    if (memory->is_read_only)
        return EROFS;
    return room_bytes(memory) == 0 ? ENOSPC : 0;
}

static void memory_wait_for(Disk *disk, void (*work)(void *), void *context, Keepalive keepalive) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    memory->keepalive = keepalive;
    work(context);
    memory->keepalive = (Keepalive){0};
}

static void memory_in_background(Disk *disk, void (*work)(void *), void (*done)(void *),
                                 void *context) {
    MemoryDisk *memory = (MemoryDisk *)disk;
    if (!done) { // A job that is dropped would leak what this one is to free.
        work(context);
        return;
    }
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
        .cut = memory_cut,
        .close = memory_close,
        .confirm = memory_confirm,
        .rename = memory_rename,
        .remove = memory_remove,
        .reserve = memory_reserve,
        .overwrite = memory_overwrite,
        .exchange = memory_exchange,
        .sync_name = memory_sync_name,
        .probe = memory_probe,
        .wait_for = memory_wait_for,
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
    copy->is_full = memory->is_full;
    copy->is_read_only = memory->is_read_only;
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
