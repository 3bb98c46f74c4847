// What this server is, and what it holds. Only role.c changes the role and the table.
#pragma once

#include "enqserver/inspect/inspect.h"
#include "enqserver/service/client.h"
#include "enqserver/service/context.h"
#include "enqserver/service/second_copy.h"

typedef enum {
    ROLE_STANDBY,  // It may keep a table or a warm copy, but answers nothing from them.
    ROLE_LOADING,  // It has a grant, and the replica's copy is arriving.
    ROLE_INDEXING, // It has a grant and a whole table.
    ROLE_CLAIMING, // It is advancing the record.
    ROLE_PRIMARY,
    ROLE_DRAINING, // It runs no more requests, and steps down once the last are acknowledged.
    ROLE_COUNT,
} Role;

typedef struct Node {
    Role role;
    bool serving;                   // It is the primary, and the second copy acknowledges.
    State *state;                   // Whole, or NULL.
    Table *table;                   // Over the state's records, once indexing has begun.
    Waiters *waiters;               // While it leads.
    uint32_t longest_lease_ms;      // While it leads: no lease that may still run is longer.
    uint64_t lease_needed_until_us; // That figure does not fall before then.
    ClientList clients;
    SecondCopy *second_copy;
} Node;

static inline bool node_leads(const Node *node) {
    return node->role == ROLE_PRIMARY || node->role == ROLE_DRAINING;
}

const char *role_name(Role role);
const char *node_why_not_serving(const Node *node, const Context *context);

// The server as an inspection sees it at this moment. The caller adds the callbacks that it needs.
static inline Inspection node_inspection(const Node *node, const Context *context) {
    return (Inspection){
        .platform = context->files.platform,
        .now = context->timer.now,
        .state = node_leads(node) ? node->state : NULL,
        .table = node->table,
        .waiters = node->waiters,
        .serving = node->serving,
        .connections = node->clients.count,
    };
}
