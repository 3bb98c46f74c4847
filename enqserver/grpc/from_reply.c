#include "enqserver/grpc/translation.h"

#include "common/base/text.h"
#include "common/listing/answer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

enum {
    DIGITS_BYTES = 24,
    FIRST_SPARE_WILDCARD = 0x2500, // Box drawing and shapes: more than an argument has characters.
};

static Standard__Time *time_of(uint64_t ms, Arena *arena) {
    Standard__Time *time = message_new(&standard__time__descriptor, arena);
    time->seconds = (int64_t)(ms / 1000);
    time->nanos = (int32_t)(ms % 1000 * 1000000);
    return time;
}

// A caller's library rejects the whole message if one `string` in it is not UTF-8.
static Bytes owner_as_text(Bytes owner, Arena *arena) {
    if (text_is_valid(owner))
        return owner;
    Buffer escaped = {0};
    text_append_printable(&escaped, owner);
    Bytes text = arena_copy(arena, buffer_bytes(&escaped));
    buffer_free(&escaped);
    return text;
}

static Bytes wildcard_for(Bytes argument, Arena *arena) {
    Bytes wildcard = bytes_of_string("?");
    uint8_t *spare = arena_allocate(arena, 4);
    for (ucs4_t character = FIRST_SPARE_WILDCARD; text_contains(argument, wildcard); character++)
        wildcard = bytes_of(spare, u8_uctomb(spare, character, 4));
    return wildcard;
}

static Enq__V1__Lock *lock_of(const Enq__Row *row, Arena *arena) {
    Enq__V1__Lock *lock = message_new(&enq__v1__lock__descriptor, arena);
    lock->name = row->name;
    lock->argument = row->argument;
    if (text_contains(row->argument, native_wildcard())) {
        lock->wildcard = wildcard_for(row->argument, arena);
        lock->argument = text_replaced(row->argument, native_wildcard(), lock->wildcard, arena);
    }
    lock->mode = row->mode == ENQ__MODE__S   ? ENQ__V1__MODE__SHARED
                 : row->mode == ENQ__MODE__X ? ENQ__V1__MODE__STRICTLY_EXCLUSIVE
                 : row->mode == ENQ__MODE__O ? ENQ__V1__MODE__OPTIMISTIC
                                             : ENQ__V1__MODE__EXCLUSIVE;
    return lock;
}

static Bytes owner_of(const Enq__Row *row) {
    return row->owner.len > 0 ? row->owner : row->update_owner;
}

static Enq__V1__HeldLock *held_lock_of(const Enq__Row *row, Arena *arena) {
    Enq__V1__HeldLock *held = message_new(&enq__v1__held_lock__descriptor, arena);
    held->lock = lock_of(row, arena);
    held->owner = owner_as_text(owner_of(row), arena);
    held->token = row->token;
    held->time_left = row->time_left_ms ? time_of(row->time_left_ms, arena) : NULL;
    held->granted_at = time_of(row->granted_at_s * 1000, arena);
    const Enq__Labels *given = row->labels;
    if (given) {
        held->labels = message_new(&enq__v1__labels__descriptor, arena);
        *held->labels =
            (Enq__V1__Labels){held->labels->base, given->user, given->client, given->transaction,
                              given->object,      given->host, given->process};
    }
    return held;
}

// ---- Refusals ----

typedef struct {
    GrpcCode code;
    const char *cause; // Unless the reply gives one.
} Meaning;

static Meaning meaning_of(Enq__Result result) {
    switch (result) {
    case ENQ__RESULT__FOREIGN_LOCK:
        return (Meaning){GRPC_ABORTED, "another owner is in the way"};
    case ENQ__RESULT__QUEUED_AHEAD:
        return (Meaning){GRPC_ABORTED, "another owner waits for the lock, and came first"};
    case ENQ__RESULT__DEADLOCK:
        return (Meaning){GRPC_ABORTED, "to wait would be a deadlock"};
    case ENQ__RESULT__CANCELLED:
        return (Meaning){GRPC_ABORTED, "the owner ended while the call waited"};
    case ENQ__RESULT__NO_OPTIMISTIC_LOCK:
        return (Meaning){GRPC_FAILED_PRECONDITION, "the owner has no optimistic lock to promote"};
    case ENQ__RESULT__OWNER_IN_USE:
        return (Meaning){GRPC_FAILED_PRECONDITION, "another kind of client uses this owner"};
    case ENQ__RESULT__REFUSED:
        return (Meaning){GRPC_FAILED_PRECONDITION, "the owner has acquired again since this grant"};
    case ENQ__RESULT__NOT_HELD:
        return (Meaning){GRPC_NOT_FOUND, "the owner has ended, or has lost a lock"};
    case ENQ__RESULT__NOT_PERMITTED:
        return (Meaning){GRPC_PERMISSION_DENIED, "the owner belongs to another certificate"};
    case ENQ__RESULT__TABLE_FULL:
    case ENQ__RESULT__QUOTA_EXCEEDED:
    case ENQ__RESULT__COUNT_OVERFLOW:
    case ENQ__RESULT__LIMIT_EXCEEDED:
        return (Meaning){GRPC_RESOURCE_EXHAUSTED, "a limit is reached"};
    case ENQ__RESULT__INVALID:
        return (Meaning){GRPC_INVALID_ARGUMENT, "the request is invalid"};
    case ENQ__RESULT__QUARANTINED:
    case ENQ__RESULT__NOT_SERVING:
        return (Meaning){GRPC_UNAVAILABLE, "this server does not serve"};
    default:
        return (Meaning){GRPC_INTERNAL, "the server gave an unexpected answer"};
    }
}

static Bytes reason_of(Enq__Result result, Arena *arena) {
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&enq__result__descriptor, result);
    Bytes reason = arena_copy(arena, bytes_of_string(value ? value->name : NULL));
    for (size_t at = 0; at < reason.len; at++)
        reason.data[at] = tolower(reason.data[at]);
    return reason;
}

static Enq__V1__Refusal *refusal_of(Enq__Result result, const Enq__Detail *detail, Arena *arena) {
    Enq__V1__Refusal *refusal = message_new(&enq__v1__refusal__descriptor, arena);
    refusal->reason = reason_of(result, arena);
    refusal->lock_index = detail->lock_index;
    refusal->holder = detail->holder ? held_lock_of(detail->holder, arena) : NULL;
    refusal->retry_after = detail->retry_after_ms ? time_of(detail->retry_after_ms, arena) : NULL;
    refusal->cycle = arena_allocate(arena, detail->n_cycle * sizeof(Bytes));
    while (refusal->n_cycle < detail->n_cycle) {
        refusal->cycle[refusal->n_cycle] = owner_as_text(detail->cycle[refusal->n_cycle], arena);
        refusal->n_cycle++;
    }
    while (refusal->n_cycle > 0 &&
           enq__v1__refusal__get_packed_size(refusal) > GRPC_REFUSAL_BYTES_MAX)
        refusal->n_cycle--;
    return refusal;
}

static void append_after(Buffer *out, const char *words, Bytes text) {
    if (text.len == 0)
        return;
    buffer_append(out, words, strlen(words));
    text_append_printable(out, text);
}

// A long message is cut, so the owner comes before the lock.
static const char *message_of(const char *cause, const Enq__V1__Refusal *refusal, Arena *arena) {
    Buffer out = {0};
    append_after(&out, "", bytes_of_string(cause));
    for (size_t index = 0; index < refusal->n_cycle; index++)
        append_after(&out, index == 0 ? ": " : " waits for ", refusal->cycle[index]);
    const Enq__V1__HeldLock *holder = refusal->holder;
    if (holder) {
        append_after(&out, refusal->n_cycle > 0 ? "; " : ": ", holder->owner);
        if (holder->labels) {
            append_after(&out, " of user ", holder->labels->user);
            append_after(&out, " on ", holder->labels->host);
        }
        append_after(&out, " holds ", holder->lock->name);
        append_after(&out, " ", holder->lock->argument);
    }
    buffer_append(&out, "", 1);
    Bytes message = arena_copy(arena, buffer_bytes(&out));
    buffer_free(&out);
    return (const char *)message.data;
}

static GrpcStatus status_of(const LockCall *call, const Enq__Reply *reply, Arena *arena) {
    static const Enq__Detail no_detail = ENQ__DETAIL__INIT;
    const Enq__Detail *detail = reply->detail ? reply->detail : &no_detail;
    Meaning meaning = meaning_of(reply->result);
    if (call->waits_until_deadline &&
        (reply->result == ENQ__RESULT__FOREIGN_LOCK || reply->result == ENQ__RESULT__QUEUED_AHEAD))
        meaning.code = GRPC_DEADLINE_EXCEEDED;
    const Enq__V1__Refusal *refusal = refusal_of(reply->result, detail, arena);
    const char *cause = *detail->message ? detail->message : meaning.cause;
    return (GrpcStatus){meaning.code, message_of(cause, refusal, arena), refusal,
                        .retry_after_ms = detail->retry_after_ms};
}

// ---- Responses ----

static Enq__V1__Grant *grant_of(const LockCall *call, uint64_t token, uint64_t serial,
                                Arena *arena) {
    Enq__V1__Grant *grant = message_new(&enq__v1__grant__descriptor, arena);
    grant->owner = bytes_of(call->owner, call->owner_len);
    grant->token = token;
    grant->serial = serial;
    return grant;
}

static void *acquired(const LockCall *call, const Enq__Reply *reply, Arena *arena) {
    Enq__V1__AcquireResponse *response = message_new(&enq__v1__acquire_response__descriptor, arena);
    if (reply->token > 0) {
        response->grant = grant_of(call, reply->token, reply->serial, arena);
        response->time_left = time_of(reply->time_left_ms, arena);
    }
    return response;
}

static void *renewed(const LockCall *call, const Enq__Reply *reply, Arena *arena) {
    Enq__V1__RenewResponse *response = message_new(&enq__v1__renew_response__descriptor, arena);
    response->grant = grant_of(call, call->token, reply->serial, arena);
    response->time_left = time_of(reply->time_left_ms, arena);
    return response;
}

static void *released(const Enq__Reply *reply, Arena *arena) {
    Enq__V1__ReleaseResponse *response = message_new(&enq__v1__release_response__descriptor, arena);
    response->count = reply->count;
    return response;
}

static void *checked(const Enq__Reply *reply, Arena *arena) {
    Enq__V1__CheckResponse *response = message_new(&enq__v1__check_response__descriptor, arena);
    response->held = reply->result == ENQ__RESULT__OK;
    return response;
}

static void *listed(const Enq__ListPage *page, Arena *arena) {
    Enq__V1__ListResponse *response = message_new(&enq__v1__list_response__descriptor, arena);
    response->n_locks = page->n_rows;
    response->locks = messages_new(page->n_rows, arena);
    for (size_t index = 0; index < page->n_rows; index++)
        response->locks[index] = held_lock_of(page->rows[index], arena);
    if (page->cursor > 0) {
        char *digits = arena_allocate(arena, DIGITS_BYTES);
        snprintf(digits, DIGITS_BYTES, "%" PRIu64, page->cursor);
        response->next_page_token = bytes_of_string(digits);
    }
    return response;
}

const ProtobufCMessage *call_answer(const LockCall *call, const Enq__Reply *reply, Arena *arena,
                                    GrpcStatus *status) {
    if (call->method == METHOD_CHECK &&
        (reply->result == ENQ__RESULT__OK || reply->result == ENQ__RESULT__NOT_HELD))
        return checked(reply, arena);
    if (reply->result != ENQ__RESULT__OK) {
        *status = status_of(call, reply, arena);
        return NULL;
    }
    switch (call->method) {
    case METHOD_ACQUIRE:
        return acquired(call, reply, arena);
    case METHOD_RENEW:
        return renewed(call, reply, arena);
    case METHOD_RELEASE:
        return released(reply, arena);
    default:
        return listed(reply->detail->inspect->list, arena);
    }
}
