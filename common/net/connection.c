#include "common/net/connection.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/net/connection_group.h"

#include <errno.h>
#include <unistd.h>

enum {
    CLIENT_READ_BYTES = 64 * KIB,
    IDLE_OUTPUT_CAPACITY_MAX = 4 * KIB,
    // A core may be waiting for a queue this long to drain.
    NOTABLE_OUTPUT_BYTES = 32 * KIB,
    // After so many reports of input that waits anyway, it is cheaper to stop watching for it.
    POLLS_IN_QUEUE_MAX = 8,
};

static void on_poll(uv_poll_t *poll, int status, int events);

// Arranges for its next turn. A change of events costs two system calls; the steady state has none.
static void watch(Connection *connection) {
    bool reads = connection_takes_input(connection);
    if (reads && !connection->is_handshaking &&
        (connection->has_backlog || (connection->tls && tls_has_pending(connection->tls))))
        loop_defer(connection->loop, &connection->turn);
    if (!turn_is_queued(&connection->turn))
        connection->polls_in_queue = 0;
    int events = reads && connection->polls_in_queue < POLLS_IN_QUEUE_MAX ? UV_READABLE : 0;
    events |= connection->is_blocked ? UV_WRITABLE : 0;
    events |= connection->is_handshaking ? UV_DISCONNECT : 0;
    if (events != connection->polled)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->polled = events;
}

// ---- Output ----

static ssize_t send_unsent(Connection *connection) {
    const uint8_t *data = connection->output.data + connection->output_sent;
    size_t len = connection_unsent(connection);
    return connection->tls ? tls_write(connection->tls, data, len)
                           : send(connection->socket, data, len, MSG_NOSIGNAL);
}

// Moves the rest down only once that is cheaper than what was sent, so the cost stays linear.
static void drop_sent(Connection *connection, size_t sent) {
    Buffer *output = &connection->output;
    connection->output_sent += sent;
    if (connection->output_sent < connection_unsent(connection))
        return;
    buffer_consume(output, connection->output_sent);
    connection->output_sent = 0;
    if (output->len == 0 && output->capacity > IDLE_OUTPUT_CAPACITY_MAX && !connection->is_urgent)
        buffer_free(output);
}

static void write_output(Connection *connection) {
    size_t unsent = connection_unsent(connection);
    ssize_t sent =
        connection->write_error || unsent == 0 ? (ssize_t)unsent : send_unsent(connection);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        connection->write_error = errno;
        loop_defer(connection->loop, &connection->turn);
        sent = (ssize_t)unsent;
    }
    if (sent > 0)
        drop_sent(connection, (size_t)sent);
    connection->is_blocked = connection_unsent(connection) > 0;
    watch(connection);
    if (sent > 0 && unsent >= NOTABLE_OUTPUT_BYTES)
        loop_wake(connection->loop);
    if (sent > 0 && connection->events->wrote)
        connection->events->wrote(connection);
}

static void run_write(Task *task) {
    Connection *connection = OWNER_OF(task, Connection, write);
    if (!connection->is_blocked)
        write_output(connection);
    group_count_buffers(connection);
}

void connection_plan_write(Connection *connection) {
    Loop *loop = connection->loop;
    task_enqueue(connection->is_urgent ? &loop->urgent_writes : &loop->writes, &connection->write);
}

void connection_send(Connection *connection, Bytes bytes) {
    if (!connection->is_open)
        return;
    buffer_append(&connection->output, bytes.data, bytes.len);
    connection_plan_write(connection);
}

void connection_send_message(Connection *connection, const ProtobufCMessage *message) {
    if (!connection->is_open)
        return;
    frame_append(&connection->output, message);
    connection_plan_write(connection);
}

// ---- Input ----

// Starts no further frame after `until_us`. Returns what must be kept of `input`.
static Bytes deliver(Connection *connection, Bytes input, uint64_t until_us) {
    for (bool is_first = true; input.len > 0 && connection->is_open; is_first = false) {
        if (!connection_takes_input(connection) ||
            (!is_first && !connection->is_urgent && steady_us() >= until_us)) {
            connection->has_backlog = true;
            break;
        }
        if (connection->events->frames && connection->events->frames(connection, &input, until_us))
            continue;
        Bytes payload;
        FrameStatus status = connection->next_frame(&input, connection->frame_bytes_max, &payload);
        if (status == FRAME_WHOLE) {
            connection->events->frame(connection, payload);
            continue;
        }
        if (status == FRAME_TOO_LONG)
            connection_break(connection, "it sent a frame that is too long");
        else if (connection->events->heard)
            connection->events->heard(connection);
        break;
    }
    return connection->is_open ? input : bytes_of(NULL, 0);
}

// The buffer is taken out meanwhile, because a frame in it may close the connection.
static void deliver_kept(Connection *connection, uint64_t until_us) {
    Buffer kept = connection->input;
    connection->input = (Buffer){0};
    connection->has_backlog = false;
    size_t left = deliver(connection, buffer_bytes(&kept), until_us).len;
    if (left == 0)
        buffer_free(&kept);
    else if (left < kept.len)
        buffer_consume(&kept, kept.len - left);
    connection->input = kept;
}

static void break_by_error(Connection *connection, int error) {
    if (error == ECONNRESET || error == EPIPE)
        connection_break(connection, NULL);
    else
        connection_break(connection, error == EPROTO && connection->tls
                                         ? tls_problem(connection->tls)
                                         : strerror(error));
}

static void receive(Connection *connection, size_t capacity, uint64_t until_us) {
    uint8_t *buffer = connection->loop->read_buffer;
    ssize_t len = connection->tls ? tls_read(connection->tls, buffer, capacity)
                                  : recv(connection->socket, buffer, capacity, 0);
    connection->is_bulky = len >= LIGHT_READ_BYTES;
    if (len == 0) {
        connection_break(connection, NULL);
    } else if (len < 0) {
        if (errno != EAGAIN && errno != EINTR)
            break_by_error(connection, errno);
    } else if (connection->is_bulky && capacity == LIGHT_READ_BYTES) {
        buffer_append(&connection->input, buffer, (size_t)len);
        connection->has_backlog = true;
    } else if (connection->input.len > 0) {
        buffer_append(&connection->input, buffer, (size_t)len);
        deliver_kept(connection, until_us);
    } else {
        Bytes left = deliver(connection, bytes_of(buffer, (size_t)len), until_us);
        buffer_append(&connection->input, left.data, left.len);
    }
}

static void shake_hands(Connection *connection) {
    TlsProgress progress = tls_handshake(connection->tls);
    if (progress == TLS_FAILED || connection->write_error) {
        connection_break(connection, progress == TLS_FAILED ? tls_problem(connection->tls) : NULL);
        return;
    }
    connection->is_handshaking = progress != TLS_DONE;
    connection->is_blocked = progress == TLS_WANTS_WRITE;
    connection->is_reading = progress != TLS_WANTS_WRITE;
    if (progress == TLS_DONE) {
        connection->turn.last_us = 0; // Its requests may be light.
        tls_rounds_add(&connection->loop->tls_rounds, connection);
    }
    watch(connection);
    if (progress == TLS_DONE && connection->events->secured)
        connection->events->secured(connection);
}

static void read_input(Connection *connection, size_t read_bytes, uint64_t turn_us) {
    uint64_t began_us = steady_us();
    if (connection_takes_input(connection) && connection->has_backlog)
        deliver_kept(connection, began_us + turn_us);
    else if (connection_takes_input(connection))
        receive(connection, read_bytes, began_us + turn_us);
    if (!connection->is_urgent)
        turn_set_cost(&connection->turn, turn_cost_since(began_us));
    if (connection->is_open && connection->write_error &&
        !(connection_takes_input(connection) && connection->has_backlog))
        break_by_error(connection, connection->write_error);
    if (!connection->is_open)
        return;
    watch(connection);
    group_count_buffers(connection);
}

static void run_turn(Turn *turn) {
    Connection *connection = OWNER_OF(turn, Connection, turn);
    if (connection->is_handshaking)
        shake_hands(connection);
    else
        read_input(connection, connection->is_urgent ? READ_BUFFER_BYTES : CLIENT_READ_BYTES,
                   TURN_US);
}

static void tell_waits(Turn *turn) {
    Connection *connection = OWNER_OF(turn, Connection, turn);
    if (connection->events->waits && connection_takes_input(connection))
        connection->events->waits(connection);
}

static void run_urgent_read(Task *task) {
    run_turn(&OWNER_OF(task, Connection, urgent_read)->turn);
}

static bool is_light(const Connection *connection) {
    return turn_is_light(&connection->turn) && !connection->is_bulky &&
           connection->input.len == 0 && !connection->is_handshaking && !connection->write_error;
}

static void serve_or_queue(Connection *connection) {
    if (connection->is_urgent) {
        run_turn(&connection->turn);
    } else if (is_light(connection)) {
        read_input(connection, LIGHT_READ_BYTES, LIGHT_TURN_US);
    } else if (turn_is_queued(&connection->turn)) {
        connection->polls_in_queue++;
        watch(connection);
    } else {
        loop_defer(connection->loop, &connection->turn);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    Connection *connection = OWNER_OF(poll, Connection, poll);
    Loop *loop = connection->loop;
    loop_enter(loop);
    if (status < 0) { // libuv has stopped watching; what arrived before the error is still read.
        connection->write_error = ECONNRESET;
        events = UV_READABLE;
    }
    if (events & UV_WRITABLE && !connection->is_handshaking) {
        connection->is_blocked = false;
        connection_plan_write(connection);
    }
    // In a rush of handshakes, work for those who gave up would make the next give up too.
    if (events & UV_DISCONNECT && connection->is_handshaking && !tls_has_begun(connection->tls))
        connection_break(connection, NULL);
    else if (events & UV_READABLE || connection->is_handshaking)
        serve_or_queue(connection);
    loop_leave(loop);
}

void connection_set_reading(Connection *connection, bool reading) {
    if (!connection->is_open)
        return;
    connection->is_reading = reading;
    watch(connection);
}

// ---- Beginning and end ----

static void on_closed(uv_handle_t *poll) {
    Connection *connection = OWNER_OF(poll, Connection, poll);
    tls_stream_free(connection->tls);
    connection->events->released(connection);
}

void connection_close(Connection *connection) {
    if (!connection->is_open)
        return;
    if (connection_unsent(connection) > 0 && !connection->write_error)
        send_unsent(connection);
    connection->is_open = false;
    task_cancel(&connection->write);
    turns_leave(&connection->loop->turns, &connection->turn);
    task_cancel(&connection->urgent_read);
    group_leave(connection);
    if (connection->tls && !connection->is_handshaking)
        tls_rounds_remove(&connection->loop->tls_rounds, connection);
    buffer_give_back(&connection->input);
    buffer_give_back(&connection->output);
    connection->output_sent = 0;
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->socket);
}

void connection_break(Connection *connection, const char *problem) {
    connection_close(connection);
    connection->events->broken(connection, problem);
}

static void link_send(Link *link, Bytes bytes) {
    connection_send(OWNER_OF(link, Connection, link), bytes);
}

static size_t link_unsent(Link *link) {
    return connection_unsent(OWNER_OF(link, Connection, link));
}

static void link_set_reading(Link *link, bool reading) {
    connection_set_reading(OWNER_OF(link, Connection, link), reading);
}

static void link_flush(Link *link) {
    Connection *connection = OWNER_OF(link, Connection, link);
    if (connection->is_open)
        write_output(connection);
}

static void link_close(Link *link) {
    connection_close(OWNER_OF(link, Connection, link));
}

static void connection_open(Connection *connection, Loop *loop, int socket, TlsStream *tls,
                            const ConnectionEvents *events) {
    static const LinkEffects effects = {link_send, link_unsent, link_set_reading, link_close,
                                        link_flush};
    *connection = (Connection){
        .link = {&effects},
        .events = events,
        .loop = loop,
        .tls = tls,
        .socket = socket,
        .is_open = true,
        .is_reading = true,
        .is_handshaking = tls != NULL,
        .next_frame = frame_next,
        .frame_bytes_max = FIRST_FRAME_BYTES_MAX,
        .write = {.run = run_write},
        .urgent_read = {.run = run_urgent_read},
    };
    turn_init(&loop->turns, &connection->turn, run_turn, tell_waits);
    // Every step of a handshake counts the same, so that new ones do not overtake those half done.
    connection->turn.last_us = tls ? TURN_US : 0;
    struct sockaddr_storage other = {0};
    getpeername(socket, (struct sockaddr *)&other, &(socklen_t){sizeof other});
    address_format((struct sockaddr *)&other, connection->address);
    REQUIRE(uv_poll_init(&loop->uv, &connection->poll, socket) == 0);
    watch(connection);
}

void connection_accept(Connection *connection, Loop *loop, int socket, TlsContext *tls,
                       AccessLevel least, const ConnectionEvents *events) {
    TlsStream *stream = tls ? tls_stream_accept(tls, socket, least) : NULL;
    REQUIRE(stream || !tls);
    connection_open(connection, loop, socket, stream, events);
}

void connection_dial(Connection *connection, Loop *loop, int socket, TlsContext *tls,
                     const char *host, const ConnectionEvents *events) {
    TlsStream *stream = tls ? tls_stream_dial(tls, socket, host) : NULL;
    REQUIRE(stream || !tls);
    connection_open(connection, loop, socket, stream, events);
    if (tls) // The dialling side speaks first.
        loop_defer(loop, &connection->turn);
}

void connection_make_urgent(Connection *connection) {
    connection->is_urgent = true;
    connection->frame_bytes_max = PEER_FRAME_BYTES_MAX;
    task_enqueue(&connection->loop->urgent_reads, &connection->urgent_read);
}
