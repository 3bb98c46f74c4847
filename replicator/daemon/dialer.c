#include "replicator/daemon/dialer.h"

#include "common/base/memory.h"
#include "common/net/listener.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PAUSE_MS_MAX = 50,
    PAUSE_AFTER_REJECTION_MS = 1000,
    STEADY_LINK_MS = 100, // After a link that lasted this long, the next dial is at once.
    CONNECT_MS_MIN = 250,
};

static void begin_round(uv_timer_t *timer);
static void try_next_address(Dialer *dialer);

static uv_loop_t *uv_of(Dialer *dialer) {
    return &dialer->daemon->loop.uv;
}

// Logs a problem once, however often it repeats.
static void note_problem(Dialer *dialer, const char *problem) {
    if (strcmp(problem, dialer->last_problem) == 0)
        return;
    snprintf(dialer->last_problem, sizeof dialer->last_problem, "%s", problem);
    platform_log(&dialer->daemon->platform, LOG_TOPIC_CLIENTS, LOG_WARNING_LEVEL,
                 "no link to %s port %u: %s", dialer->name.host, dialer->name.port, problem);
}

void dialer_check_host(const Daemon *daemon, const char *host) {
    Address address;
    if (address_parse(host, (uint16_t)daemon->config->replicator_port, &address))
        daemon_require_security(daemon, "enq/serverhost", &address.any);
}

// ---- The link ----

static void announce(Connection *connection) {
    Dialer *dialer = OWNER_OF(connection, Dialer, connection);
    uv_timer_stop(&dialer->timer);
    dialer->is_linked = true;
    dialer->linked_ms = uv_now(uv_of(dialer));
    connection_make_urgent(connection);
    replicator_connected(dialer->replicator, dialer->index, &connection->link);
}

static void on_frame(Connection *connection, Bytes payload) {
    Dialer *dialer = OWNER_OF(connection, Dialer, connection);
    dialer->last_problem[0] = '\0';
    dialer->has_heard = true;
    replicator_frame(dialer->replicator, dialer->index, payload);
}

static void on_heard(Connection *connection) {
    Dialer *dialer = OWNER_OF(connection, Dialer, connection);
    replicator_heard(dialer->replicator, dialer->index);
}

static void on_broken(Connection *connection, const char *problem) {
    Dialer *dialer = OWNER_OF(connection, Dialer, connection);
    if (problem)
        note_problem(dialer, problem);
    if (dialer->is_linked)
        replicator_disconnected(dialer->replicator, dialer->index);
    if (connection->tls && tls_was_refused(connection->tls))
        dialer->pause_ms = PAUSE_AFTER_REJECTION_MS;
}

static void on_released(Connection *connection) {
    Dialer *dialer = OWNER_OF(connection, Dialer, connection);
    if (dialer->has_heard) {
        dialer->next_address = dialer->addresses.count;
        if (uv_now(uv_of(dialer)) - dialer->linked_ms >= STEADY_LINK_MS)
            dialer->pause_ms = 0;
    }
    dialer->is_linked = dialer->has_heard = false;
    try_next_address(dialer);
}

static void on_handshake_late(uv_timer_t *timer) {
    Dialer *dialer = OWNER_OF(timer, Dialer, timer);
    if (dialer->connection.is_open)
        connection_break(&dialer->connection, "it did not finish the TLS handshake in time");
}

static void open_link(Dialer *dialer, int socket) {
    static const ConnectionEvents events = {.secured = announce,
                                            .frame = on_frame,
                                            .heard = on_heard,
                                            .broken = on_broken,
                                            .released = on_released};
    Daemon *daemon = dialer->daemon;
    connection_dial(&dialer->connection, &daemon->loop, socket, daemon->tls, dialer->name.host,
                    &events);
    if (daemon->tls)
        uv_timer_start(&dialer->timer, on_handshake_late, HANDSHAKE_MS_MAX, 0);
    else
        announce(&dialer->connection);
}

// ---- Connecting ----

// Dialling a closed local port often enough ends with the kernel picking that port as the source.
static bool is_connected_to_itself(int socket) {
    struct sockaddr_storage own = {0}, other = {0};
    getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    getpeername(socket, (struct sockaddr *)&other, &(socklen_t){sizeof other});
    return memcmp(&own, &other, sizeof own) == 0;
}

static void note_failure(Dialer *dialer, int error) {
    dialer->all_refused &= error == ECONNREFUSED;
    note_problem(dialer, strerror(error));
}

static void on_attempt_failed(uv_handle_t *handle) {
    try_next_address(OWNER_OF(handle, Dialer, connecting));
}

static void end_attempt(Dialer *dialer, int error) {
    int socket = dialer->socket;
    dialer->socket = -1;
    uv_timer_stop(&dialer->timer);
    uv_close((uv_handle_t *)&dialer->connecting, error ? on_attempt_failed : NULL);
    if (error) {
        close(socket);
        note_failure(dialer, error);
        return;
    }
    dialer->all_refused = false;
    loop_enter(&dialer->daemon->loop);
    open_link(dialer, socket);
}

static void on_connect_done(uv_poll_t *poll, int status, int events) {
    (void)events;
    Dialer *dialer = OWNER_OF(poll, Dialer, connecting);
    int error = 0;
    getsockopt(dialer->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error && (status < 0 || is_connected_to_itself(dialer->socket)))
        error = ECONNABORTED;
    end_attempt(dialer, error);
}

static void on_connect_late(uv_timer_t *timer) {
    end_attempt(OWNER_OF(timer, Dialer, timer), ETIMEDOUT);
}

// False if it failed at once.
static bool begin_attempt(Dialer *dialer, const Address *address) {
    if (!daemon_may_use_address(dialer->daemon, &address->any)) {
        dialer->all_refused = false;
        note_problem(dialer, "it is beyond loopback, which needs certificates (`enqctl setup`, "
                             "enq/tls/dir) or enq/security = none");
        return false;
    }
    int socket = socket_new(address->any.sa_family);
    if (socket < 0 ||
        (connect(socket, &address->any, address_len(address)) != 0 && errno != EINPROGRESS)) {
        note_failure(dialer, errno);
        if (socket >= 0)
            close(socket);
        return false;
    }
    dialer->socket = socket;
    REQUIRE(uv_poll_init(uv_of(dialer), &dialer->connecting, socket) == 0);
    uv_poll_start(&dialer->connecting, UV_WRITABLE, on_connect_done);
    uv_update_time(uv_of(dialer));
    uv_timer_start(&dialer->timer, on_connect_late,
                   MAX_OF(dialer->daemon->config->failover_timeout_ms, CONNECT_MS_MIN), 0);
    return true;
}

static void end_round(Dialer *dialer) {
    if (dialer->all_refused) {
        loop_enter(&dialer->daemon->loop);
        loop_wake(&dialer->daemon->loop);
        replicator_dial_refused(dialer->replicator, dialer->index);
    }
    uv_timer_start(&dialer->timer, begin_round, dialer->pause_ms, 0);
    dialer->pause_ms = MIN_OF(dialer->pause_ms * 2 + 1, PAUSE_MS_MAX);
}

static void try_next_address(Dialer *dialer) {
    if (dialer->is_closing)
        return;
    while (dialer->next_address < dialer->addresses.count)
        if (begin_attempt(dialer, &dialer->addresses.items[dialer->next_address++]))
            return;
    end_round(dialer);
}

static void begin_round(uv_timer_t *timer) {
    Dialer *dialer = OWNER_OF(timer, Dialer, timer);
    name_refresh(&dialer->name);
    dialer->addresses = dialer->name.addresses;
    dialer->next_address = 0;
    dialer->all_refused = dialer->addresses.count > 0;
    if (dialer->addresses.count == 0 && (dialer->name.problem || dialer->pause_ms == PAUSE_MS_MAX))
        note_problem(dialer, name_why_unknown(&dialer->name));
    try_next_address(dialer);
}

void dialer_start(Dialer *dialer, Daemon *daemon, Replicator *replicator, size_t index,
                  const char *host) {
    *dialer = (Dialer){.daemon = daemon, .replicator = replicator, .index = index, .socket = -1};
    name_init(&dialer->name, host, (uint16_t)daemon->config->replicator_port);
    uv_timer_init(uv_of(dialer), &dialer->timer);
    end_round(dialer);
}

void dialer_close(Dialer *dialer) {
    dialer->is_closing = true;
    connection_close(&dialer->connection);
    if (dialer->socket >= 0) {
        uv_close((uv_handle_t *)&dialer->connecting, NULL);
        close(dialer->socket);
    }
    uv_close((uv_handle_t *)&dialer->timer, NULL);
    name_clear(&dialer->name);
}
