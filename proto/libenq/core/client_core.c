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
    core->line = NO_LINE;
    core->hosts = allocate_zeroed(settings->host_count * sizeof(Host));
    for (unsigned i = 0; i < settings->host_count; i++)
        core->hosts[i].line = i * LINES_PER_HOST;
    slots_init(&core->calls);
    events_init(&core->events);
    search_begin(core);
    return core;
}

void client_core_free(ClientCore *core) {
    slots_free(&core->calls);
    events_free(&core->events);
    buffer_free(&core->session.key);
    buffer_free(&core->frame);
    arena_free(&core->arena);
    free(core->hosts);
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
    core->wants_pass = false;
    calls_run_timers(core);
    session_run_timers(core);
    search_run_timers(core);
    return client_core_due_us(core);
}

static Host *host_of(const ClientCore *core, unsigned line) {
    return &core->hosts[line / LINES_PER_HOST];
}

static bool is_open(const ClientCore *core, unsigned line) {
    const Host *host = host_of(core, line);
    return core->line == (int)line || (host->line == line && host->phase != HOST_CLOSED);
}

void client_core_secured(ClientCore *core, unsigned line) {
    Host *host = host_of(core, line);
    if (host->phase == HOST_GREETED)
        host->due_us = core->now_us + host->patience_us;
}

void client_core_broke(ClientCore *core, unsigned line, const char *problem) {
    REQUIRE(is_open(core, line));
    core->wants_pass = true;
    if (core->line == (int)line)
        search_after_break(core, problem);
    else
        search_failed(core, host_of(core, line), problem);
}

void client_core_rejected(ClientCore *core, unsigned line, const char *problem) {
    host_of(core, line)->rejected = true;
    client_core_broke(core, line, problem);
}

// False if the payload is no reply.
static bool route(ClientCore *core, unsigned line, Bytes payload) {
    Enq__Reply plain = ENQ__REPLY__INIT;
    Received received = {.reply = &plain};
    if (!codec_unpack_plain_reply(payload, &plain)) {
        arena_reset(&core->arena);
        received =
            (Received){frame_decode(&enq__reply__descriptor, payload, &core->arena), payload};
    }
    if (!received.reply)
        return false;
    if (core->line != (int)line)
        search_received(core, host_of(core, line), received);
    else if (!calls_received(core, received))
        session_received(core, received);
    return true;
}

size_t client_core_received(ClientCore *core, unsigned line, Bytes input) {
    Bytes rest = input;
    while (rest.len > 0 && is_open(core, line)) {
        Bytes payload;
        FrameStatus status = frame_next(&rest, REPLY_FRAME_BYTES_MAX, &payload);
        if (status == FRAME_PARTIAL) {
            if (core->line == (int)line)
                session_heard(core);
            break;
        }
        if (status == FRAME_TOO_LONG || !route(core, line, payload)) {
            core->driver->close(core->driver, line);
            client_core_broke(core, line, "it does not speak enq's protocol");
        }
    }
    return input.len - rest.len;
}

ClientStatus client_core_status(const ClientCore *core) {
    const ClientSession *session = &core->session;
    bool is_busy = !TAILQ_EMPTY(&core->calls.running) && !core->settings.observe;
    return (ClientStatus){
        .state = session_state(core),
        .line = core->line,
        .session = session->number,
        .lease_ms = session->lease_ms,
        .table_id = session->table_id,
        .epoch = session->epoch,
        .leaves_something = is_busy || (session->may_hold_locks && session->key.len > 0),
    };
}
