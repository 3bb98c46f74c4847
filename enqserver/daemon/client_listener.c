#include "enqserver/daemon/client_listener.h"

#include "common/base/memory.h"
#include "common/wire/codec.h"
#include "common/wire/frame.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SHARE_CONNECTIONS_MIN = 8,
    SHARE_INPUT_BYTES_MIN = 4 * CLIENT_FRAME_BYTES_MAX,
    IDLERS_SOUGHT_MAX = 64,
    SHORT_FRAME_BYTES_MAX = 512,
};

typedef struct {
    Connection connection;
    ClientListener *listener;
    void *client;   // The sink's; NULL for a newcomer.
    GrpcLink *grpc; // NULL unless it speaks gRPC.
    bool is_counted;
    uint64_t heard_us;
} ClientConnection;

static ClientConnection *client_of(Connection *connection) {
    return OWNER_OF(connection, ClientConnection, connection);
}

// A connection that was silent for the longest lease has no session, and can spare its place.
static bool evict_an_idler(ClientListener *listener) {
    uint64_t silence_us = listener->admission->daemon->longest_lease_ms * US_PER_MS;
    for (size_t tried = 0; tried < MIN_OF(listener->admitted.count, IDLERS_SOUGHT_MAX); tried++) {
        ClientConnection *first = client_of(TAILQ_FIRST(&listener->admitted.members));
        if (listener->loop->pass_began_us - first->heard_us > silence_us) {
            first->is_counted = false;
            connection_break(&first->connection, "it was idle while the server was full");
            return true;
        }
        group_enter(&listener->admitted, &first->connection); // At the back.
    }
    return false;
}

static bool take_place(ClientConnection *self) {
    Admission *admission = self->listener->admission;
    self->is_counted = atomic_fetch_add(&admission->admitted, 1) < admission->capacity.connections;
    if (!self->is_counted) {
        atomic_fetch_sub(&admission->admitted, 1);
        self->is_counted = evict_an_idler(self->listener);
    }
    return self->is_counted;
}

static void turn_away(ClientConnection *self, const Enq__Request *request) {
    Connection *connection = &self->connection;
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.message = "the server has as many connections as it allows";
    if (self->grpc) {
        grpc_link_shut_down(self->grpc, detail.message);
    } else {
        Enq__Reply reply = ENQ__REPLY__INIT;
        reply.id = request->id;
        reply.result = ENQ__RESULT__LIMIT_EXCEEDED;
        reply.detail = &detail;
        connection_send_message(connection, &reply.base);
    }
    connection_break(connection, detail.message);
}

// Without certificates everyone is an operator, so the reserve is for those who want no session.
static bool may_use_reserve(const Connection *connection, AccessLevel access_level,
                            const Enq__Request *request) {
    if (connection->tls)
        return access_level >= ACCESS_OPERATOR;
    return request && request->body_case == ENQ__REQUEST__BODY_HELLO && request->hello->observe;
}

// `request` is the first one, or NULL for gRPC.
static void admit(ClientConnection *self, const Enq__Request *request) {
    Connection *connection = &self->connection;
    ClientListener *listener = self->listener;
    TlsIdentity identity = {.access_level = ACCESS_OPERATOR};
    if (connection->tls)
        tls_peer_identity(connection->tls, &identity);
    if (identity.access_level == ACCESS_NONE) {
        connection_break(connection, "its certificate has no access level");
        return;
    }
    if (!take_place(self) && !may_use_reserve(connection, identity.access_level, request)) {
        turn_away(self, request);
        return;
    }
    group_enter(self->is_counted ? &listener->admitted : &listener->reserve, connection);
    char name[TLS_NAME_BYTES + ADDRESS_TEXT_BYTES + sizeof " at "];
    snprintf(name, sizeof name, "%s%s%s", identity.name, *identity.name ? " at " : "",
             connection->address);
    Credentials credentials = {identity.id, identity.access_level >= ACCESS_OPERATOR, name,
                               self->grpc != NULL};
    Link *link = self->grpc ? &self->grpc->link : &connection->link;
    self->client = listener->sink->opened(listener->sink, link, &credentials);
}

// No valid native request begins as HTTP/2 does.
static FrameStatus next_first_frame(Bytes *input, size_t payload_bytes_max, Bytes *frame) {
    FrameStatus status = http2_next_preface(input, frame);
    return status == FRAME_TOO_LONG ? frame_next(input, payload_bytes_max, frame) : status;
}

static bool is_http2_preface(Bytes frame) {
    Bytes preface;
    return frame.len > 0 && http2_next_preface(&frame, &preface) == FRAME_WHOLE;
}

static void on_grpc_frame(ClientConnection *self, Bytes frame) {
    Connection *connection = &self->connection;
    ClientSink *sink = self->listener->sink;
    GrpcChannel *channel = self->grpc->channel;
    transport_receive(grpc_channel_transport(channel), frame, connection->loop->pass_began_us);
    grpc_link_flush(self->grpc);
    size_t message_bytes;
    for (const Enq__Request *request;
         connection->is_open &&
         (request = grpc_channel_next_request(channel, sink->arena, &message_bytes));)
        sink->request(sink, self->client, request, message_bytes);
    const char *problem = grpc_link_flush(self->grpc);
    if (problem)
        connection_break(connection, problem);
}

static void on_native_frame(ClientConnection *self, Bytes payload) {
    Connection *connection = &self->connection;
    ClientSink *sink = self->listener->sink;
    const Enq__Request *request = codec_unpack_request(payload, sink->arena);
    if (!request) {
        connection_break(connection, "it sent a frame that is not a request");
    } else if (!self->client) {
        connection->next_frame = frame_next;
        connection->frame_bytes_max = CLIENT_FRAME_BYTES_MAX;
        admit(self, request);
    }
    if (connection->is_open)
        sink->request(sink, self->client, request, payload.len);
}

static void on_frame(Connection *connection, Bytes payload) {
    ClientConnection *self = client_of(connection);
    self->heard_us = connection->loop->pass_began_us;
    if (!self->client && is_http2_preface(payload)) {
        self->grpc = grpc_link_new(connection, &self->listener->greetings);
        admit(self, NULL);
    }
    if (!self->grpc)
        on_native_frame(self, payload);
    else if (connection->is_open)
        on_grpc_frame(self, payload);
}

static bool on_frames(Connection *connection, Bytes *input, uint64_t until_us) {
    ClientConnection *self = client_of(connection);
    ClientSink *sink = self->listener->sink;
    if (!self->client || self->grpc || !sink->requests)
        return false;
    Pipeline pipeline = {connection, .until_us = until_us};
    Bytes left = *input, payload, left_after[PIPELINE_REQUESTS_MAX];
    while (pipeline.count < PIPELINE_REQUESTS_MAX &&
           frame_next(&left, SHORT_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE &&
           (pipeline.requests[pipeline.count] = codec_unpack_request(payload, sink->arena)))
        left_after[pipeline.count++] = left;
    if (pipeline.count == 0)
        return false;
    self->heard_us = connection->loop->pass_began_us;
    *input = left_after[sink->requests(sink, self->client, &pipeline) - 1];
    return true;
}

static void on_waits(Connection *connection) {
    ClientConnection *self = client_of(connection);
    self->heard_us = connection->loop->pass_began_us;
    if (self->client)
        self->listener->sink->waits(self->listener->sink, self->client);
}

static void on_wrote(Connection *connection) {
    ClientConnection *self = client_of(connection);
    ClientSink *sink = self->listener->sink;
    if (sink->wrote && self->client)
        sink->wrote(sink, self->client);
}

static void on_broken(Connection *connection, const char *problem) {
    ClientConnection *self = client_of(connection);
    if (problem)
        platform_log(&self->listener->admission->daemon->platform, LOG_TOPIC_CLIENTS,
                     LOG_WARNING_LEVEL, "closed %s: %s", connection->address, problem);
    if (self->client)
        self->listener->sink->closed(self->listener->sink, self->client);
}

static void on_released(Connection *connection) {
    ClientConnection *self = client_of(connection);
    if (self->is_counted)
        atomic_fetch_sub(&self->listener->admission->admitted, 1);
    grpc_link_free(self->grpc, &self->listener->greetings);
    free(self);
}

void client_listener_accept(ClientListener *listener, int socket) {
    static const ConnectionEvents events = {.frame = on_frame,
                                            .frames = on_frames,
                                            .waits = on_waits,
                                            .wrote = on_wrote,
                                            .broken = on_broken,
                                            .released = on_released};
    ClientConnection *self = allocate_zeroed(sizeof *self);
    self->listener = listener;
    connection_accept(&self->connection, listener->loop, socket, listener->admission->daemon->tls,
                      ACCESS_CLIENT, &events);
    self->connection.next_frame = next_first_frame;
    group_enter(&listener->newcomers, &self->connection);
}

// Each thread keeps to its share of a limit, but one client's worth always fits.
static size_t share(const Admission *admission, size_t total, size_t least) {
    return MAX_OF(total / admission->listener_count, least);
}

size_t admission_input_share_bytes(const Admission *admission) {
    return share(admission, ALL_CLIENT_INPUT_BYTES_MAX, SHARE_INPUT_BYTES_MIN);
}

void client_listener_open(ClientListener *listener, Loop *loop, Admission *admission,
                          ClientSink *sink) {
    *listener = (ClientListener){.admission = admission, .sink = sink, .loop = loop};
    GroupLimits newcomers = {share(admission, admission->capacity.newcomers, SHARE_CONNECTIONS_MIN),
                             HANDSHAKE_MS_MAX, 0, 0};
    GroupLimits admitted = {0, 0, admission_input_share_bytes(admission),
                            share(admission, ALL_CLIENT_OUTPUT_BYTES_MAX, CLIENT_OUTPUT_BYTES_MAX)};
    GroupLimits reserve = {share(admission, OPERATOR_CONNECTIONS_RESERVED, SHARE_CONNECTIONS_MIN),
                           0, SHARE_INPUT_BYTES_MIN, CLIENT_OUTPUT_BYTES_MAX};
    group_init(&listener->newcomers, loop, newcomers);
    group_init(&listener->admitted, loop, admitted);
    group_init(&listener->reserve, loop, reserve);
    grpc_greetings_init(&listener->greetings, loop);
}

void client_listener_close(ClientListener *listener) {
    group_close(&listener->newcomers);
    group_close(&listener->admitted);
    group_close(&listener->reserve);
    grpc_greetings_close(&listener->greetings);
}
