// A connection that speaks gRPC, as the Link of a native client: what the core sends on it becomes
// the answers to calls.
#pragma once

#include "common/net/connection.h"
#include "enqserver/grpc/channel.h"

typedef struct GrpcLink {
    Link link;
    Connection *connection;
    GrpcChannel *channel;
    uint64_t greeting_due_ms; // 0 once that time has come.
    TAILQ_ENTRY(GrpcLink) place;
} GrpcLink;

// A library without health checks sends calls to every host that has greeted it. So a server that
// does not serve greets late, or as it takes over. These are one thread's links, oldest first.
typedef struct {
    Loop *loop;
    uv_timer_t timer;
    TAILQ_HEAD(, GrpcLink) links;
} GrpcGreetings;

void grpc_greetings_init(GrpcGreetings *greetings, Loop *loop);
void grpc_greetings_close(GrpcGreetings *greetings);

// Once the connection has delivered HTTP/2's preface. From then on it delivers HTTP/2's frames.
GrpcLink *grpc_link_new(Connection *connection, GrpcGreetings *greetings);
void grpc_link_free(GrpcLink *link, GrpcGreetings *greetings); // NULL is fine.

// Sends what the channel has to send. Returns why the connection must be closed, or NULL.
const char *grpc_link_flush(GrpcLink *link);
// Tells the caller why the connection is about to be closed. `why` is a constant.
void grpc_link_shut_down(GrpcLink *link, const char *why);
