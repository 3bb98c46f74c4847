// Joins a listener on an I/O thread to the core on the table's thread. To the listener it is a
// sink, and to the core each client is a Link like any other; in between, every event and effect is
// a letter.
#pragma once

#include "enqserver/daemon/client_listener.h"
#include "enqserver/daemon/mailbox.h"

typedef struct {
    Mailbox to_table, to_sockets; // The owner initializes, posts and closes them.
    ClientSink sink;
    LIST_HEAD(, RelayedClient) clients; // The I/O thread's.
    Server *server;
    // The table thread's.
    Arena arena;
    size_t parked_bytes, parked_bytes_max;
} Relay;

void relay_init(Relay *relay, Server *server, size_t parked_bytes_max);
// The `must_wait` of its mailbox to the table.
bool relay_must_wait(Mailbox *to_table);
// Once both loops are closed.
void relay_free(Relay *relay);
