#include "proto/libenq/lines.h"

#include "common/base/memory.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 * KIB,
    ERROR_TEXT_BYTES = 128,
};

_Static_assert(LINES_MAX <= 32, "`unflushed` has a bit for each line");

static unsigned number_of(const Lines *lines, const Line *line) {
    return (unsigned)(line - lines->lines);
}

static Endpoint *endpoint_of(const Lines *lines, const Line *line) {
    return &lines->endpoints[number_of(lines, line) / LINES_PER_HOST];
}

static void watch(Lines *lines, Line *line, int events) {
    if (line->watched != events)
        lines->watch(lines->watch_context, line->socket, events);
    line->watched = events;
}

static void close_socket(Lines *lines, Line *line) {
    if (line->socket < 0)
        return;
    watch(lines, line, 0);
    tls_stream_free(line->tls);
    close(line->socket);
    line->tls = NULL;
    line->socket = -1;
}

// The input stays allocated, because the core may be reading it.
static void close_line(Lines *lines, Line *line) {
    close_socket(lines, line);
    line->phase = LINE_CLOSED;
    line->in.len = line->out.len = line->out_sent = 0;
}

static void fail(Lines *lines, Line *line, const char *problem, bool is_for_good) {
    close_line(lines, line);
    if (is_for_good)
        client_core_rejected(lines->core, number_of(lines, line), problem);
    else
        client_core_broke(lines->core, number_of(lines, line), problem);
}

static void fail_with_error(Lines *lines, Line *line, int error) {
    char text[ERROR_TEXT_BYTES];
    fail(lines, line, strerror_r(error, text, sizeof text), false);
}

static void fail_with_tls(Lines *lines, Line *line) {
    fail(lines, line, tls_problem(line->tls), tls_was_refused(line->tls));
}

// ---- Connecting ----

static bool start_connecting(Lines *lines, Line *line) {
    Endpoint *endpoint = endpoint_of(lines, line);
    socklen_t len = 0;
    line->address = endpoint->next_address++;
    const struct sockaddr *address = endpoint_address(endpoint, line->address, &len);
    line->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (line->socket < 0)
        return false;
    if (address->sa_family != AF_UNIX)
        setsockopt(line->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(line->socket, address, len) == 0 || errno == EINPROGRESS;
}

static void try_next_address(Lines *lines, Line *line) {
    while (line->addresses_left > 0) {
        line->addresses_left--;
        if (start_connecting(lines, line)) {
            line->phase = LINE_CONNECTING;
            watch(lines, line, ENQ_WRITABLE);
            return;
        }
        line->error = errno;
        close_socket(lines, line);
    }
    line->phase = LINE_STILLBORN;
    lines->unflushed |= 1U << number_of(lines, line);
}

static void open_line(Lines *lines, Line *line) {
    line->phase = LINE_OPEN;
    watch(lines, line, ENQ_READABLE);
    lines->unflushed |= 1U << number_of(lines, line);
}

static void shake_hands(Lines *lines, Line *line) {
    TlsProgress progress = tls_handshake(line->tls);
    if (progress == TLS_DONE) {
        client_core_secured(lines->core, number_of(lines, line));
        open_line(lines, line);
    } else if (progress == TLS_FAILED) {
        fail_with_tls(lines, line);
    } else {
        watch(lines, line, progress == TLS_WANTS_READ ? ENQ_READABLE : ENQ_WRITABLE);
    }
}

static void finish_connecting(Lines *lines, Line *line) {
    getsockopt(line->socket, SOL_SOCKET, SO_ERROR, &line->error, &(socklen_t){sizeof(int)});
    if (line->error) {
        close_socket(lines, line);
        try_next_address(lines, line);
        return;
    }
    Endpoint *endpoint = endpoint_of(lines, line);
    endpoint->next_address = line->address;
    if (!lines->tls) {
        open_line(lines, line);
        return;
    }
    line->phase = LINE_SHAKING_HANDS;
    line->tls = tls_stream_dial(lines->tls, line->socket, endpoint->name);
    if (line->tls)
        shake_hands(lines, line);
    else
        fail_with_error(lines, line, ENOMEM);
}

// ---- Reading and writing ----

static void read_line(Lines *lines, Line *line) {
    do {
        uint8_t *room = buffer_reserve(&line->in, READ_BYTES);
        size_t capacity = line->in.capacity - line->in.len;
        ssize_t got =
            line->tls ? tls_read(line->tls, room, capacity) : recv(line->socket, room, capacity, 0);
        if (got > 0) {
            line->in.len += (size_t)got;
            size_t used =
                client_core_received(lines->core, number_of(lines, line), buffer_bytes(&line->in));
            if (line->phase == LINE_OPEN)
                buffer_consume(&line->in, used);
        } else if (got == 0) {
            fail(lines, line, "it closed the connection", false);
        } else if (errno == EAGAIN || errno == EINTR) {
            return;
        } else if (line->tls && errno == EPROTO) {
            fail_with_tls(lines, line);
        } else {
            fail_with_error(lines, line, errno);
        }
    } while (line->tls && tls_has_pending(line->tls));
}

static void write_line(Lines *lines, Line *line) {
    const uint8_t *unsent = line->out.data + line->out_sent;
    size_t len = line->out.len - line->out_sent;
    ssize_t put = line->tls ? tls_write(line->tls, unsent, len)
                            : send(line->socket, unsent, len, MSG_NOSIGNAL);
    if (put < 0 && errno != EAGAIN && errno != EINTR) {
        // Reading finds the break, after whatever the server said last.
        shutdown(line->socket, SHUT_RDWR);
        put = (ssize_t)len;
    }
    line->out_sent += (size_t)MAX_OF(put, 0);
    if (line->out_sent * 2 >= line->out.len) {
        buffer_consume(&line->out, line->out_sent);
        line->out_sent = 0;
    }
    watch(lines, line, line->out.len > 0 ? ENQ_READABLE | ENQ_WRITABLE : ENQ_READABLE);
}

void lines_flush(Lines *lines) {
    while (lines->unflushed) {
        Line *line = &lines->lines[__builtin_ctz(lines->unflushed)];
        lines->unflushed &= lines->unflushed - 1;
        if (line->phase == LINE_OPEN && line->out.len > 0)
            write_line(lines, line);
        else if (line->phase == LINE_STILLBORN && line->error)
            fail_with_error(lines, line, line->error);
        else if (line->phase == LINE_STILLBORN)
            fail(lines, line, "the name is not known", true);
    }
}

void lines_ready(Lines *lines, int socket, int events) {
    Line *line = lines->lines, *end = line + lines->count;
    while (line < end && line->socket != socket)
        line++;
    if (line == end)
        return;
    if (line->phase == LINE_CONNECTING) {
        if (events & ENQ_WRITABLE)
            finish_connecting(lines, line);
    } else if (line->phase == LINE_SHAKING_HANDS) {
        shake_hands(lines, line);
    } else {
        if (events & ENQ_WRITABLE)
            lines->unflushed |= 1U << number_of(lines, line);
        if (events & ENQ_READABLE)
            read_line(lines, line);
    }
}

// ---- The core's effects ----

static void dial_effect(ClientDriver *driver, unsigned number) {
    Lines *lines = (Lines *)driver;
    Line *line = &lines->lines[number];
    Endpoint *endpoint = endpoint_of(lines, line);
    line->error = 0;
    line->addresses_left = endpoint_refresh(endpoint, lines->now_us);
    endpoint->next_address %= MAX_OF(line->addresses_left, 1);
    try_next_address(lines, line);
}

static void send_effect(ClientDriver *driver, unsigned number, Bytes frame) {
    Lines *lines = (Lines *)driver;
    buffer_append(&lines->lines[number].out, frame.data, frame.len);
    lines->unflushed |= 1U << number;
}

static void close_effect(ClientDriver *driver, unsigned number) {
    Lines *lines = (Lines *)driver;
    close_line(lines, &lines->lines[number]);
}

void lines_init(Lines *lines) {
    lines->driver = (ClientDriver){dial_effect, send_effect, close_effect};
    lines->count = lines->endpoint_count * LINES_PER_HOST;
    lines->lines = allocate_zeroed(lines->count * sizeof(Line));
    for (unsigned i = 0; i < lines->count; i++)
        lines->lines[i].socket = -1;
}

void lines_free(Lines *lines) {
    for (unsigned i = 0; i < lines->count; i++) {
        close_socket(lines, &lines->lines[i]);
        buffer_free(&lines->lines[i].in);
        buffer_free(&lines->lines[i].out);
    }
    free(lines->lines);
    tls_context_free(lines->tls);
    hosts_free(lines->endpoints, lines->endpoint_count);
}
