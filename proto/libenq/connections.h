// The client core's connections, on non-blocking sockets with or without TLS.
#pragma once

#include "common/net/tls.h"
#include "proto/libenq/core/client_core.h"
#include "proto/libenq/hosts.h"

enum {
    DIALLED_MAX = SERVER_HOSTS_MAX * CONNECTIONS_PER_HOST
};

typedef enum {
    CONNECTION_CLOSED,
    CONNECTION_STILLBORN, // The dial failed at once, and the core has yet to hear of it.
    CONNECTION_RESOLVING, // Its `socket` is a copy of the look-up's descriptor.
    CONNECTION_CONNECTING,
    CONNECTION_SHAKING_HANDS,
    CONNECTION_OPEN,
} ConnectionPhase;

typedef struct {
    ConnectionPhase phase;
    int socket;  // -1 without one.
    int watched; // ENQ_READABLE and ENQ_WRITABLE.
    int error;   // Of the last dial; 0 if the host had no address.
    Address address;
    unsigned address_index, addresses_left;
    uint64_t dialled_us; // That address.
    TlsStream *tls;
    Buffer in, out;
    size_t out_sent;
} Connection;

typedef struct {
    ClientDriver driver;
    ClientCore *core;
    uint64_t now_us;
    Endpoint *endpoints;
    unsigned endpoint_count;
    TlsContext *tls; // Or NULL.
    uint64_t tls_checked_us;
    char tls_problem[TLS_PROBLEM_BYTES]; // Why the files on disk are not in use, or empty.
    Connection *all;
    unsigned count;
    uint32_t unflushed; // A bit for each connection.
    void (*watch)(void *context, int fd, int events);
    void *watch_context;
} Connections;

// Set the endpoints first. They move, to make room for the hosts that the cluster will name.
void server_connections_init(Connections *connections);
void server_connections_free(Connections *connections);
// Does nothing if no connection has this socket.
void server_connections_ready(Connections *connections, int socket, int events);
// One write for each connection that has output.
void server_connections_flush(Connections *connections);
