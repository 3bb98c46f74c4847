// Replicators' connections. The core meets one only once it has shown a peer's certificate and
// sent a whole frame, so strangers on this port cannot take the replica's place.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/listener.h"
#include "common/net/room.h"
#include "enqserver/core/server.h"

typedef struct {
    Daemon *daemon;
    Server *server;
    Listener listener;
    Room newcomers, peers;
} PeerGate;

// Takes the listening socket over.
void peer_gate_open(PeerGate *gate, Daemon *daemon, Server *server, int socket);
void peer_gate_close(PeerGate *gate);
