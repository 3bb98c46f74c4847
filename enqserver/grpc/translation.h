// Turns a call of enq.v1.Locks into a native request, and the native reply into the call's answer.
// It checks only what the native request could not express. Every rule about locks is the core's.
#pragma once

#include "common/base/arena.h"
#include "common/base/limits.h"
#include "enqserver/grpc/methods.h"
#include "enqserver/grpc/status.h"
#include "proto/client.pb-c.h"

// What the answer needs to know of its call.
typedef struct {
    Method method;
    bool waits_until_deadline; // Its deadline has cut its wait short.
    uint8_t owner_len;
    uint8_t owner[OWNER_BYTES_MAX];
    uint64_t token;
} LockCall;

// Returns a request in `arena` that lacks only its id and slot, or sets *status and returns NULL.
// `timeout_us` is the time until the call's deadline, or NEVER.
Enq__Request *call_to_request(LockCall *call, Method method, Bytes message, uint64_t timeout_us,
                              Arena *arena, GrpcStatus *status);

// Returns the response, or sets *status and returns NULL. Both borrow from the other arguments.
const ProtobufCMessage *call_answer(const LockCall *call, const Enq__Reply *reply, Arena *arena,
                                    GrpcStatus *status);

// U+FFFF, as the table has it.
static inline Bytes native_wildcard(void) {
    return bytes_of("\xEF\xBF\xBF", 3);
}

static inline bool text_contains(Bytes text, Bytes part) {
    return text.len > 0 && memmem(text.data, text.len, part.data, part.len);
}

// Returns `text` itself if it has no `from`.
Bytes text_replaced(Bytes text, Bytes from, Bytes to, Arena *arena);
