#include "common/base/platform.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_BYTES_MAX = 4096
};

void platform_log(Platform *platform, LogTopic topic, LogLevel level, const char *format, ...) {
    char line[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    platform->log(platform, topic, level, line);
}

void platform_fail(Platform *platform, const char *format, ...) {
    char line[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    platform->fail(platform, line);
    abort();
}
