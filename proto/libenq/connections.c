#include "proto/libenq/connections.h"

#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 * KIB,
    ERROR_TEXT_BYTES = 128,
    // An address gets this long to accept the connection, if there is another to try.
    NEXT_ADDRESS_US = 250 * 1000,
};

_Static_assert(DIALLED_MAX <= 32, "`unflushed` has a bit for each connection");

static unsigned number_of(const Connections *connections, const Connection *connection) {
    return (unsigned)(connection - connections->all);
}

static Endpoint *endpoint_of(const Connections *connections, const Connection *connection) {
    return &connections->endpoints[number_of(connections, connection) / CONNECTIONS_PER_HOST];
}

static void watch(Connections *connections, Connection *connection, int events) {
    if (connection->watched != events)
        connections->watch(connections->watch_context, connection->socket, events);
    connection->watched = events;
}

static void close_socket(Connections *connections, Connection *connection) {
    if (connection->socket < 0)
        return;
    watch(connections, connection, 0);
    tls_stream_free(connection->tls);
    close(connection->socket);
    connection->tls = NULL;
    connection->socket = -1;
}

// The input stays allocated, because the core may be reading it.
static void close_connection(Connections *connections, Connection *connection) {
    close_socket(connections, connection);
    connection->phase = CONNECTION_CLOSED;
    connection->in.len = connection->out.len = connection->out_sent = 0;
}

static void fail(Connections *connections, Connection *connection, const char *problem,
                 bool is_for_good) {
    close_connection(connections, connection);
    if (is_for_good)
        client_core_rejected(connections->core, number_of(connections, connection), problem);
    else
        client_core_broke(connections->core, number_of(connections, connection), problem);
}

static void fail_with_error(Connections *connections, Connection *connection, int error) {
    char text[ERROR_TEXT_BYTES];
    fail(connections, connection, strerror_r(error, text, sizeof text), false);
}

static void fail_with_tls(Connections *connections, Connection *connection) {
    char text[ERROR_TEXT_BYTES + TLS_PROBLEM_BYTES];
    snprintf(text, sizeof text, "%s%s%s", tls_problem(connection->tls),
             *connections->tls_problem ? ", and we " : "", connections->tls_problem);
    // A name may also lead to a stranger, so each of its addresses gets a turn.
    Endpoint *endpoint = endpoint_of(connections, connection);
    fail(connections, connection, text,
         tls_was_refused(connection->tls) &&
             ++endpoint->tls_refusals >= endpoint->name.addresses.count);
}

// ---- Certificates ----

static bool is_time_to_check_files(const Connections *connections) {
    return connections->now_us - connections->tls_checked_us >=
           CERTIFICATE_CHECK_INTERVAL_MS * US_PER_MS;
}

static void refresh_certificates(Connections *connections) {
    connections->tls_checked_us = connections->now_us;
    if (tls_context_refresh(connections->tls, connections->tls_problem))
        connections->tls_problem[0] = '\0';
}

// The session moves to a connection with the new certificate, so the server sees the renewal.
static void review_connections(Connections *connections) {
    refresh_certificates(connections);
    for (unsigned i = 0; i < connections->count; i++) {
        Connection *connection = &connections->all[i];
        TlsStanding standing =
            connection->phase == CONNECTION_OPEN ? tls_review(connection->tls) : TLS_STANDS;
        if (standing == TLS_RENEWED)
            fail(connections, connection, "our certificate was renewed", false);
        else if (standing == TLS_DISTRUSTED)
            fail_with_tls(connections, connection);
    }
}

// ---- Connecting ----

static bool start_connecting(Connections *connections, Connection *connection) {
    const Endpoint *endpoint = endpoint_of(connections, connection);
    const struct sockaddr *address = (const struct sockaddr *)&endpoint->local;
    socklen_t len = sizeof endpoint->local;
    if (!endpoint->local.sun_family) {
        const Addresses *addresses = &endpoint->name.addresses;
        connection->address = addresses->items[connection->address_index++ % addresses->count];
        address = &connection->address.any;
        len = address_len(&connection->address);
    }
    connection->dialled_us = connections->now_us;
    connection->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection->socket < 0)
        return false;
    if (address->sa_family != AF_UNIX)
        setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(connection->socket, address, len) == 0 || errno == EINPROGRESS;
}

static void fail_at_flush(Connections *connections, Connection *connection) {
    close_socket(connections, connection);
    connection->phase = CONNECTION_STILLBORN;
    connections->unflushed |= 1U << number_of(connections, connection);
}

static void try_next_address(Connections *connections, Connection *connection) {
    while (connection->addresses_left > 0) {
        connection->addresses_left--;
        close_socket(connections, connection);
        if (start_connecting(connections, connection)) {
            connection->phase = CONNECTION_CONNECTING;
            watch(connections, connection, ENQ_WRITABLE);
            return;
        }
        connection->error = errno;
    }
    fail_at_flush(connections, connection);
}

// Each dial begins with another address, since they may lead to different servers.
static void try_each_address(Connections *connections, Connection *connection) {
    Endpoint *endpoint = endpoint_of(connections, connection);
    connection->error = 0;
    connection->address_index = endpoint->next_address++;
    connection->addresses_left = endpoint->local.sun_family ? 1 : endpoint->name.addresses.count;
    try_next_address(connections, connection);
}

static void await_lookup(Connections *connections, Connection *connection, const Lookup *lookup) {
    connection->socket = fcntl(lookup_descriptor(lookup), F_DUPFD_CLOEXEC, 0);
    connection->phase = CONNECTION_RESOLVING;
    if (connection->socket >= 0) {
        watch(connections, connection, ENQ_READABLE);
    } else {
        connection->error = errno;
        fail_at_flush(connections, connection);
    }
}

static void finish_resolving(Connections *connections, Connection *connection) {
    Name *name = &endpoint_of(connections, connection)->name;
    name_refresh(name);
    if (name->addresses.count > 0 || name->problem)
        try_each_address(connections, connection);
}

static void open_connection(Connections *connections, Connection *connection) {
    connection->phase = CONNECTION_OPEN;
    watch(connections, connection, ENQ_READABLE);
    connections->unflushed |= 1U << number_of(connections, connection);
}

static void shake_hands(Connections *connections, Connection *connection) {
    TlsProgress progress = tls_handshake(connection->tls);
    if (progress == TLS_DONE) {
        client_core_secured(connections->core, number_of(connections, connection));
        open_connection(connections, connection);
    } else if (progress == TLS_FAILED) {
        fail_with_tls(connections, connection);
    } else {
        watch(connections, connection, progress == TLS_WANTS_READ ? ENQ_READABLE : ENQ_WRITABLE);
    }
}

static void finish_connecting(Connections *connections, Connection *connection) {
    getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &connection->error,
               &(socklen_t){sizeof(int)});
    if (connection->error) {
        try_next_address(connections, connection);
        return;
    }
    Endpoint *endpoint = endpoint_of(connections, connection);
    endpoint->next_address = connection->address_index;
    if (!connections->tls) {
        open_connection(connections, connection);
        return;
    }
    if (!*connections->tls_problem || is_time_to_check_files(connections))
        refresh_certificates(connections);
    connection->phase = CONNECTION_SHAKING_HANDS;
    connection->tls = tls_stream_dial(connections->tls, connection->socket, endpoint->name.host);
    if (connection->tls)
        shake_hands(connections, connection);
    else
        fail_with_error(connections, connection, ENOMEM);
}

// ---- Reading and writing ----

static void read_connection(Connections *connections, Connection *connection) {
    do {
        uint8_t *space = buffer_reserve(&connection->in, READ_BYTES);
        size_t capacity = connection->in.capacity - connection->in.len;
        ssize_t got = connection->tls ? tls_read(connection->tls, space, capacity)
                                      : recv(connection->socket, space, capacity, 0);
        if (got > 0) {
            endpoint_of(connections, connection)->tls_refusals = 0;
            connection->in.len += (size_t)got;
            size_t used =
                client_core_received(connections->core, number_of(connections, connection),
                                     buffer_bytes(&connection->in));
            if (connection->phase == CONNECTION_OPEN)
                buffer_consume(&connection->in, used);
        } else if (got == 0) {
            fail(connections, connection, "it closed the connection", false);
        } else if (errno == EAGAIN || errno == EINTR) {
            return;
        } else if (connection->tls && errno == EPROTO) {
            fail_with_tls(connections, connection);
        } else {
            fail_with_error(connections, connection, errno);
        }
    } while (connection->tls && tls_has_pending(connection->tls));
}

static void write_connection(Connections *connections, Connection *connection) {
    const uint8_t *unsent = connection->out.data + connection->out_sent;
    size_t len = connection->out.len - connection->out_sent;
    ssize_t put = connection->tls ? tls_write(connection->tls, unsent, len)
                                  : send(connection->socket, unsent, len, MSG_NOSIGNAL);
    if (put < 0 && errno != EAGAIN && errno != EINTR) {
        // Reading finds the break, after whatever the server said last.
        shutdown(connection->socket, SHUT_RDWR);
        put = (ssize_t)len;
    }
    connection->out_sent += (size_t)MAX_OF(put, 0);
    if (connection->out_sent * 2 >= connection->out.len) {
        buffer_consume(&connection->out, connection->out_sent);
        connection->out_sent = 0;
    }
    watch(connections, connection,
          connection->out.len > 0 ? ENQ_READABLE | ENQ_WRITABLE : ENQ_READABLE);
}

void server_connections_flush(Connections *connections) {
    while (connections->unflushed) {
        Connection *connection = &connections->all[__builtin_ctz(connections->unflushed)];
        connections->unflushed &= connections->unflushed - 1;
        if (connection->phase == CONNECTION_OPEN && connection->out.len > 0)
            write_connection(connections, connection);
        else if (connection->phase == CONNECTION_STILLBORN && connection->error)
            fail_with_error(connections, connection, connection->error);
        else if (connection->phase == CONNECTION_STILLBORN)
            fail(connections, connection,
                 name_why_unknown(&endpoint_of(connections, connection)->name), false);
    }
}

void server_connections_ready(Connections *connections, int socket, int events) {
    Connection *connection = connections->all, *end = connection + connections->count;
    while (connection < end && connection->socket != socket)
        connection++;
    if (connection == end)
        return;
    if (connection->phase == CONNECTION_RESOLVING) {
        finish_resolving(connections, connection);
    } else if (connection->phase == CONNECTION_CONNECTING) {
        if (events & ENQ_WRITABLE)
            finish_connecting(connections, connection);
    } else if (connection->phase == CONNECTION_SHAKING_HANDS) {
        shake_hands(connections, connection);
    } else {
        if (events & ENQ_WRITABLE)
            connections->unflushed |= 1U << number_of(connections, connection);
        if (events & ENQ_READABLE)
            read_connection(connections, connection);
        if (connections->tls && is_time_to_check_files(connections))
            review_connections(connections);
    }
}

// ---- The core's effects ----

static void dial_effect(ClientDriver *driver, unsigned number) {
    Connections *connections = (Connections *)driver;
    Connection *connection = &connections->all[number];
    Endpoint *endpoint = endpoint_of(connections, connection);
    if (!endpoint->local.sun_family)
        name_refresh(&endpoint->name);
    if (endpoint->name.addresses.count == 0 && endpoint->name.lookup)
        await_lookup(connections, connection, endpoint->name.lookup);
    else
        try_each_address(connections, connection);
}

static const char *hurry_effect(ClientDriver *driver, unsigned number) {
    Connections *connections = (Connections *)driver;
    Connection *connection = &connections->all[number];
    Endpoint *endpoint = endpoint_of(connections, connection);
    Name *name = &endpoint->name;
    if (connection->phase == CONNECTION_RESOLVING)
        return name_why_unknown(name);
    if (connection->phase == CONNECTION_STILLBORN || endpoint->local.sun_family)
        return NULL;
    name_refresh(name);
    bool has_moved =
        addresses_find(&name->addresses, &connection->address) == name->addresses.count;
    if (has_moved && connection->phase == CONNECTION_OPEN) {
        connection->error = EREMCHG; // Its Hello has left, so the core must start over.
        fail_at_flush(connections, connection);
    } else if (has_moved) {
        try_each_address(connections, connection);
    } else if (connection->phase == CONNECTION_CONNECTING && connection->addresses_left > 0 &&
               connections->now_us - connection->dialled_us >= NEXT_ADDRESS_US) {
        try_next_address(connections, connection);
    }
    return NULL;
}

static void send_effect(ClientDriver *driver, unsigned number, Bytes frame) {
    Connections *connections = (Connections *)driver;
    buffer_append(&connections->all[number].out, frame.data, frame.len);
    connections->unflushed |= 1U << number;
}

static void close_effect(ClientDriver *driver, unsigned number) {
    Connections *connections = (Connections *)driver;
    close_connection(connections, &connections->all[number]);
}

static bool name_host_effect(ClientDriver *driver, unsigned host, const char *address) {
    Connections *connections = (Connections *)driver;
    connections->endpoint_count = MAX_OF(connections->endpoint_count, host + 1);
    connections->count = connections->endpoint_count * CONNECTIONS_PER_HOST;
    return endpoint_learn(&connections->endpoints[host], address);
}

void server_connections_init(Connections *connections) {
    connections->driver =
        (ClientDriver){dial_effect, send_effect, close_effect, name_host_effect, hurry_effect};
    connections->endpoints = grow_zeroed(connections->endpoints, connections->endpoint_count,
                                         SERVER_HOSTS_MAX, sizeof(Endpoint));
    connections->count = connections->endpoint_count * CONNECTIONS_PER_HOST;
    connections->all = allocate_zeroed(DIALLED_MAX * sizeof(Connection));
    for (unsigned i = 0; i < DIALLED_MAX; i++)
        connections->all[i].socket = -1;
}

void server_connections_free(Connections *connections) {
    for (unsigned i = 0; i < connections->count; i++) {
        close_socket(connections, &connections->all[i]);
        buffer_free(&connections->all[i].in);
        buffer_free(&connections->all[i].out);
    }
    free(connections->all);
    tls_context_free(connections->tls);
    hosts_free(connections->endpoints, connections->endpoint_count);
}
