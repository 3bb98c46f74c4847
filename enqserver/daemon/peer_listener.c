#include "enqserver/daemon/peer_listener.h"

#include "common/base/memory.h"

#include <stdlib.h>

typedef struct {
    Connection connection;
    PeerListener *listener;
    Peer *peer; // NULL for a newcomer.
} PeerConnection;

static PeerConnection *peer_of(Connection *connection) {
    return OWNER_OF(connection, PeerConnection, connection);
}

static void on_frame(Connection *connection, Bytes payload) {
    PeerConnection *self = peer_of(connection);
    if (!self->peer) {
        group_enter(&self->listener->peers, connection);
        connection_make_urgent(connection);
        self->peer = server_peer_opened(self->listener->server, &connection->link);
    }
    if (connection->is_open)
        server_peer_frame(self->listener->server, self->peer, payload);
}

static void on_heard(Connection *connection) {
    PeerConnection *self = peer_of(connection);
    if (self->peer)
        server_peer_heard(self->listener->server, self->peer);
}

static void on_broken(Connection *connection, const char *problem) {
    PeerConnection *self = peer_of(connection);
    if (problem)
        platform_log(&self->listener->daemon->platform, LOG_TOPIC_CLIENTS, LOG_WARNING_LEVEL,
                     "closed %s on the replicators' port: %s", connection->address, problem);
    if (self->peer)
        server_peer_closed(self->listener->server, self->peer);
}

static void on_released(Connection *connection) {
    free(peer_of(connection));
}

static bool on_accepted(void *context, int socket) {
    static const ConnectionEvents events = {
        .frame = on_frame, .heard = on_heard, .broken = on_broken, .released = on_released};
    PeerListener *listener = context;
    PeerConnection *self = allocate_zeroed(sizeof *self);
    self->listener = listener;
    connection_accept(&self->connection, &listener->daemon->loop, socket, listener->daemon->tls,
                      ACCESS_PEER, &events);
    group_enter(&listener->newcomers, &self->connection);
    return true;
}

void peer_listener_open(PeerListener *listener, Daemon *daemon, Server *server, int socket) {
    *listener = (PeerListener){.daemon = daemon, .server = server};
    group_init(&listener->newcomers, &daemon->loop,
               (GroupLimits){.connections = PEER_NEWCOMERS_MAX, .stay_ms = HANDSHAKE_MS_MAX});
    group_init(&listener->peers, &daemon->loop, (GroupLimits){0}); // The core limits these.
    listener_start(&listener->port, &daemon->loop, socket, on_accepted, listener);
}

void peer_listener_close(PeerListener *listener) {
    listener_close(&listener->port);
    group_close(&listener->newcomers);
    group_close(&listener->peers);
}
