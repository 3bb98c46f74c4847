// The effects that the cores ask for.
#include "common/base/memory.h"
#include "common/daemon/internal.h"
#include "common/net/link.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static void send_bytes(Platform *platform, Link *link, Bytes bytes) {
    (void)platform;
    link->effects->send(link, bytes);
}

static size_t unsent(Platform *platform, Link *link) {
    (void)platform;
    return link->effects->unsent(link);
}

static void set_reading(Platform *platform, Link *link, bool reading) {
    (void)platform;
    link->effects->set_reading(link, reading);
}

static void close_link(Platform *platform, Link *link) {
    (void)platform;
    link->effects->close(link);
}

static void flush_link(Platform *platform, Link *link) {
    (void)platform;
    link->effects->flush(link);
}

static uint64_t random_number(Platform *platform) {
    (void)platform;
    uint64_t number = 0;
    while (number == 0)
        REQUIRE(getentropy(&number, sizeof number) == 0);
    return number;
}

static void write_log(Platform *platform, LogTopic topic, LogLevel level, const char *line) {
    log_line(OWNER_OF(platform, Daemon, platform)->log, topic, level, line);
}

static void fail(Platform *platform, const char *line) {
    Daemon *daemon = OWNER_OF(platform, Daemon, platform);
    log_line(daemon->log, LOG_TOPIC_ROLE, LOG_ERROR_LEVEL, line);
    log_flush(daemon->log);
    if (daemon->config->log_dir) // The log may be on the very disk that failed.
        daemon_exit(daemon, EXIT_FAILURE, "%s", line);
    _exit(EXIT_FAILURE);
}

const Platform daemon_platform = {
    send_bytes, unsent, set_reading,         close_link,           random_number,
    write_log,  fail,   .flush = flush_link, .audit = audit_write,
};
