// What has changed in the cluster from one survey to the next. Epochs and uptimes also reveal a
// failover or a restart that began and ended between two surveys.
#pragma once

#include "common/base/instant.h"
#include "deploy/enqctl/frame/connect.h"

typedef struct {
    uint64_t at_ms;
    char text[2 * HOST_PORT_TEXT_BYTES + 64];
} Event;

typedef struct {
    bool answers;
    uint64_t uptime_s; // When it last did.
} SeenServer;

typedef struct {
    uint64_t identity; // 0 if the entry is free.
    char host[HOST_BYTES_MAX + 1];
    uint64_t missing_since_ms; // 0 while it is there.
} SeenReplicator;

// A zeroed Events is empty and ready.
typedef struct {
    uint64_t now_ms;
    bool has_begun, serves;
    char primary[HOST_PORT_TEXT_BYTES]; // With the next two, of the last server that served.
    uint64_t table_id, epoch;
    SeenServer servers[SERVER_HOSTS_MAX];
    SeenReplicator replicators[REPLICATORS_MAX];
    size_t count; // Ever added.
    Event list[WEB_EVENTS_MAX];
} Events;

void events_notice(Events *events, const Survey *survey, Instant now);
// [{"at_ms", "text"}, ...], newest first.
json_t *json_of_events(const Events *events);
// [{"identity", "host", "since_ms"}, ...]: those that a primary has had, until their host has one
// again.
json_t *json_of_missing_replicators(const Events *events);
