#include "common/net/room.h"

static bool exceeds(size_t amount, size_t limit) {
    return limit > 0 && amount > limit;
}

static void count_as(Connection *connection, size_t input_bytes, size_t output_bytes) {
    connection->room->input_bytes += input_bytes - connection->counted_input_bytes;
    connection->room->output_bytes += output_bytes - connection->counted_output_bytes;
    connection->counted_input_bytes = input_bytes;
    connection->counted_output_bytes = output_bytes;
}

static bool has_too_much_input(const Room *room) {
    return exceeds(room->input_bytes, room->limits.input_bytes);
}

static bool has_too_much_output(const Room *room) {
    return exceeds(room->output_bytes, room->limits.output_bytes);
}

void room_recount(Connection *connection) {
    Room *room = connection->room;
    if (!room)
        return;
    count_as(connection, connection->input.capacity, connection->output.capacity);
    if (has_too_much_input(room) || has_too_much_output(room)) {
        task_enqueue(&room->loop->chores, &room->shed);
        loop_wake(room->loop);
    }
}

static Connection *largest(Room *room, size_t (*size_of)(const Connection *)) {
    Connection *found = TAILQ_FIRST(&room->members), *member;
    TAILQ_FOREACH (member, &room->members, seat) {
        if (size_of(member) > size_of(found))
            found = member;
    }
    return found;
}

static size_t input_size(const Connection *connection) {
    return connection->counted_input_bytes;
}

static size_t output_size(const Connection *connection) {
    return connection->counted_output_bytes;
}

static void shed(Task *task) {
    Room *room = OWNER_OF(task, Room, shed);
    while (has_too_much_input(room))
        connection_break(largest(room, input_size),
                         "unfinished requests take too much memory, and it had the longest");
    while (has_too_much_output(room))
        connection_break(largest(room, output_size),
                         "unread replies take too much memory, and it had the most");
}

static void end_overlong_stays(uv_timer_t *timer) {
    Room *room = OWNER_OF(timer, Room, timer);
    loop_enter(room->loop);
    loop_wake(room->loop);
    for (Connection *oldest; (oldest = TAILQ_FIRST(&room->members));) {
        uint64_t stayed_ms = uv_now(timer->loop) - oldest->entered_ms;
        if (stayed_ms < room->limits.stay_ms) {
            uv_timer_start(timer, end_overlong_stays, room->limits.stay_ms - stayed_ms, 0);
            return;
        }
        connection_break(oldest, "it did not finish its handshake in time");
    }
}

void room_enter(Room *room, Connection *connection) {
    room_leave(connection);
    if (exceeds(room->count + 1, room->limits.connections))
        connection_break(TAILQ_FIRST(&room->members), "it had to make way for a newer connection");
    connection->room = room;
    connection->entered_ms = uv_now(&room->loop->uv);
    TAILQ_INSERT_TAIL(&room->members, connection, seat);
    room->count++;
    room_recount(connection);
    if (room->limits.stay_ms && !uv_is_active((uv_handle_t *)&room->timer))
        uv_timer_start(&room->timer, end_overlong_stays, room->limits.stay_ms, 0);
}

void room_leave(Connection *connection) {
    Room *room = connection->room;
    if (!room)
        return;
    count_as(connection, 0, 0);
    TAILQ_REMOVE(&room->members, connection, seat);
    room->count--;
    connection->room = NULL;
}

void room_init(Room *room, Loop *loop, RoomLimits limits) {
    *room = (Room){.loop = loop, .limits = limits, .shed = {.run = shed}};
    TAILQ_INIT(&room->members);
    uv_timer_init(&loop->uv, &room->timer);
}

void room_close(Room *room) {
    while (!TAILQ_EMPTY(&room->members))
        connection_close(TAILQ_FIRST(&room->members));
    task_cancel(&room->shed);
    uv_close((uv_handle_t *)&room->timer, NULL);
}
