// Replicators' connections. The core meets one only once it has shown a peer's certificate and
// sent a whole frame, so strangers on this port cannot take the replica's place.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/connection_group.h"
#include "common/net/listener.h"
#include "enqserver/core/server.h"

typedef struct {
    Daemon *daemon;
    Server *server;
    Listener port;
    ConnectionGroup newcomers, peers;
} PeerListener;

// Takes the listening socket over.
void peer_listener_open(PeerListener *listener, Daemon *daemon, Server *server, int socket);
void peer_listener_close(PeerListener *listener);
