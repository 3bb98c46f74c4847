// The client core's connections, on non-blocking sockets with or without TLS.
#pragma once

#include "common/net/tls.h"
#include "proto/libenq/core/client_core.h"
#include "proto/libenq/hosts.h"

enum {
    LINES_MAX = SERVER_HOSTS_MAX * LINES_PER_HOST
};

typedef enum {
    LINE_CLOSED,
    LINE_STILLBORN, // The dial failed at once, and the core has yet to hear of it.
    LINE_CONNECTING,
    LINE_SHAKING_HANDS,
    LINE_OPEN,
} LinePhase;

typedef struct {
    LinePhase phase;
    int socket;  // -1 without one.
    int watched; // ENQ_READABLE and ENQ_WRITABLE.
    int error;   // Of the last dial; 0 if the host had no address.
    unsigned address, addresses_left;
    TlsStream *tls;
    Buffer in, out;
    size_t out_sent;
} Line;

typedef struct {
    ClientDriver driver;
    ClientCore *core;
    uint64_t now_us;
    Endpoint *endpoints;
    unsigned endpoint_count;
    TlsContext *tls; // Or NULL.
    Line *lines;
    unsigned count;
    uint32_t unflushed; // A bit for each line.
    void (*watch)(void *context, int fd, int events);
    void *watch_context;
} Lines;

// Set the endpoints first.
void lines_init(Lines *lines);
void lines_free(Lines *lines);
// Does nothing if no line has this socket.
void lines_ready(Lines *lines, int socket, int events);
// One write for each line that has output.
void lines_flush(Lines *lines);
