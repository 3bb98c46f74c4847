#include "common/net/connection.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/net/connection_group.h"
#include "common/wire/frame.h"

#include <errno.h>
#include <unistd.h>

enum {
    CLIENT_READ_BYTES = 64 * KIB,
    IDLE_OUTPUT_CAPACITY_MAX = 4 * KIB,
    // A core may be waiting for a queue this long to drain.
    NOTABLE_OUTPUT_BYTES = 32 * KIB,
};

static void on_poll(uv_poll_t *poll, int status, int events);

// A client that does not read its replies gets no more. A peer's acknowledgements always count.
static bool takes_input(const Connection *connection) {
    return connection->is_reading &&
           (connection_unsent(connection) <= CLIENT_OUTPUT_PAUSE_BYTES || connection->is_urgent);
}

// Arranges for its next turn. A change of events costs two system calls; the steady state has none.
static void watch(Connection *connection) {
    bool reads = takes_input(connection);
    int events = (reads ? UV_READABLE : 0) | (connection->is_blocked ? UV_WRITABLE : 0);
    events |= connection->is_handshaking ? UV_DISCONNECT : 0;
    if (events != connection->polled)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->polled = events;
    if (reads && !connection->is_handshaking &&
        (connection->has_backlog || (connection->tls && tls_has_pending(connection->tls))))
        loop_defer(connection->loop, &connection->resume);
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
        loop_defer(connection->loop, &connection->resume);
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

static void plan_write(Connection *connection) {
    Loop *loop = connection->loop;
    task_enqueue(connection->is_urgent ? &loop->urgent_writes : &loop->writes, &connection->write);
}

void connection_send(Connection *connection, Bytes bytes) {
    if (!connection->is_open)
        return;
    buffer_append(&connection->output, bytes.data, bytes.len);
    plan_write(connection);
}

void connection_send_message(Connection *connection, const ProtobufCMessage *message) {
    if (!connection->is_open)
        return;
    frame_append(&connection->output, message);
    plan_write(connection);
}

// ---- Input ----

// Returns what must be kept of `input`.
static Bytes deliver(Connection *connection, Bytes input) {
    for (bool is_first = true; input.len > 0 && connection->is_open; is_first = false) {
        // One client's pipeline of slow requests must not hold the pass up.
        if (!takes_input(connection) ||
            (!is_first && !connection->is_urgent && loop_pass_is_overdue(connection->loop))) {
            connection->has_backlog = true;
            break;
        }
        Bytes payload;
        FrameStatus status = frame_next(&input, connection->frame_bytes_max, &payload);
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
static void deliver_kept(Connection *connection) {
    Buffer kept = connection->input;
    connection->input = (Buffer){0};
    connection->has_backlog = false;
    size_t left = deliver(connection, buffer_bytes(&kept)).len;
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

static void receive(Connection *connection) {
    uint8_t *buffer = connection->loop->read_buffer;
    size_t capacity = connection->is_urgent ? READ_BUFFER_BYTES : CLIENT_READ_BYTES;
    ssize_t len = connection->tls ? tls_read(connection->tls, buffer, capacity)
                                  : recv(connection->socket, buffer, capacity, 0);
    if (len == 0) {
        connection_break(connection, NULL);
    } else if (len < 0) {
        if (errno != EAGAIN && errno != EINTR)
            break_by_error(connection, errno);
    } else if (connection->input.len > 0) {
        buffer_append(&connection->input, buffer, (size_t)len);
        deliver_kept(connection);
    } else {
        Bytes left = deliver(connection, bytes_of(buffer, (size_t)len));
        buffer_append(&connection->input, left.data, left.len);
    }
}

static void shake_hands(Connection *connection) {
    TlsProgress progress = tls_handshake(connection->tls);
    if (progress == TLS_FAILED) {
        connection_break(connection, tls_problem(connection->tls));
        return;
    }
    connection->is_handshaking = progress != TLS_DONE;
    connection->is_blocked = progress == TLS_WANTS_WRITE;
    connection->is_reading = progress != TLS_WANTS_WRITE;
    watch(connection);
    if (progress == TLS_DONE && connection->events->secured)
        connection->events->secured(connection);
}

static void read_input(Connection *connection) {
    if (takes_input(connection) && connection->has_backlog)
        deliver_kept(connection);
    else if (takes_input(connection))
        receive(connection);
    if (connection->is_open && connection->write_error)
        break_by_error(connection, connection->write_error);
    if (!connection->is_open)
        return;
    watch(connection);
    group_count_buffers(connection);
}

static void run_resume(Task *task) {
    Connection *connection = OWNER_OF(task, Connection, resume);
    if (connection->is_handshaking)
        shake_hands(connection);
    else
        read_input(connection);
}

static void run_urgent_read(Task *task) {
    read_input(OWNER_OF(task, Connection, urgent_read));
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
        plan_write(connection);
    }
    // In a rush of handshakes, work for those who gave up would make the next give up too.
    if (events & UV_DISCONNECT && connection->is_handshaking && !tls_has_begun(connection->tls))
        connection_break(connection, NULL);
    else if (events & UV_READABLE || connection->is_handshaking)
        run_resume(&connection->resume);
    if (status < 0 && connection->is_open)
        connection_break(connection, NULL);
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
    task_cancel(&connection->resume);
    task_cancel(&connection->urgent_read);
    group_leave(connection);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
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

static void link_close(Link *link) {
    connection_close(OWNER_OF(link, Connection, link));
}

static void connection_open(Connection *connection, Loop *loop, int socket, TlsStream *tls,
                            const ConnectionEvents *events) {
    static const LinkEffects effects = {link_send, link_unsent, link_set_reading, link_close};
    *connection = (Connection){
        .link = {&effects},
        .events = events,
        .loop = loop,
        .tls = tls,
        .socket = socket,
        .is_open = true,
        .is_reading = true,
        .is_handshaking = tls != NULL,
        .frame_bytes_max = FIRST_FRAME_BYTES_MAX,
        .write = {.run = run_write},
        .resume = {.run = run_resume},
        .urgent_read = {.run = run_urgent_read},
    };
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
        loop_defer(loop, &connection->resume);
}

void connection_make_urgent(Connection *connection) {
    connection->is_urgent = true;
    connection->frame_bytes_max = PEER_FRAME_BYTES_MAX;
    task_enqueue(&connection->loop->urgent_reads, &connection->urgent_read);
}
