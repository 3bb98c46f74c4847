// The core's events, routed to the search, the session and the calls.
#include "common/wire/frame.h"
#include "proto/libenq/core/internal.h"

#include <stdlib.h>

ClientCore *client_core_new(const ClientSettings *settings, ClientDriver *driver, uint64_t now_us) {
    ClientCore *core = allocate_zeroed(sizeof *core);
    core->settings = *settings;
    core->settings.fail_fast |= settings->observe;
    core->driver = driver;
    core->now_us = now_us;
    core->connection = NO_CONNECTION;
    core->cluster_id = settings->cluster_id;
    known_hosts_init(core);
    reply_slots_init(&core->calls);
    events_init(&core->events);
    search_begin(core);
    return core;
}

void client_core_free(ClientCore *core) {
    reply_slots_free(&core->calls);
    holders_free(&core->owners);
    events_free(&core->events);
    buffer_free(&core->session.key);
    buffer_free(&core->frame);
    arena_free(&core->arena);
    known_hosts_free(core);
    free(core);
}

void client_core_set_time(ClientCore *core, uint64_t now_us) {
    core->now_us = now_us;
}

uint64_t client_core_due_us(const ClientCore *core) {
    if (core->wants_pass)
        return core->now_us;
    uint64_t session_us = session_due_us(core);
    uint64_t search_us = search_due_us(core);
    return MIN_OF(core->calls.due_us, MIN_OF(session_us, search_us));
}

uint64_t client_core_end_pass(ClientCore *core) {
    calls_run_timers(core);
    session_run_timers(core);
    search_run_timers(core);
    core->wants_pass = false;
    return client_core_due_us(core);
}

static Host *host_of(const ClientCore *core, unsigned connection) {
    return &core->hosts[connection / CONNECTIONS_PER_HOST];
}

static bool is_open(const ClientCore *core, unsigned connection) {
    const Host *host = host_of(core, connection);
    return core->connection == (int)connection ||
           (host->connection == connection && host->phase != HOST_CLOSED);
}

void client_core_secured(ClientCore *core, unsigned connection) {
    Host *host = host_of(core, connection);
    if (host->phase == HOST_GREETED)
        host->due_us = core->now_us + host->patience_us;
}

void client_core_broke(ClientCore *core, unsigned connection, const char *problem) {
    REQUIRE(is_open(core, connection));
    core->wants_pass = true;
    if (core->connection == (int)connection)
        search_after_break(core, problem);
    else
        search_failed(core, host_of(core, connection), problem);
}

void client_core_rejected(ClientCore *core, unsigned connection, const char *problem) {
    host_of(core, connection)->rejected = true;
    client_core_broke(core, connection, problem);
}

// False if the payload is no reply.
static bool route(ClientCore *core, unsigned connection, Bytes payload) {
    Enq__Reply plain = ENQ__REPLY__INIT;
    Received received = {.reply = &plain};
    if (!codec_unpack_plain_reply(payload, &plain)) {
        arena_reset(&core->arena);
        received.reply = frame_decode(&enq__reply__descriptor, payload, &core->arena);
        received.rich = payload;
    }
    if (!received.reply)
        return false;
    if (core->connection != (int)connection)
        search_received(core, host_of(core, connection), received);
    else if (!calls_received(core, received))
        session_received(core, received);
    return true;
}

size_t client_core_received(ClientCore *core, unsigned connection, Bytes input) {
    Bytes rest = input;
    while (rest.len > 0 && is_open(core, connection)) {
        Bytes payload;
        FrameStatus status = frame_next(&rest, REPLY_FRAME_BYTES_MAX, &payload);
        if (status == FRAME_PARTIAL) {
            if (core->connection == (int)connection)
                session_heard(core);
            break;
        }
        if (status == FRAME_TOO_LONG || !route(core, connection, payload)) {
            core->driver->close(core->driver, connection);
            client_core_broke(core, connection, "it does not speak enq's protocol");
        }
    }
    return input.len - rest.len;
}

ClientStatus client_core_status(const ClientCore *core) {
    const ClientSession *session = &core->session;
    bool is_busy = !TAILQ_EMPTY(&core->calls.running) && !core->settings.observe;
    uint32_t holding_owners = core->owners.count - core->owners.with_lost_session;
    return (ClientStatus){
        .holding_owners = holding_owners,
        .owners_of_lost_sessions = core->owners.with_lost_session - core->owners.inherited,
        .state = session_state(core),
        .connection = core->connection,
        .session = session->number,
        .lease_ms = session->lease_ms,
        .table_id = session->table_id,
        .epoch = session->epoch,
        .renewed_us = session->renewed_us,
        .leaves_something = is_busy || holding_owners > 0,
    };
}
