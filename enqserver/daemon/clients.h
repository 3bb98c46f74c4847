// The clients' port, served by the core's own thread or by I/O threads.
#pragma once

#include "enqserver/core/server.h"
#include "enqserver/daemon/ports.h"

typedef struct Clients Clients;

// Takes the listening socket over.
Clients *clients_open(Daemon *daemon, Server *server, int socket, Capacity capacity);
// After each server_end_pass.
void clients_end_pass(Clients *clients);
// Among the certificates of those that are connected.
Expiry clients_first_expiry(Clients *clients);
// Makes a last try to write, and closes every connection without telling the core.
void clients_close(Clients *clients);
// Once the loop is closed.
void clients_free(Clients *clients);
