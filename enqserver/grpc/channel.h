// One gRPC connection, which the core takes for a client without a session. HTTP/2 frames go in and
// native requests come out; native replies go in and HTTP/2 comes out. It does no I/O.
//
// A call's request has the id of its stream. Health is a heartbeat, and a cancelled wait is a
// give-up. Only reflection is answered here.
#pragma once

#include "enqserver/grpc/transport.h"
#include "proto/client.pb-c.h"

typedef struct GrpcChannel GrpcChannel;

GrpcChannel *grpc_channel_new(uint64_t now_us);
void grpc_channel_free(GrpcChannel *channel);
// For its input, its output and its end.
Transport *grpc_channel_transport(const GrpcChannel *channel);

// Before any input. Holds the transport until the server serves.
void grpc_channel_await_service(GrpcChannel *channel);

// Call it until it returns NULL, after each transport_receive and the transport_write that follows.
// The request lies in `arena`. *message_bytes is the size of what it was made from.
const Enq__Request *grpc_channel_next_request(GrpcChannel *channel, Arena *arena,
                                              size_t *message_bytes);
// Takes whole frames from the core.
void grpc_channel_take_replies(GrpcChannel *channel, Bytes frames);
