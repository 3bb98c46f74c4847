#include "enqserver/grpc/channel.h"

#include "common/listing/answer.h"
#include "common/wire/codec.h"
#include "enqserver/grpc/health.pb-c.h"
#include "enqserver/grpc/reflection.h"
#include "enqserver/grpc/translation.h"

#include <stdlib.h>

#define HEALTH(status) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##status

typedef Grpc__Health__V1__HealthCheckResponse__ServingStatus Health;

enum {
    IDLE_ARENA_BYTES_MAX = 4 * KIB,
    OWN_HEARTBEAT_ID = 2, // The ids of calls are odd.
};

typedef struct Call {
    Stream stream;
    LockCall lock_call;
    uint32_t reply_slot; // Above 0 while it may be waiting in the core's queue.
    Health health;       // What a watcher was told last.
    LIST_ENTRY(Call) watching;
} Call;

typedef struct {
    int32_t id;
    uint32_t reply_slot;
} Cancellation;

struct GrpcChannel {
    Transport *transport;
    Arena arena;
    Buffer cancellations; // That the core has yet to hear of. They go before any new call.
    Buffer free_slots;
    uint32_t slots_used;
    bool owes_heartbeat;
    LIST_HEAD(, Call) watchers;
};

static void reset_arena(GrpcChannel *channel) {
    if (channel->arena.total > IDLE_ARENA_BYTES_MAX)
        arena_free(&channel->arena);
    else
        arena_reset(&channel->arena);
}

// ---- Reply slots, by which the core knows a connection's waiters ----

static bool pop(Buffer *stack, void *item, size_t size) {
    if (stack->len == 0)
        return false;
    stack->len -= size;
    memcpy(item, stack->data + stack->len, size);
    return true;
}

// Some streams stay free for the calls that renew and release, or else the waits might never end.
static bool take_slot(GrpcChannel *channel, Call *call) {
    if (!pop(&channel->free_slots, &call->reply_slot, sizeof call->reply_slot) &&
        channel->slots_used < GRPC_WAITING_CALLS_MAX)
        call->reply_slot = ++channel->slots_used;
    return call->reply_slot > 0;
}

static void give_slot_back(GrpcChannel *channel, Call *call) {
    if (call->reply_slot > 0)
        buffer_append(&channel->free_slots, &call->reply_slot, sizeof call->reply_slot);
    call->reply_slot = 0;
}

static void on_closed(void *context, Stream *stream) {
    GrpcChannel *channel = context;
    Call *call = (Call *)stream;
    if (call->health != HEALTH(UNKNOWN))
        LIST_REMOVE(call, watching);
    if (call->reply_slot > 0)
        buffer_append(&channel->cancellations, &(Cancellation){stream->id, call->reply_slot},
                      sizeof(Cancellation));
    give_slot_back(channel, call);
}

static Enq__Request *give_up_of(Cancellation cancellation, Arena *arena) {
    Enq__Request *request = message_new(&enq__request__descriptor, arena);
    request->id = cancellation.id;
    request->slot = cancellation.reply_slot;
    request->give_up = ENQ__GIVE_UP__CANCEL;
    request->body_case = ENQ__REQUEST__BODY_LOCK;
    request->lock = message_new(&enq__lock_request__descriptor, arena);
    return request;
}

// ---- Health ----

static void send_health(GrpcChannel *channel, Call *call, Health health) {
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = health;
    transport_send(channel->transport, &call->stream, &response.base);
}

static Health health_of(const Enq__Reply *reply) {
    return reply->result == ENQ__RESULT__OK ? HEALTH(SERVING) : HEALTH(NOT_SERVING);
}

static Enq__Request *heartbeat_of(int32_t id, Arena *arena) {
    Enq__Request *request = message_new(&enq__request__descriptor, arena);
    request->id = id;
    request->body_case = ENQ__REQUEST__BODY_HEARTBEAT;
    request->heartbeat = message_new(&enq__heartbeat__descriptor, arena);
    return request;
}

void grpc_channel_await_service(GrpcChannel *channel) {
    transport_set_held(channel->transport, true);
    channel->owes_heartbeat = true;
}

static Enq__Request *ask_for_health(GrpcChannel *channel, Call *call, Bytes message, Arena *arena,
                                    GrpcStatus *status) {
    const Grpc__Health__V1__HealthCheckRequest *asked =
        frame_decode(&grpc__health__v1__health_check_request__descriptor, message, arena);
    if (!asked) {
        *status = grpc_status(GRPC_INVALID_ARGUMENT, "the message is not a health check");
    } else if (asked->service.len == 0 ||
               bytes_equal(asked->service, bytes_of_string("enq.v1.Locks"))) {
        return heartbeat_of(call->stream.id, arena);
    } else if (call->stream.headers.method == METHOD_HEALTH_WATCH) {
        send_health(channel, call, HEALTH(SERVICE_UNKNOWN));
    } else {
        *status = grpc_status(GRPC_NOT_FOUND, "the only service with a health is enq.v1.Locks");
    }
    return NULL;
}

static void take_health(GrpcChannel *channel, Health health) {
    if (health == HEALTH(SERVING))
        transport_set_held(channel->transport, false);
    Call *call;
    LIST_FOREACH(call, &channel->watchers, watching) {
        if (call->health != health)
            send_health(channel, call, health);
        call->health = health;
    }
}

// ---- Calls ----

static void reflect(GrpcChannel *channel, Call *call, Bytes message, GrpcStatus *status) {
    const ProtobufCMessage *response = reflection_answer(message, &channel->arena);
    if (response)
        transport_send(channel->transport, &call->stream, response);
    else
        *status = grpc_status(GRPC_INVALID_ARGUMENT, "the message is not a reflection request");
    reset_arena(channel);
}

static Enq__Request *ask_about_locks(GrpcChannel *channel, Call *call, Bytes message, Arena *arena,
                                     GrpcStatus *status) {
    const CallHeaders *headers = &call->stream.headers;
    Enq__Request *request = call_to_request(&call->lock_call, headers->method, message,
                                            headers->timeout_us, arena, status);
    bool may_wait = request && headers->method == METHOD_ACQUIRE && request->lock->wait_ms > 0;
    if (!may_wait || take_slot(channel, call))
        return request;
    *status = grpc_status(GRPC_RESOURCE_EXHAUSTED, "a connection may have 3072 calls that wait");
    return NULL;
}

// NULL if the core has no part in the answer.
static Enq__Request *request_of(GrpcChannel *channel, Call *call, Bytes message, Arena *arena) {
    Method method = call->stream.headers.method;
    GrpcStatus status = grpc_status(GRPC_OK, NULL);
    Enq__Request *request = NULL;
    if (method == METHOD_REFLECTION)
        reflect(channel, call, message, &status);
    else if (method == METHOD_HEALTH_CHECK || method == METHOD_HEALTH_WATCH)
        request = ask_for_health(channel, call, message, arena, &status);
    else
        request = ask_about_locks(channel, call, message, arena, &status);
    if (status.code != GRPC_OK)
        transport_finish(channel->transport, &call->stream, status);
    if (request) {
        request->id = call->stream.id;
        request->slot = call->reply_slot;
    }
    return request;
}

const Enq__Request *grpc_channel_next_request(GrpcChannel *channel, Arena *arena,
                                              size_t *message_bytes) {
    Cancellation cancellation;
    *message_bytes = 0;
    if (channel->owes_heartbeat) {
        channel->owes_heartbeat = false;
        return heartbeat_of(OWN_HEARTBEAT_ID, arena);
    }
    if (pop(&channel->cancellations, &cancellation, sizeof cancellation))
        return give_up_of(cancellation, arena);
    Bytes message;
    for (Stream *stream; (stream = transport_next_message(channel->transport, &message));) {
        *message_bytes = message.len;
        const Enq__Request *request = request_of(channel, (Call *)stream, message, arena);
        if (request)
            return request;
    }
    return NULL;
}

static void answer(GrpcChannel *channel, Call *call, const Enq__Reply *reply) {
    GrpcStatus status = grpc_status(GRPC_OK, NULL);
    if (call->stream.headers.method == METHOD_HEALTH_WATCH) {
        call->health = health_of(reply);
        LIST_INSERT_HEAD(&channel->watchers, call, watching);
        send_health(channel, call, call->health);
        return;
    }
    if (call->stream.headers.method == METHOD_HEALTH_CHECK) {
        send_health(channel, call, health_of(reply));
    } else {
        give_slot_back(channel, call);
        const ProtobufCMessage *response =
            call_answer(&call->lock_call, reply, &channel->arena, &status);
        if (response)
            transport_send(channel->transport, &call->stream, response);
        // Behind a load balancer, only a new connection can lead to the primary.
        if (reply->result == ENQ__RESULT__NOT_SERVING)
            transport_retire(channel->transport, "this server does not serve");
    }
    transport_finish(channel->transport, &call->stream, status);
}

static void take_reply(GrpcChannel *channel, Bytes payload) {
    Enq__Reply plain = ENQ__REPLY__INIT;
    const Enq__Reply *reply = codec_unpack_plain_reply(payload, &plain)
                                  ? &plain
                                  : frame_decode(&enq__reply__descriptor, payload, &channel->arena);
    REQUIRE(reply != NULL);
    if (reply->id == 0 || reply->id == OWN_HEARTBEAT_ID) {
        take_health(channel, health_of(reply));
        return;
    }
    Stream *stream = transport_stream(channel->transport, (int32_t)reply->id);
    if (stream)
        answer(channel, (Call *)stream, reply);
}

void grpc_channel_take_replies(GrpcChannel *channel, Bytes frames) {
    for (Bytes payload; frame_next(&frames, SIZE_MAX, &payload) == FRAME_WHOLE;) {
        take_reply(channel, payload);
        reset_arena(channel);
    }
}

GrpcChannel *grpc_channel_new(uint64_t now_us) {
    GrpcChannel *channel = allocate_zeroed(sizeof *channel);
    channel->transport = transport_new((TransportOwner){sizeof(Call), on_closed, channel}, now_us);
    return channel;
}

void grpc_channel_free(GrpcChannel *channel) {
    transport_free(channel->transport);
    arena_free(&channel->arena);
    buffer_free(&channel->cancellations);
    buffer_free(&channel->free_slots);
    free(channel);
}

Transport *grpc_channel_transport(const GrpcChannel *channel) {
    return channel->transport;
}
