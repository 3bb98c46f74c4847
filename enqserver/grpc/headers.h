// gRPC's HTTP/2 headers: what a call's headers say, and the trailers that carry a status.
#pragma once

#include "common/base/arena.h"
#include "enqserver/grpc/methods.h"
#include "enqserver/grpc/status.h"

#include <nghttp2/nghttp2.h>

typedef struct {
    Method method;
    uint64_t timeout_us; // NEVER without a deadline.
    size_t bytes;        // As HTTP/2 counts them.
    bool is_post, is_grpc, has_bad_timeout;
} CallHeaders;

CallHeaders call_headers_none(void);
void call_headers_add(CallHeaders *headers, Bytes name, Bytes value);
// GRPC_OK if the call may go on.
GrpcStatus call_headers_judge(const CallHeaders *headers);

enum {
    HEADER_FIELDS_MAX = 8
};

typedef struct {
    nghttp2_nv fields[HEADER_FIELDS_MAX];
    size_t count;
} HeaderList;

// Those that begin a response. `http_status` is NULL for 200.
void headers_add_opening(HeaderList *list, const char *http_status);
void headers_add_status(HeaderList *list, const GrpcStatus *status, Arena *arena);
