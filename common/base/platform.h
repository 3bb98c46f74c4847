// What both cores ask of the world. libuv provides it in production, the simulator in tests.
// No effect calls back into the core before it returns.
#pragma once

#include "common/base/buffer.h"

typedef enum {
    LOG_DEBUG_LEVEL,
    LOG_INFO_LEVEL,
    LOG_WARNING_LEVEL,
    LOG_ERROR_LEVEL,
} LogLevel;

typedef enum {
    LOG_TOPIC_ROLE,    // dev_enqsrv, or dev_enrepsrv in the replicator
    LOG_TOPIC_LOCKS,   // dev_enqwork
    LOG_TOPIC_CLIENTS, // dev_enqio_*
} LogTopic;

// A connection, as its driver knows it.
typedef struct Link Link;

typedef struct AuditEntry AuditEntry; // common/log/audit_entry.h
typedef struct Upkeep Upkeep;         // common/state/upkeep.h

typedef struct Platform Platform;
struct Platform {
    // Queues a copy of the bytes. The driver writes each link once, after the pass ends.
    void (*send)(Platform *platform, Link *link, Bytes bytes);
    // Bytes queued on the link that the kernel has not taken yet.
    size_t (*unsent)(Platform *platform, Link *link);
    void (*set_reading)(Platform *platform, Link *link, bool reading);
    // Makes one last try to write what is queued, and closes. The core has forgotten the link and
    // gets no further event for it.
    void (*close)(Platform *platform, Link *link);

    // Unpredictable and never zero.
    uint64_t (*random)(Platform *platform);
    // The driver makes the line printable.
    void (*log)(Platform *platform, LogTopic topic, LogLevel level, const char *line);
    // The process cannot go on safely: logs the line and exits with status 1. Never returns.
    void (*fail)(Platform *platform, const char *line);

    // Writes a replication link now, because the pass will not end for a while.
    void (*flush)(Platform *platform, Link *link);

    // Both may be NULL. The driver keeps the second current.
    void (*audit)(Platform *platform, const AuditEntry *entry);
    const Upkeep *upkeep;
};

__attribute__((format(printf, 4, 5))) void platform_log(Platform *platform, LogTopic topic,
                                                        LogLevel level, const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void platform_fail(Platform *platform,
                                                                   const char *format, ...);
