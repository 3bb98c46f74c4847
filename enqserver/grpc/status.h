// How a gRPC call ends.
#pragma once

#include "enqserver/grpc/lock_service.pb-c.h"

typedef enum {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
} GrpcCode;

typedef struct {
    GrpcCode code;
    const char *message;             // The cause, in UTF-8. NULL if the code is GRPC_OK.
    const Enq__V1__Refusal *refusal; // Or NULL.
    uint32_t retry_after_ms;         // 0 leaves that to the caller.
    const char *http_status;         // NULL for 200, which every caller that speaks gRPC gets.
} GrpcStatus;

static inline GrpcStatus grpc_status(GrpcCode code, const char *message) {
    return (GrpcStatus){.code = code, .message = message};
}
