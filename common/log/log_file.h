// Where a log's lines end up.
#pragma once

#include "common/log/log.h"

// Opens the file each time, so it may be moved or deleted at will. False with errno on failure.
bool log_file_append(const LogSettings *settings, LogTopic topic, Bytes lines);

// For appending. -1 with errno on failure.
int log_file_open(const char *path);
// Returns how many bytes it wrote. If not all, errno says why.
size_t log_file_write(int file, Bytes bytes);
// In UTC, as each line begins.
void log_put_time(Buffer *out, uint64_t wall_us);
