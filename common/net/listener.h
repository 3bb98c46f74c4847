// Accepts connections, a few at a time, so that a flood takes turns with everything else.
#pragma once

#include "common/net/loop.h"

enum {
    ACCEPTS_PER_TURN = 32
};

typedef struct Listener Listener;
struct Listener {
    Loop *loop;
    int socket;
    // Takes the non-blocking socket over. Returns false to have the listener rest for a moment.
    bool (*accepted)(void *context, int socket);
    void *context;
    uv_poll_t poll;
    uv_timer_t rest;
};

// A non-blocking socket for frames, or -1 with errno. Accepted sockets inherit its options.
int socket_new(int family);
// The same, bound and listening.
int socket_listen(const struct sockaddr *address, socklen_t len);

// Takes the listening socket over.
void listener_start(Listener *listener, Loop *loop, int socket,
                    bool (*accepted)(void *context, int socket), void *context);
void listener_close(Listener *listener);
