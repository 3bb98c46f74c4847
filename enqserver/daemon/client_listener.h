// Clients' connections on one thread: the handshake, admission, and decoding, of the native
// protocol or of gRPC. It hands requests to a sink, which is the core itself or a batch for the
// core's thread.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/connection_group.h"
#include "enqserver/core/server.h"
#include "enqserver/daemon/grpc_link.h"
#include "enqserver/daemon/ports.h"

#include <stdatomic.h>

enum {
    PIPELINE_REQUESTS_MAX = 16
};

// Short requests that have arrived together.
typedef struct {
    const Connection *connection;
    uint64_t until_us;
    size_t count;
    const Enq__Request *requests[PIPELINE_REQUESTS_MAX];
} Pipeline;

typedef struct ClientSink ClientSink;
struct ClientSink {
    // Returns the `client` of the other calls.
    void *(*opened)(ClientSink *sink, Link *link, const Credentials *credentials);
    // The request lies in `arena`, which the sink resets when it sees fit.
    void (*request)(ClientSink *sink, void *client, const Enq__Request *request,
                    size_t frame_bytes);
    // May be NULL. Runs the first of a pipeline's requests, and more while ConnectionEvents.frames
    // allows. Returns how many.
    size_t (*requests)(ClientSink *sink, void *client, const Pipeline *pipeline);
    // Its input waits for a turn.
    void (*waits)(ClientSink *sink, void *client);
    void (*wrote)(ClientSink *sink, void *client); // May be NULL.
    void (*closed)(ClientSink *sink, void *client);
    Arena *arena;
};

// What the listeners of all threads share.
typedef struct {
    Daemon *daemon;
    Capacity capacity;
    size_t listener_count;
    atomic_size_t admitted;
} Admission;

// One thread's share of the memory for requests that cannot run yet.
size_t admission_input_share_bytes(const Admission *admission);

typedef struct {
    Admission *admission;
    ClientSink *sink;
    Loop *loop;
    ConnectionGroup newcomers; // Have not sent their first frame.
    ConnectionGroup admitted;
    ConnectionGroup reserve; // Operators who came when the server was full.
    GrpcGreetings greetings;
} ClientListener;

void client_listener_open(ClientListener *listener, Loop *loop, Admission *admission,
                          ClientSink *sink);
// Within a pass. Takes the socket over.
void client_listener_accept(ClientListener *listener, int socket);
// Closes every connection, and does not tell the sink.
void client_listener_close(ClientListener *listener);
