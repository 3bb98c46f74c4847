// Keeps a link to one server host: resolves its name, dials, secures, and starts over.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/connection.h"
#include "common/net/name.h"
#include "replicator/core/replicator.h"

typedef struct {
    Daemon *daemon;
    Replicator *replicator;
    size_t index; // Of the host.
    Name name;

    // One round tries each address once, until one leads to a server.
    Addresses addresses;
    size_t next_address;
    bool all_refused;
    uint64_t pause_ms; // Before the next round.
    uv_timer_t timer;  // That pause, or the deadline of an attempt.

    int socket; // While it connects; otherwise -1.
    uv_poll_t connecting;
    Connection connection;
    bool is_linked; // The core knows the connection.
    bool has_heard; // A frame, on this link.
    uint64_t linked_ms;
    bool is_closing;
    char last_problem[TLS_PROBLEM_BYTES];
} Dialer;

// Exits if the host is an address that the settings forbid.
void dialer_check_host(const Daemon *daemon, const char *host);
void dialer_start(Dialer *dialer, Daemon *daemon, Replicator *replicator, size_t index,
                  const char *host);
void dialer_close(Dialer *dialer);
