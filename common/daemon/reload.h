// Keeps a daemon up to date with its files: the certificates and the free space all the time, and
// the profile when it is told to. A background job reads them, so a slow disk holds no request up.
#pragma once

#include "common/daemon/space.h"
#include "common/net/listener.h"

#define RELOAD_SOCKET_NAME "reload.sock"

typedef struct {
    int sockets[RELOAD_CALLERS_MAX];
    size_t count;
} ReloadCallers;

typedef struct {
    uv_timer_t timer;
    Listener listener;
    SpaceCheck space;
    int directory;
    bool is_closing;

    bool is_wanted; // The next job reads the profile too.
    ReloadCallers next_callers;
    Config *latest; // The last profile that was taken. NULL while that is the one of the start.
    uint64_t tls_generation;
    unsigned tls_failures; // In a row.
    int64_t warned_at_s;   // Of the expiry.

    // The job's own while it runs.
    uv_work_t job;
    bool is_running, reads_profile;
    ReloadCallers callers;
    Config *read;
    char tls_problem[TLS_PROBLEM_BYTES];
} Reload;
