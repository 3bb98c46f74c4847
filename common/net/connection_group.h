// A set of connections with limits. Whoever has stayed longest makes way for a new arrival, and
// whoever holds most memory goes when there is too little: so a flood displaces itself, and the
// well-behaved, who are quick and small, get through.
#pragma once

#include "common/net/connection.h"

// 0 means no limit.
typedef struct {
    size_t connections;
    uint32_t stay_ms;
    size_t input_bytes;  // Of all its connections' buffers together.
    size_t output_bytes; // Likewise.
} GroupLimits;

struct ConnectionGroup {
    Loop *loop;
    GroupLimits limits;
    TAILQ_HEAD(, Connection) members; // Oldest first.
    size_t count;
    size_t input_bytes, output_bytes;
    uv_timer_t timer;
    Task shed;
};

void group_init(ConnectionGroup *group, Loop *loop, GroupLimits limits);
// Closes its connections too, without events.
void group_close(ConnectionGroup *group);

// Within a pass. A connection is in at most one group.
void group_enter(ConnectionGroup *group, Connection *connection);
void group_leave(Connection *connection);

void group_recount(Connection *connection);

static inline size_t connection_input_bytes(const Connection *connection) {
    return connection->input.capacity + connection->owner_input_bytes;
}

static inline size_t connection_output_bytes(const Connection *connection) {
    return connection->output.capacity + connection->owner_output_bytes;
}

// Call when a connection's buffers may have changed.
static inline void group_count_buffers(Connection *connection) {
    if (connection_input_bytes(connection) != connection->counted_input_bytes ||
        connection_output_bytes(connection) != connection->counted_output_bytes)
        group_recount(connection);
}
