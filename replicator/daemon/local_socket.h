// The socket in the state directory, through which an operator reads the replicator's own copy
// with no server running. It speaks the client protocol: Hello, status and list.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/connection_group.h"
#include "common/net/listener.h"
#include "replicator/core/replicator.h"

typedef struct {
    Daemon *daemon;
    Replicator *replicator;
    int directory;
    Listener listener;
    ConnectionGroup readers;
    uint64_t started_us;
} LocalSocket;

void local_socket_open(LocalSocket *local, Daemon *daemon, Replicator *replicator);
void local_socket_close(LocalSocket *local);
