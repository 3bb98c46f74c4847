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
} RoomLimits;

struct Room {
    Loop *loop;
    RoomLimits limits;
    TAILQ_HEAD(, Connection) members; // Oldest first.
    size_t count;
    size_t input_bytes, output_bytes;
    uv_timer_t timer;
    Task shed;
};

void room_init(Room *room, Loop *loop, RoomLimits limits);
// Closes its connections too, without events.
void room_close(Room *room);

// Within a pass. A connection is in at most one room.
void room_enter(Room *room, Connection *connection);
void room_leave(Connection *connection);

void room_recount(Connection *connection);

// Call when a connection's buffers may have changed.
static inline void room_count_buffers(Connection *connection) {
    if (connection->input.capacity != connection->counted_input_bytes ||
        connection->output.capacity != connection->counted_output_bytes)
        room_recount(connection);
}
