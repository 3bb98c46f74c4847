#include "common/files/disk_posix.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    SHRINK_STEP_BYTES = 8 * MIB,
    BLOCK_BYTES = 4 * KIB,
};

typedef struct {
    Disk disk;
    uv_loop_t *loop;
} PosixDisk;

struct DiskFile {
    int descriptor;
    bool is_in_memory;
};

typedef struct {
    uv_work_t request;
    void (*work)(void *);
    void (*done)(void *);
    void *context;
} Job;

typedef struct {
    void (*work)(void *);
    void *context;
    uv_mutex_t mutex;
    uv_cond_t ended;
    bool has_ended;
} Errand;

static int error_of(int result) {
    return result < 0 ? errno : 0;
}

static int sync_directory_of(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno;
    int error = error_of(fsync(directory));
    close(directory);
    return error;
}

static int map_descriptor(int descriptor, Bytes *content) {
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    size_t len = (size_t)status.st_size;
    if (len == 0)
        return 0;
    void *data = mmap(NULL, len, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return errno;
    // An unreadable sector shows here as an error, and not later as SIGBUS.
    if (madvise(data, len, MADV_POPULATE_READ) < 0 && errno == EFAULT) {
        munmap(data, len);
        return EIO;
    }
    *content = bytes_of(data, len);
    return 0;
}

static int posix_map(Disk *disk, const char *path, Bytes *content) {
    (void)disk;
    *content = bytes_of(NULL, 0);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int error = map_descriptor(descriptor, content);
    close(descriptor);
    return error;
}

static void posix_unmap(Disk *disk, Bytes content) {
    (void)disk;
    if (content.len > 0)
        munmap(content.data, content.len);
}

static int posix_open(Disk *disk, const char *path, uint64_t keep_bytes, DiskFile **file) {
    (void)disk;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return errno;
    int error = error_of(ftruncate(descriptor, (off_t)keep_bytes));
    // The last writer may have been killed between giving the file its name and syncing that.
    if (!error && keep_bytes > 0)
        error = sync_directory_of(path);
    if (error) {
        close(descriptor);
        return error;
    }
    *file = allocate_zeroed(sizeof **file);
    struct statfs system;
    **file =
        (DiskFile){descriptor, fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC};
    return 0;
}

static int write_all(int descriptor, Bytes bytes) {
    for (size_t at = 0; at < bytes.len;) {
        ssize_t written = write(descriptor, bytes.data + at, bytes.len - at);
        if (written >= 0)
            at += (size_t)written;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int posix_append(Disk *disk, DiskFile *file, Bytes bytes) {
    (void)disk;
    return write_all(file->descriptor, bytes);
}

static int cut_and_sync(int descriptor, uint64_t keep_bytes) {
    return ftruncate(descriptor, (off_t)keep_bytes) < 0 ? errno : error_of(fdatasync(descriptor));
}

static int posix_cut(Disk *disk, DiskFile *file, uint64_t keep_bytes) {
    (void)disk;
    return cut_and_sync(file->descriptor, keep_bytes);
}

static int posix_confirm(Disk *disk, const DiskFile *file, const char *path, uint64_t bytes) {
    (void)disk;
    struct stat named, opened;
    if (stat(path, &named) < 0 || fstat(file->descriptor, &opened) < 0)
        return errno;
    bool is_same = named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
    return is_same && (uint64_t)opened.st_size == bytes ? 0 : ESTALE;
}

static int posix_sync(Disk *disk, DiskFile *file) {
    (void)disk;
    return error_of(fdatasync(file->descriptor));
}

// The file system would otherwise free a large file in one transaction, which every sync waits for.
static void shrink_if_deleted(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) < 0 || status.st_nlink > 0)
        return;
    for (off_t size = status.st_size - SHRINK_STEP_BYTES; size > 0; size -= SHRINK_STEP_BYTES)
        if (cut_and_sync(descriptor, (uint64_t)size) != 0)
            return;
}

static void posix_close(Disk *disk, DiskFile *file) {
    (void)disk;
    shrink_if_deleted(file->descriptor);
    close(file->descriptor);
    free(file);
}

static bool posix_is_in_memory(Disk *disk, const DiskFile *file) {
    (void)disk;
    return file->is_in_memory;
}

static int posix_rename(Disk *disk, const char *from, const char *to) {
    (void)disk;
    return rename(from, to) < 0 ? errno : sync_directory_of(to);
}

static int posix_remove(Disk *disk, const char *path) {
    (void)disk;
    if (unlink(path) < 0 && errno != ENOENT)
        return errno;
    int error = sync_directory_of(path);
    return error == ENOENT ? 0 : error;
}

static int open_private(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static int posix_reserve(Disk *disk, const char *path) {
    (void)disk;
    struct stat status;
    if (stat(path, &status) == 0 && status.st_blocks > 0)
        return 0;
    int descriptor = open_private(path);
    if (descriptor < 0)
        return errno;
    int error = error_of(fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, BLOCK_BYTES));
    close(descriptor);
    return error;
}

static int posix_overwrite(Disk *disk, const char *path, Bytes content) {
    (void)disk;
    int descriptor = open_private(path);
    if (descriptor < 0)
        return errno;
    int error = write_all(descriptor, content);
    if (!error)
        error = cut_and_sync(descriptor, content.len);
    close(descriptor);
    return error;
}

static int posix_exchange(Disk *disk, const char *from, const char *to) {
    (void)disk;
    int error = error_of(renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE));
    return error == ENOENT || error == EINVAL || error == ENOSYS ? error_of(rename(from, to))
                                                                 : error;
}

static int posix_sync_name(Disk *disk, const char *path) {
    (void)disk;
    return sync_directory_of(path);
}

static int open_nameless(const char *beside) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s", beside);
    int descriptor = open(dirname(name), O_WRONLY | O_TMPFILE | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor >= 0)
        return descriptor;
    snprintf(name, sizeof name, "%s.probe", beside);
    descriptor = open_private(name);
    if (descriptor >= 0)
        unlink(name);
    return descriptor;
}

static int posix_probe(Disk *disk, const char *path) {
    (void)disk;
    static const uint8_t block[BLOCK_BYTES];
    int descriptor = open_nameless(path);
    if (descriptor < 0)
        return errno;
    int error = write_all(descriptor, bytes_of(block, sizeof block));
    int closing_error = error_of(close(descriptor)); // A network file system reports only here.
    return error ? error : closing_error;
}

static void run_errand(void *context) {
    Errand *errand = context;
    errand->work(errand->context);
    uv_mutex_lock(&errand->mutex);
    errand->has_ended = true;
    uv_cond_signal(&errand->ended);
    uv_mutex_unlock(&errand->mutex);
}

// On a thread of its own, since the pool may be busy with long jobs.
static void posix_wait_for(Disk *disk, void (*work)(void *), void *context, Keepalive keepalive) {
    (void)disk;
    Errand errand = {.work = work, .context = context};
    REQUIRE(uv_mutex_init(&errand.mutex) == 0 && uv_cond_init(&errand.ended) == 0);
    uv_thread_t thread;
    if (uv_thread_create(&thread, run_errand, &errand) == 0) {
        uv_mutex_lock(&errand.mutex);
        while (!errand.has_ended)
            if (uv_cond_timedwait(&errand.ended, &errand.mutex, keepalive.interval_us * 1000) != 0)
                keepalive.ping(keepalive.context);
        uv_mutex_unlock(&errand.mutex);
        uv_thread_join(&thread);
    } else {
        work(context);
    }
    uv_cond_destroy(&errand.ended);
    uv_mutex_destroy(&errand.mutex);
}

static void run_job(uv_work_t *request) {
    Job *job = request->data;
    job->work(job->context);
}

static void finish_job(uv_work_t *request, int status) {
    Job *job = request->data;
    REQUIRE(status == 0);
    if (job->done)
        job->done(job->context);
    free(job);
}

static void posix_in_background(Disk *disk, void (*work)(void *), void (*done)(void *),
                                void *context) {
    Job *job = allocate_zeroed(sizeof *job);
    *job = (Job){.request.data = job, .work = work, .done = done, .context = context};
    REQUIRE(uv_queue_work(((PosixDisk *)disk)->loop, &job->request, run_job, finish_job) == 0);
}

Disk *disk_posix_new(uv_loop_t *loop) {
    signal(SIGXFSZ, SIG_IGN);
    PosixDisk *posix = allocate_zeroed(sizeof *posix);
    posix->loop = loop;
    posix->disk = (Disk){
        .map = posix_map,
        .unmap = posix_unmap,
        .open = posix_open,
        .append = posix_append,
        .sync = posix_sync,
        .cut = posix_cut,
        .close = posix_close,
        .confirm = posix_confirm,
        .is_in_memory = posix_is_in_memory,
        .rename = posix_rename,
        .remove = posix_remove,
        .reserve = posix_reserve,
        .overwrite = posix_overwrite,
        .exchange = posix_exchange,
        .sync_name = posix_sync_name,
        .probe = posix_probe,
        .wait_for = posix_wait_for,
        .in_background = posix_in_background,
    };
    return &posix->disk;
}

void disk_posix_free(Disk *disk) {
    free(disk);
}
