// Drives the server's core, as enqserver does with libuv.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/wire/codec.h"
#include "common/wire/frame.h"
#include "tests/sim/world/cluster.h"
#include "tests/sim/world/network.h"

static void arbiter_answered(Process *process, Record current, const char *problem) {
    server_arbiter_answered(((Daemon *)process)->server, current, problem);
}

static void start(Process *process) {
    Daemon *daemon = (Daemon *)process;
    const Layout *layout = &cluster.layout;
    bool has_store = layout->deployment == DEPLOYMENT_STORE;
    daemon_prepare_start(daemon);
    ServerSettings settings = {
        .host = HOST_NAMES[process->machine],
        .state_dir = "state",
        .store_path = has_store ? STORE_PATH : NULL,
        .backup_path = has_store ? BACKUP_PATH : NULL,
        .store_is_shared = layout->server_count > 1,
        .table_bytes = 16 * MIB,
        .quota_percent = 50,
        .failover_timeout_ms = daemon->failover_timeout_ms,
        .lease_ms = daemon->lease_ms,
        .max_lease_ms = daemon->lease_ms,
        .snapshot_chunk_bytes = layout->snapshot_chunk_bytes,
        .backlog_bytes_max = layout->backlog_bytes_max,
        .slice_ns = layout->slice_ns,
    };
    arbiter_client_reset(&daemon->arbiter, process, arbiter_answered);
    daemon->arbiter.arbiter.starts_servers = layout->deployment == DEPLOYMENT_PACEMAKER;
    daemon->server =
        server_new(&settings, daemon_files(daemon), has_arbiter() ? &daemon->arbiter.arbiter : NULL,
                   process_now(process));
}

static void release(Process *process) {
    Daemon *daemon = (Daemon *)process;
    if (daemon->server)
        server_free(daemon->server);
    daemon->server = NULL;
    daemon->effort = (Effort){0};
    daemon->tampering = TAMPERING_NONE;
    daemon->was_tampered_with = false;
    daemon_release_disk(daemon);
}

static void begin_pass(Process *process) {
    // A server whose store is lost has not started until it has made a new one.
    process->is_starting &= cluster.layout.deployment == DEPLOYMENT_STORE &&
                            !server_is_serving(((Daemon *)process)->server);
    server_set_time(((Daemon *)process)->server, process_now(process));
    ((Daemon *)process)->spent_ns = server_spent_ns(((Daemon *)process)->server);
}

static void opened(Process *process, Link *link) {
    Server *server = ((Daemon *)process)->server;
    Credentials credentials = {
        .is_operator = true, .name = link->dialler_name, link->is_sessionless};
    if (link->port == PORT_CLIENTS)
        link->handle = server_client_opened(server, link, &credentials);
    else
        link->handle = server_peer_opened(server, link);
}

static void take_request(Daemon *daemon, Link *link, Bytes payload) {
    static Arena arena; // Keeps its one block from run to run.
    if (timeline.trace)
        trace_frame(daemon->process.name, link->dialler_name, &enq__request__descriptor, payload);
    const Enq__Request *request = codec_unpack_request(payload, &arena);
    REQUIRE(request);
    server_client_request(daemon->server, link->handle, request);
    arena_reset(&arena);
}

static void take_peer_frame(Daemon *daemon, Link *link, Bytes payload) {
    Arena arena = {0};
    payload = tamper(&daemon->tampering, payload, &arena);
    if (payload.len > 0) {
        daemon_sees_peer_frame(daemon, link, payload);
        server_peer_frame(daemon->server, link->handle, payload);
    }
    arena_free(&arena);
}

static size_t received(Process *process, Link *link, Bytes input) {
    Daemon *daemon = (Daemon *)process;
    Bytes rest = input, payload;
    while (link->process && frame_next(&rest, PEER_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE) {
        if (link->port == PORT_CLIENTS)
            take_request(daemon, link, payload);
        else
            take_peer_frame(daemon, link, payload);
    }
    if (link->process && link->port == PORT_REPLICATORS && rest.len > 0)
        server_peer_heard(daemon->server, link->handle);
    return input.len - rest.len;
}

static void broke(Process *process, Link *link) {
    Server *server = ((Daemon *)process)->server;
    if (link->port == PORT_CLIENTS)
        server_client_closed(server, link->handle);
    else
        server_peer_closed(server, link->handle);
}

// So a step that is too long gets the server deposed.
static void take_time_for_work(Daemon *daemon) {
    uint64_t spent_ns = server_spent_ns(daemon->server);
    if (daemon->effort.leads && spent_ns > daemon->spent_ns)
        process_block(&daemon->process,
                      (spent_ns - daemon->spent_ns) * cluster.layout.work_scale / NS_PER_US);
}

static uint64_t end_pass(Process *process) {
    Daemon *daemon = (Daemon *)process;
    if (process_takes_stop_signal(process))
        server_stop(daemon->server);
    effort_look(daemon->server, &daemon->effort);
    uint64_t next_us = server_end_pass(daemon->server);
    take_time_for_work(daemon);
    effort_look(daemon->server, &daemon->effort);
    process->exiting = server_has_stopped(daemon->server);
    daemon_schedule_disk(daemon);
    return next_us;
}

const Program SERVER_PROGRAM = {start,  daemon_die, release, begin_pass,
                                opened, received,   broke,   end_pass};
