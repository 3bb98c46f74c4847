// What a server tells clients about its cluster: the cluster's id, and its hosts.
#pragma once

#include "common/base/host_port.h"
#include "enqserver/service/context.h"
#include "proto/client.pb-c.h"

typedef struct {
    uint32_t cluster_id;              // 0 until the server knows of a table.
    char hosts[HOST_LIST_TEXT_BYTES]; // HOST:PORT[,...]; empty if none is configured.
} Roster;

// An empty or NULL `hosts` leaves the hosts as they are. Returns true if they have changed.
bool roster_update(Roster *roster, uint64_t table_id, const char *hosts);
// Adds the hosts to the reply.
void roster_describe(const Roster *roster, Context *context, Enq__Reply *reply);
// True if the Hello names another cluster. Then `reply` says so.
bool roster_turns_away(const Roster *roster, Context *context, const Enq__Hello *hello,
                       Enq__Reply *reply);
