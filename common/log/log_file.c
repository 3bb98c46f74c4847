#include "common/log/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_all(int file, Bytes bytes) {
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = write(file, bytes.data + done, bytes.len - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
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
        return write_all(STDERR_FILENO, lines);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings->directory, settings->files[topic]);
    set_aside_if_full(path, lines.len, settings->file_bytes_max);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return false;
    bool is_written = write_all(file, lines);
    close(file);
    return is_written;
}
