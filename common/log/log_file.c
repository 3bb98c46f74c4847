#include "common/log/log_file.h"

#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void log_put_time(Buffer *out, uint64_t wall_us) {
    struct timespec time = timespec_of(wall_us);
    struct tm utc;
    char text[64];
    size_t len = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&time.tv_sec, &utc));
    snprintf(text + len, sizeof text - len, ".%03ldZ", time.tv_nsec / 1000000);
    buffer_append(out, text, strlen(text));
}

int log_file_open(const char *path) {
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

size_t log_file_write(int file, Bytes bytes) {
    size_t done = 0;
    while (done < bytes.len) {
        ssize_t written = write(file, bytes.data + done, bytes.len - done);
        if (written < 0 && errno != EINTR)
            break;
        done += written > 0 ? (size_t)written : 0;
    }
    return done;
}

static void set_aside_if_full(const char *path, size_t more_bytes, size_t bytes_max) {
    struct stat status;
    char old_path[PATH_MAX + sizeof ".old"];
    snprintf(old_path, sizeof old_path, "%s.old", path);
    if (stat(path, &status) == 0 && (size_t)status.st_size + more_bytes > bytes_max)
        rename(path, old_path);
}

bool log_file_append(const LogSettings *settings, LogTopic topic, Bytes lines) {
    if (!settings->directory)
        return log_file_write(STDERR_FILENO, lines) == lines.len;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings->directory, settings->files[topic]);
    set_aside_if_full(path, lines.len, settings->file_bytes_max);
    int file = log_file_open(path);
    if (file < 0)
        return false;
    bool is_written = log_file_write(file, lines) == lines.len;
    close(file);
    return is_written;
}
