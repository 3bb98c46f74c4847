// Valid messages, from which the seeds of several targets are made.
#pragma once

#include "common/state/channel.h"
#include "common/state/state.h"
#include "proto/client.pb-c.h"

// A message of the generated type Enq__Type, with the fields given. Set each string that it has.
#define MESSAGE(Type, name, ...)                                                                   \
    (&(Enq__##Type){.base = PROTOBUF_C_MESSAGE_INIT(&enq__##name##__descriptor), __VA_ARGS__})
#define RECORD(table, number, who)                                                                 \
    MESSAGE(Record, record, .table_id = (table), .epoch = (number), .replica = (who))
#define REQUEST(number, CASE, field, value)                                                        \
    MESSAGE(Request, request, .id = (number), .slot = (number) % 3,                                \
            .body_case = ENQ__REQUEST__BODY_##CASE, .field = (value))
#define TEXT(text) bytes_of_string(text)

// One lock for `owner`. Valid until the next call.
Enq__LockRequest *sample_lock(const char *owner, const char *argument, Enq__Mode mode);

// Appends a snapshot of a state with a session and a few locks, and returns its checksum.
uint64_t sample_snapshot(Buffer *deltas);
