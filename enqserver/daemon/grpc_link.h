// A connection that speaks gRPC, as the Link of a native client: what the core sends on it becomes
// the answers to calls.
#pragma once

#include "common/net/connection.h"
#include "enqserver/grpc/channel.h"

typedef struct {
    Link link;
    Connection *connection;
    GrpcChannel *channel;
} GrpcLink;

// Once the connection has delivered HTTP/2's preface. From then on it delivers HTTP/2's frames.
GrpcLink *grpc_link_new(Connection *connection);
void grpc_link_free(GrpcLink *link); // NULL is fine.

// Sends what the channel has to send. Returns why the connection must be closed, or NULL.
const char *grpc_link_flush(GrpcLink *link);
// Tells the caller why the connection is about to be closed. `why` is a constant.
void grpc_link_shut_down(GrpcLink *link, const char *why);
