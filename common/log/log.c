#include "common/log/log.h"

#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/log/log_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct Log {
    LogSettings settings;
    _Atomic LogLevel level;
    pthread_t writer;
    pthread_mutex_t mutex;
    pthread_cond_t changed;

    Buffer queued[LOG_TOPIC_COUNT]; // Topics that share a file use the first one's queue.
    size_t unwritten_bytes;
    uint64_t skipped[LOG_TOPIC_COUNT];
    int64_t ration_second;
    unsigned ration_used;
    bool is_closing;
};

static LogTopic queue_of(const Log *log, LogTopic topic) {
    LogTopic first = LOG_TOPIC_ROLE;
    while (log->settings.directory &&
           strcmp(log->settings.files[first], log->settings.files[topic]) != 0)
        first++;
    return first;
}

static void enqueue(Log *log, LogTopic topic, LogLevel level, const char *line) {
    static const char *const level_names[] = {"debug", "info", "warning", "error"};
    char head[16];
    snprintf(head, sizeof head, " %-7s ", level_names[level]);

    Buffer *queue = &log->queued[queue_of(log, topic)];
    size_t before = queue->len;
    log_put_time(queue, wall_us());
    buffer_append(queue, head, strlen(head));
    text_append_printable(queue, bytes_of_string(line));
    buffer_append(queue, "\n", 1);
    log->unwritten_bytes += queue->len - before;
}

static bool take_ration(Log *log) {
    int64_t second = wall_s();
    if (second != log->ration_second)
        log->ration_used = 0;
    log->ration_second = second;
    return log->ration_used++ < CLIENT_LOG_LINES_PER_SECOND_MAX;
}

// Lines about clients get half the queue, so that they cannot crowd out a change of role.
static bool has_space(Log *log, LogTopic topic, LogLevel level) {
    if (topic != LOG_TOPIC_CLIENTS)
        return log->unwritten_bytes < LOG_QUEUE_BYTES_MAX;
    return log->unwritten_bytes < LOG_QUEUE_BYTES_MAX / 2 &&
           (level == LOG_DEBUG_LEVEL || take_ration(log));
}

void log_line(Log *log, LogTopic topic, LogLevel level, const char *line) {
    if (level < log->level)
        return;
    pthread_mutex_lock(&log->mutex);
    bool is_news = true;
    if (has_space(log, topic, level))
        enqueue(log, topic, level, line);
    else
        is_news = log->skipped[topic]++ == 0;
    if (is_news)
        pthread_cond_broadcast(&log->changed);
    pthread_mutex_unlock(&log->mutex);
}

void log_set_level(Log *log, LogLevel level) {
    log->level = level;
}

static bool has_skipped(const Log *log) {
    for (LogTopic topic = LOG_TOPIC_ROLE; topic <= LOG_TOPIC_CLIENTS; topic++)
        if (log->skipped[topic])
            return true;
    return false;
}

static void report_skipped(Log *log) {
    for (LogTopic topic = LOG_TOPIC_ROLE; topic <= LOG_TOPIC_CLIENTS; topic++) {
        if (!log->skipped[topic])
            continue;
        char line[96];
        snprintf(line, sizeof line, "%llu lines%s came too fast and were left out",
                 (unsigned long long)log->skipped[topic],
                 topic == LOG_TOPIC_CLIENTS ? " about clients" : "");
        enqueue(log, topic, LOG_WARNING_LEVEL, line);
        log->skipped[topic] = 0;
    }
}

// Returns false if the second passed.
static bool wait_until(Log *log, const struct timespec *deadline) {
    return pthread_cond_timedwait(&log->changed, &log->mutex, deadline) != ETIMEDOUT;
}

static struct timespec in_one_second(void) {
    return timespec_of(steady_us() + US_PER_S);
}

// Lets go of the mutex while it writes.
static void write_queued(Log *log) {
    for (LogTopic topic = LOG_TOPIC_ROLE; topic <= LOG_TOPIC_CLIENTS; topic++) {
        Buffer lines = log->queued[topic];
        if (lines.len == 0)
            continue;
        log->queued[topic] = (Buffer){0};
        pthread_mutex_unlock(&log->mutex);
        log_file_append(&log->settings, topic, buffer_bytes(&lines));
        pthread_mutex_lock(&log->mutex);
        log->unwritten_bytes -= lines.len;
        buffer_free(&lines);
    }
    pthread_cond_broadcast(&log->changed);
}

static void *run_writer(void *context) {
    Log *log = context;
    struct timespec report_at = {0};
    pthread_mutex_lock(&log->mutex);
    while (!log->is_closing) {
        if (log->unwritten_bytes > 0) {
            write_queued(log);
        } else if (!has_skipped(log)) {
            pthread_cond_wait(&log->changed, &log->mutex);
        } else if (!wait_until(log, &report_at)) {
            report_skipped(log);
            report_at = in_one_second();
        }
    }
    pthread_mutex_unlock(&log->mutex);
    return NULL;
}

Log *log_open(const LogSettings *settings) {
    for (LogTopic topic = LOG_TOPIC_ROLE; topic <= LOG_TOPIC_CLIENTS; topic++)
        if (!log_file_append(settings, topic, bytes_of(NULL, 0)))
            return NULL;
    Log *log = allocate_zeroed(sizeof *log);
    log->settings = *settings;
    log->level = settings->level;
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&log->changed, &steady);
    pthread_mutex_init(&log->mutex, NULL);
    REQUIRE(pthread_create(&log->writer, NULL, run_writer, log) == 0);
    return log;
}

bool log_flush(Log *log) {
    struct timespec deadline = in_one_second();
    pthread_mutex_lock(&log->mutex);
    report_skipped(log);
    pthread_cond_broadcast(&log->changed);
    while (log->unwritten_bytes > 0 && wait_until(log, &deadline))
        continue;
    bool is_flushed = log->unwritten_bytes == 0;
    pthread_mutex_unlock(&log->mutex);
    return is_flushed;
}

void log_close(Log *log) {
    pthread_mutex_lock(&log->mutex);
    log->is_closing = true;
    pthread_cond_broadcast(&log->changed);
    pthread_mutex_unlock(&log->mutex);
    pthread_join(log->writer, NULL);
    free(log);
}
