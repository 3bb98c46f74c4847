#include "enqserver/daemon/peer_gate.h"

#include "common/base/memory.h"

#include <stdlib.h>

typedef struct {
    Connection connection;
    PeerGate *gate;
    Peer *peer; // NULL for a newcomer.
} PeerConnection;

static PeerConnection *peer_of(Connection *connection) {
    return OWNER_OF(connection, PeerConnection, connection);
}

static void on_frame(Connection *connection, Bytes payload) {
    PeerConnection *self = peer_of(connection);
    if (!self->peer) {
        room_enter(&self->gate->peers, connection);
        connection_make_urgent(connection);
        self->peer = server_peer_opened(self->gate->server, &connection->link);
    }
    if (connection->is_open)
        server_peer_frame(self->gate->server, self->peer, payload);
}

static void on_heard(Connection *connection) {
    PeerConnection *self = peer_of(connection);
    if (self->peer)
        server_peer_heard(self->gate->server, self->peer);
}

static void on_broken(Connection *connection, const char *problem) {
    PeerConnection *self = peer_of(connection);
    if (problem)
        platform_log(&self->gate->daemon->platform, LOG_TOPIC_CLIENTS, LOG_WARNING_LEVEL,
                     "closed %s on the replicators' port: %s", connection->address, problem);
    if (self->peer)
        server_peer_closed(self->gate->server, self->peer);
}

static void on_released(Connection *connection) {
    free(peer_of(connection));
}

static bool on_accepted(void *context, int socket) {
    static const ConnectionEvents events = {
        .frame = on_frame, .heard = on_heard, .broken = on_broken, .released = on_released};
    PeerGate *gate = context;
    PeerConnection *self = allocate_zeroed(sizeof *self);
    self->gate = gate;
    connection_accept(&self->connection, &gate->daemon->loop, socket, gate->daemon->tls, ROLE_PEER,
                      &events);
    room_enter(&gate->newcomers, &self->connection);
    return true;
}

void peer_gate_open(PeerGate *gate, Daemon *daemon, Server *server, int socket) {
    *gate = (PeerGate){.daemon = daemon, .server = server};
    room_init(&gate->newcomers, &daemon->loop,
              (RoomLimits){.connections = PEER_NEWCOMERS_MAX, .stay_ms = HANDSHAKE_MS_MAX});
    room_init(&gate->peers, &daemon->loop, (RoomLimits){0}); // The core limits these.
    listener_start(&gate->listener, &daemon->loop, socket, on_accepted, gate);
}

void peer_gate_close(PeerGate *gate) {
    listener_close(&gate->listener);
    room_close(&gate->newcomers);
    room_close(&gate->peers);
}
