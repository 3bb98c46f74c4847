// Building the reply to an inspection.
#pragma once

#include "common/base/arena.h"
#include "common/base/instant.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "proto/client.pb-c.h"

#define US_PER_SECOND (1000 * US_PER_MS)

static inline uint64_t instant_wall_s(Instant now) {
    return now.wall_us / US_PER_SECOND;
}

typedef struct {
    Enq__Reply *reply;
    Enq__InspectReply *body;
    Arena *arena;
} Answer;

static inline void *message_new(const ProtobufCMessageDescriptor *type, Arena *arena) {
    void *message = arena_allocate(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

// Room for a repeated field of `count` messages.
static inline void *messages_new(size_t count, Arena *arena) {
    return arena_allocate(arena, count * sizeof(void *));
}

// Cuts off what no valid lock has, since a trace also shows invalid requests.
static inline Bytes bounded_copy(Bytes text, Arena *arena) {
    return arena_copy(arena, bytes_of(text.data, MIN_OF(text.len, PATTERN_BYTES_MAX)));
}

static inline Enq__Lock *lock_copy(const Enq__Lock *lock, Arena *arena) {
    Enq__Lock *copy = message_new(&enq__lock__descriptor, arena);
    copy->name = bounded_copy(lock->name, arena);
    copy->argument = bounded_copy(lock->argument, arena);
    copy->mode = lock->mode;
    copy->scope = lock->scope;
    return copy;
}

// The reply's detail must exist.
static inline Answer answer_begin(Enq__Reply *reply, Arena *arena) {
    reply->result = ENQ__RESULT__OK;
    reply->detail->inspect = message_new(&enq__inspect_reply__descriptor, arena);
    return (Answer){reply, reply->detail->inspect, arena};
}

static inline void answer_refuse(const Answer *answer, Enq__Result result, const char *message) {
    answer->reply->result = result;
    answer->reply->detail->message = (char *)message;
    answer->reply->detail->inspect = NULL;
}
