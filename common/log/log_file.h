// Where a log's lines end up.
#pragma once

#include "common/log/log.h"

// Opens the file each time, so it may be moved or deleted at will. False with errno on failure.
bool log_file_append(const LogSettings *settings, LogTopic topic, Bytes lines);
