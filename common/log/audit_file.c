#include "common/log/audit_file.h"

#include "common/base/clock.h"
#include "common/log/log_file.h"

#include <errno.h>
#include <linux/limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES_MAX = 256 * KIB,
    GATHERING_MS = 10, // So that a stream of lines does not cost a wake-up each.
};

struct AuditFile {
    AuditFileSettings settings;
    char path[PATH_MAX];
    pthread_t writer;
    bool is_within_line; // The writer's: a write was cut short.

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Buffer queued;
    uint64_t unwritten_lines;
    size_t unwritten_bytes;
    uint64_t lost, lost_untold;
    uint64_t writing_since_us; // 0 between writes.
    int error;
    bool is_closing;
};

static void enqueue(AuditFile *file, const AuditEntry *entry) {
    size_t before = file->queued.len;
    audit_format(&file->queued, entry, wall_us());
    file->unwritten_bytes += file->queued.len - before;
    if (file->unwritten_lines++ == 0)
        pthread_cond_broadcast(&file->changed);
}

static bool has_space(const AuditFile *file) {
    return file->unwritten_bytes < file->settings.queue_bytes_max;
}

// It stands where the lines are missing.
static void tell_of_loss(AuditFile *file) {
    if (file->lost_untold == 0 || !has_space(file))
        return;
    AuditEntry entry = {.action = "audit", .result = "lost"};
    audit_number(&entry, "lines", file->lost_untold);
    file->lost_untold = 0;
    enqueue(file, &entry);
}

void audit_file_add(AuditFile *file, const AuditEntry *entry) {
    pthread_mutex_lock(&file->mutex);
    if (has_space(file)) {
        enqueue(file, entry);
    } else {
        file->lost++;
        file->lost_untold++;
    }
    pthread_mutex_unlock(&file->mutex);
}

// ---- The writer ----

static void rotate_if_full(const AuditFile *file) {
    struct stat status;
    if (file->is_within_line || stat(file->path, &status) != 0 ||
        (size_t)status.st_size < file->settings.file_bytes_max)
        return;
    for (unsigned number = AUDIT_OLD_FILES_MAX; number > 0; number--) {
        char from[PATH_MAX + 16], to[PATH_MAX + 16];
        snprintf(from, sizeof from, "%s.%u", file->path, number - 1);
        snprintf(to, sizeof to, "%s.%u", file->path, number);
        rename(number > 1 ? from : file->path, to);
    }
}

// Returns how many bytes it wrote, and sets `error`.
static size_t write_piece(AuditFile *file, Bytes piece, int *error) {
    rotate_if_full(file);
    int descriptor = log_file_open(file->path);
    size_t written = descriptor < 0 ? 0 : log_file_write(descriptor, piece);
    bool is_done = written == piece.len && (!file->settings.syncs || fdatasync(descriptor) == 0);
    *error = is_done ? 0 : errno;
    if (descriptor >= 0)
        close(descriptor);
    if (written > 0)
        file->is_within_line = piece.data[written - 1] != '\n';
    return written;
}

static Bytes first_piece(Bytes lines) {
    const uint8_t *end = lines.len > PIECE_BYTES_MAX ? memchr(lines.data + PIECE_BYTES_MAX, '\n',
                                                              lines.len - PIECE_BYTES_MAX)
                                                     : NULL;
    return end ? bytes_of(lines.data, (size_t)(end - lines.data) + 1) : lines;
}

// Lets go of the mutex while it writes.
static void write_some(AuditFile *file, Buffer *taken) {
    file->writing_since_us = steady_us();
    pthread_mutex_unlock(&file->mutex);
    int error = 0;
    size_t written = write_piece(file, first_piece(buffer_bytes(taken)), &error), lines = 0;
    for (size_t at = 0; at < written; at++)
        lines += taken->data[at] == '\n';
    buffer_consume(taken, written);
    pthread_mutex_lock(&file->mutex);
    file->writing_since_us = 0;
    file->error = error;
    file->unwritten_bytes -= written;
    file->unwritten_lines -= lines;
    tell_of_loss(file);
    pthread_cond_broadcast(&file->changed);
}

// Returns false once the time has come.
static bool wait_until(AuditFile *file, uint64_t until_us) {
    struct timespec until = timespec_of(until_us);
    return pthread_cond_clockwait(&file->changed, &file->mutex, CLOCK_MONOTONIC, &until) !=
           ETIMEDOUT;
}

static void *run_writer(void *context) {
    AuditFile *file = context;
    Buffer taken = {0};
    pthread_mutex_lock(&file->mutex);
    while (!file->is_closing || file->unwritten_lines > 0) {
        if (file->unwritten_lines == 0) {
            pthread_cond_wait(&file->changed, &file->mutex);
            continue;
        }
        if (taken.len == 0) {
            buffer_free(&taken);
            taken = file->queued;
            file->queued = (Buffer){0};
        }
        write_some(file, &taken);
        unsigned rest_ms = file->error ? FILE_CHECK_INTERVAL_MS : taken.len ? 0 : GATHERING_MS;
        if (rest_ms > 0 && (file->error || !file->is_closing))
            wait_until(file, steady_us() + rest_ms * US_PER_MS);
    }
    pthread_mutex_unlock(&file->mutex);
    buffer_free(&taken);
    return NULL;
}

AuditFile *audit_file_open(AuditFileSettings settings) {
    AuditFile *file = allocate_zeroed(sizeof *file);
    file->settings = settings;
    snprintf(file->path, sizeof file->path, "%s", settings.path);
    pthread_mutex_init(&file->mutex, NULL);
    pthread_cond_init(&file->changed, NULL);
    REQUIRE(pthread_create(&file->writer, NULL, run_writer, file) == 0);
    return file;
}

uint64_t audit_file_check(AuditFile *file, char problem[REASON_BYTES]) {
    pthread_mutex_lock(&file->mutex);
    bool hangs = file->writing_since_us &&
                 steady_us() - file->writing_since_us > DISK_WAIT_MS_MAX * US_PER_MS;
    if (!*problem && (file->error || hangs))
        snprintf(problem, REASON_BYTES, "cannot write %.400s: %s", file->path,
                 hangs ? "the disk does not answer" : strerror(file->error));
    uint64_t lost = file->lost;
    pthread_mutex_unlock(&file->mutex);
    return lost;
}

uint64_t audit_file_close(AuditFile *file) {
    uint64_t until_us = steady_us() + US_PER_S;
    pthread_mutex_lock(&file->mutex);
    file->is_closing = true;
    file->error = 0;
    pthread_cond_broadcast(&file->changed);
    while (file->unwritten_lines > 0 && !file->error && wait_until(file, until_us))
        continue;
    uint64_t lost = file->unwritten_lines + file->lost_untold;
    pthread_mutex_unlock(&file->mutex);
    if (lost == 0) {
        pthread_join(file->writer, NULL);
        free(file);
    }
    return lost;
}
