#include "common/net/connection_group.h"

static bool exceeds(size_t amount, size_t limit) {
    return limit > 0 && amount > limit;
}

static void count_as(Connection *connection, size_t input_bytes, size_t output_bytes) {
    connection->group->input_bytes += input_bytes - connection->counted_input_bytes;
    connection->group->output_bytes += output_bytes - connection->counted_output_bytes;
    connection->counted_input_bytes = input_bytes;
    connection->counted_output_bytes = output_bytes;
}

static bool has_too_much_input(const ConnectionGroup *group) {
    return exceeds(group->input_bytes, group->limits.input_bytes);
}

static bool has_too_much_output(const ConnectionGroup *group) {
    return exceeds(group->output_bytes, group->limits.output_bytes);
}

void group_recount(Connection *connection) {
    ConnectionGroup *group = connection->group;
    if (!group)
        return;
    count_as(connection, connection_input_bytes(connection), connection_output_bytes(connection));
    if (has_too_much_input(group) || has_too_much_output(group)) {
        task_enqueue(&group->loop->chores, &group->shed);
        loop_wake(group->loop);
    }
}

static Connection *largest(ConnectionGroup *group, size_t (*size_of)(const Connection *)) {
    Connection *found = TAILQ_FIRST(&group->members), *member;
    TAILQ_FOREACH (member, &group->members, membership) {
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
    ConnectionGroup *group = OWNER_OF(task, ConnectionGroup, shed);
    while (has_too_much_input(group))
        connection_break(largest(group, input_size),
                         "unfinished requests take too much memory, and it had the longest");
    while (has_too_much_output(group))
        connection_break(largest(group, output_size),
                         "unread replies take too much memory, and it had the most");
}

static void end_overlong_stays(uv_timer_t *timer) {
    ConnectionGroup *group = OWNER_OF(timer, ConnectionGroup, timer);
    loop_enter(group->loop);
    loop_wake(group->loop);
    for (Connection *oldest; (oldest = TAILQ_FIRST(&group->members));) {
        uint64_t stayed_ms = uv_now(timer->loop) - oldest->entered_ms;
        if (stayed_ms < group->limits.stay_ms) {
            uv_timer_start(timer, end_overlong_stays, group->limits.stay_ms - stayed_ms, 0);
            return;
        }
        connection_break(oldest, "it did not finish its handshake in time");
    }
}

void group_enter(ConnectionGroup *group, Connection *connection) {
    group_leave(connection);
    if (exceeds(group->count + 1, group->limits.connections))
        connection_break(TAILQ_FIRST(&group->members), "it had to make way for a newer connection");
    connection->group = group;
    connection->entered_ms = uv_now(&group->loop->uv);
    TAILQ_INSERT_TAIL(&group->members, connection, membership);
    group->count++;
    group_recount(connection);
    if (group->limits.stay_ms && !uv_is_active((uv_handle_t *)&group->timer))
        uv_timer_start(&group->timer, end_overlong_stays, group->limits.stay_ms, 0);
}

void group_leave(Connection *connection) {
    ConnectionGroup *group = connection->group;
    if (!group)
        return;
    count_as(connection, 0, 0);
    TAILQ_REMOVE(&group->members, connection, membership);
    group->count--;
    connection->group = NULL;
}

void group_init(ConnectionGroup *group, Loop *loop, GroupLimits limits) {
    *group = (ConnectionGroup){.loop = loop, .limits = limits, .shed = {.run = shed}};
    TAILQ_INIT(&group->members);
    uv_timer_init(&loop->uv, &group->timer);
}

void group_close(ConnectionGroup *group) {
    while (!TAILQ_EMPTY(&group->members))
        connection_close(TAILQ_FIRST(&group->members));
    task_cancel(&group->shed);
    uv_close((uv_handle_t *)&group->timer, NULL);
}
