#include "common/net/listener.h"

#include "common/base/memory.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    REST_MS = 2,
    // A host that vanished gives its connections back after a minute.
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 3,
};

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

int socket_new(int family) {
    int created = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (created < 0 || family == AF_UNIX)
        return created;
    if (family == AF_INET6) // So that "::" takes IPv4 too, whatever net.ipv6.bindv6only says.
        set_option(created, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    set_option(created, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(created, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(created, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(created, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(created, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(created, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    return created;
}

int socket_listen(const struct sockaddr *address, socklen_t len) {
    int created = socket_new(address->sa_family);
    if (created < 0 || (bind(created, address, len) == 0 && listen(created, INT_MAX) == 0))
        return created;
    int error = errno;
    close(created);
    errno = error;
    return -1;
}

// Returns false if the listener should rest. Connections then wait in the kernel's backlog.
static bool accept_some(Listener *listener) {
    for (int count = 0; count < ACCEPTS_PER_TURN; count++) {
        int accepted = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (accepted < 0)
            return errno == EAGAIN || errno == ECONNABORTED;
        if (!listener->accepted(listener->context, accepted))
            return false;
    }
    return true;
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *rest) {
    uv_poll_start(&OWNER_OF(rest, Listener, rest)->poll, UV_READABLE, on_readable);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    Listener *listener = OWNER_OF(poll, Listener, poll);
    loop_enter(listener->loop);
    if (status < 0 || !accept_some(listener)) {
        uv_poll_stop(poll);
        uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
    }
    loop_leave(listener->loop);
}

void listener_start(Listener *listener, Loop *loop, int socket,
                    bool (*accepted)(void *context, int socket), void *context) {
    *listener =
        (Listener){.loop = loop, .socket = socket, .accepted = accepted, .context = context};
    REQUIRE(uv_poll_init(&loop->uv, &listener->poll, socket) == 0);
    uv_timer_init(&loop->uv, &listener->rest);
    on_rested(&listener->rest);
}

void listener_close(Listener *listener) {
    uv_close((uv_handle_t *)&listener->poll, NULL);
    uv_close((uv_handle_t *)&listener->rest, NULL);
    close(listener->socket);
}
