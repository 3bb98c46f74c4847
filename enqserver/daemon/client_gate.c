#include "enqserver/daemon/client_gate.h"

#include "common/base/memory.h"
#include "common/wire/codec.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SHARE_CONNECTIONS_MIN = 8,
    SHARE_INPUT_BYTES_MIN = 4 * CLIENT_FRAME_BYTES_MAX,
    IDLERS_SOUGHT_MAX = 64,
};

typedef struct {
    Connection connection;
    ClientGate *gate;
    void *client; // The sink's; NULL for a newcomer.
    bool is_counted;
    uint64_t heard_us;
} ClientConnection;

static ClientConnection *client_of(Connection *connection) {
    return OWNER_OF(connection, ClientConnection, connection);
}

// A connection that was silent for the longest lease has no session, and can spare its seat.
static bool unseat_an_idler(ClientGate *gate) {
    uint64_t silence_us = gate->admission->daemon->config->max_lease_ms * US_PER_MS;
    for (size_t tried = 0; tried < MIN_OF(gate->admitted.count, IDLERS_SOUGHT_MAX); tried++) {
        ClientConnection *first = client_of(TAILQ_FIRST(&gate->admitted.members));
        if (gate->loop->pass_began_us - first->heard_us > silence_us) {
            first->is_counted = false;
            connection_break(&first->connection, "it was idle while the server was full");
            return true;
        }
        room_enter(&gate->admitted, &first->connection); // At the back.
    }
    return false;
}

static bool take_seat(ClientConnection *self) {
    Admission *admission = self->gate->admission;
    self->is_counted = atomic_fetch_add(&admission->admitted, 1) < admission->capacity.connections;
    if (!self->is_counted) {
        atomic_fetch_sub(&admission->admitted, 1);
        self->is_counted = unseat_an_idler(self->gate);
    }
    return self->is_counted;
}

static void turn_away(Connection *connection, const Enq__Request *request) {
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.message = "the server has as many connections as it allows";
    Enq__Reply reply = ENQ__REPLY__INIT;
    reply.id = request->id;
    reply.result = ENQ__RESULT__LIMIT_EXCEEDED;
    reply.detail = &detail;
    connection_send_message(connection, &reply.base);
    connection_break(connection, detail.message);
}

// Without certificates everyone is an operator, so the reserve is for those who want no session.
static bool may_use_reserve(const Connection *connection, Role role, const Enq__Request *request) {
    if (connection->tls)
        return role >= ROLE_OPERATOR;
    return request->body_case == ENQ__REQUEST__BODY_HELLO && request->hello->observe;
}

static void admit(ClientConnection *self, const Enq__Request *request) {
    Connection *connection = &self->connection;
    ClientGate *gate = self->gate;
    TlsIdentity identity = {.role = ROLE_OPERATOR};
    if (connection->tls)
        tls_peer_identity(connection->tls, &identity);
    if (identity.role == ROLE_NONE) {
        connection_break(connection, "its certificate has no role");
        return;
    }
    if (!take_seat(self) && !may_use_reserve(connection, identity.role, request)) {
        turn_away(connection, request);
        return;
    }
    room_enter(self->is_counted ? &gate->admitted : &gate->reserve, connection);
    connection->frame_bytes_max = CLIENT_FRAME_BYTES_MAX;
    char name[TLS_NAME_BYTES + ADDRESS_TEXT_BYTES + sizeof " at "];
    snprintf(name, sizeof name, "%s%s%s", identity.name, *identity.name ? " at " : "",
             connection->address);
    Credentials credentials = {identity.id, identity.role >= ROLE_OPERATOR, name};
    self->client = gate->sink->opened(gate->sink, connection, &credentials);
}

static void on_frame(Connection *connection, Bytes payload) {
    ClientConnection *self = client_of(connection);
    ClientSink *sink = self->gate->sink;
    self->heard_us = connection->loop->pass_began_us;
    const Enq__Request *request = codec_unpack_request(payload, sink->arena);
    if (!request)
        connection_break(connection, "it sent a frame that is not a request");
    else if (!self->client)
        admit(self, request);
    if (connection->is_open)
        sink->request(sink, self->client, request);
}

static void on_wrote(Connection *connection) {
    ClientConnection *self = client_of(connection);
    ClientSink *sink = self->gate->sink;
    if (sink->wrote && self->client)
        sink->wrote(sink, self->client);
}

static void on_broken(Connection *connection, const char *problem) {
    ClientConnection *self = client_of(connection);
    if (problem)
        platform_log(&self->gate->admission->daemon->platform, LOG_TOPIC_CLIENTS, LOG_WARNING_LEVEL,
                     "closed %s: %s", connection->address, problem);
    if (self->client)
        self->gate->sink->closed(self->gate->sink, self->client);
}

static void on_released(Connection *connection) {
    ClientConnection *self = client_of(connection);
    if (self->is_counted)
        atomic_fetch_sub(&self->gate->admission->admitted, 1);
    free(self);
}

void client_gate_accept(ClientGate *gate, int socket) {
    static const ConnectionEvents events = {
        .frame = on_frame, .wrote = on_wrote, .broken = on_broken, .released = on_released};
    ClientConnection *self = allocate_zeroed(sizeof *self);
    self->gate = gate;
    connection_accept(&self->connection, gate->loop, socket, gate->admission->daemon->tls,
                      ROLE_CLIENT, &events);
    room_enter(&gate->newcomers, &self->connection);
}

// Each thread keeps to its share of a limit, but one client's worth always fits.
static size_t share(const Admission *admission, size_t total, size_t least) {
    return MAX_OF(total / admission->gate_count, least);
}

size_t admission_input_share_bytes(const Admission *admission) {
    return share(admission, ALL_CLIENT_INPUT_BYTES_MAX, SHARE_INPUT_BYTES_MIN);
}

void client_gate_open(ClientGate *gate, Loop *loop, Admission *admission, ClientSink *sink) {
    *gate = (ClientGate){.admission = admission, .sink = sink, .loop = loop};
    RoomLimits newcomers = {share(admission, admission->capacity.newcomers, SHARE_CONNECTIONS_MIN),
                            HANDSHAKE_MS_MAX, 0, 0};
    RoomLimits admitted = {0, 0, admission_input_share_bytes(admission),
                           share(admission, ALL_CLIENT_OUTPUT_BYTES_MAX, CLIENT_OUTPUT_BYTES_MAX)};
    RoomLimits reserve = {share(admission, OPERATOR_CONNECTIONS_RESERVED, SHARE_CONNECTIONS_MIN), 0,
                          SHARE_INPUT_BYTES_MIN, CLIENT_OUTPUT_BYTES_MAX};
    room_init(&gate->newcomers, loop, newcomers);
    room_init(&gate->admitted, loop, admitted);
    room_init(&gate->reserve, loop, reserve);
}

void client_gate_close(ClientGate *gate) {
    room_close(&gate->newcomers);
    room_close(&gate->admitted);
    room_close(&gate->reserve);
}
