// A daemon's log. Any thread may add a line, and none waits for the disk or for a full pipe: a
// thread of its own does the writing, and lines that it cannot keep up with are counted instead.
#pragma once

#include "common/base/platform.h"

enum {
    LOG_TOPIC_COUNT = LOG_TOPIC_CLIENTS + 1
};

typedef struct {
    LogLevel level;
    const char *directory;              // NULL for standard error.
    const char *files[LOG_TOPIC_COUNT]; // In that directory. Topics may share one.
    size_t file_bytes_max;              // Past this a file becomes NAME.old.
} LogSettings;

typedef struct Log Log;

// NULL with errno if the files cannot be opened.
Log *log_open(const LogSettings *settings);
// Lines about clients are rationed, as anyone who can connect can cause them.
void log_line(Log *log, LogTopic topic, LogLevel level, const char *line);
void log_set_level(Log *log, LogLevel level);
// Waits, for a second at most, until every line is written. False if that was not enough.
bool log_flush(Log *log);
// Only after a successful log_flush.
void log_close(Log *log);
