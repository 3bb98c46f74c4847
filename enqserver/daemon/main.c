// enqserver: the server's core on libuv.
#include "enqserver/arbiter/arbiters.h"
#include "enqserver/daemon/clients.h"
#include "enqserver/daemon/peer_listener.h"

#include <stdlib.h>

static const DaemonKind kind = {
    .program = PROGRAM_SERVER,
    .name = "enqserver",
    .help =
        "The enqueue server. Alone, it keeps the second copy of its locks in a file. With\n"
        "enq/replication=tcp it stands by until an enqreplicator lets it serve. For example:\n\n"
        "  enqserver\n"
        "  enqserver enq/replication=tcp enq/listen=127.0.0.2\n",
    .log_files = {"dev_enqsrv", "dev_enqwork", "dev_enqio_0"},
};

typedef struct {
    Daemon daemon;
    ServerSettings settings;
    Arbiter *arbiter;
    Server *server;
    Clients *clients;
    PeerListener peers;
} Driver;

static void begin_pass(void *context, Instant now) {
    server_set_time(((Driver *)context)->server, now);
}

static uint64_t end_pass(void *context) {
    Driver *driver = context;
    server_set_time(driver->server, instant_now()); // So that it can tell how long its work took.
    uint64_t due_us = server_end_pass(driver->server);
    clients_end_pass(driver->clients);
    return due_us;
}

static void stop(void *context) {
    server_stop(((Driver *)context)->server);
}

static bool has_stopped(void *context) {
    return server_has_stopped(((Driver *)context)->server);
}

static void take_live_settings(ServerSettings *settings, const Config *config) {
    settings->table_bytes = config->table_bytes;
    settings->quota_percent = config->quota_percent;
    settings->lease_ms = config->lease_ms;
    settings->max_lease_ms = config->max_lease_ms;
}

static void reconfigure(void *context, const Config *config) {
    Driver *driver = context;
    take_live_settings(&driver->settings, config);
    server_reconfigure(driver->server, &driver->settings);
}

static Expiry first_client_expiry(void *context) {
    return clients_first_expiry(((Driver *)context)->clients);
}

static void on_arbiter_answer(void *context, Record current, const char *problem) {
    Driver *driver = context;
    loop_enter(&driver->daemon.loop);
    loop_wake(&driver->daemon.loop);
    server_arbiter_answered(driver->server, current, problem);
}

static void start_core(Driver *driver) {
    Daemon *daemon = &driver->daemon;
    const Config *config = daemon->config;
    bool has_store = config->replication == REPLICATION_STORE;
    if (has_store) {
        daemon_claim_file(daemon, "enq/store", config->store);
        daemon_claim_file(daemon, "enque/backup_file", config->backup_file);
    }
    driver->arbiter = arbiter_new(&daemon->loop.uv, config, on_arbiter_answer, driver);
    if (!driver->arbiter && config->arbiter != ARBITER_NONE)
        daemon_exit(daemon, EXIT_BAD_SETTING, "enq/arbiter: it cannot be set up");
    driver->settings = (ServerSettings){
        .host = config->hostname,
        .hosts = config_hosts_for_clients(config),
        .state_dir = config->state_dir,
        .store_path = has_store ? config->store : NULL,
        .backup_path = has_store ? config->backup_file : NULL,
        .store_is_shared = config->hosts.count > 1,
        .failover_timeout_ms = config->failover_timeout_ms,
        .snapshot_chunk_bytes = SNAPSHOT_CHUNK_BYTES,
        .backlog_bytes_max = BACKLOG_BYTES_MAX,
        .replicator_port = config->replicator_port,
        .arbiter_name = config_find(config, "enq/arbiter")->value,
        .etcd_key = config->arbiter == ARBITER_ETCD ? config->etcd_key : NULL,
    };
    take_live_settings(&driver->settings, config);
    driver->server = server_new(&driver->settings, daemon->files, driver->arbiter, instant_now());
}

static void log_ports(Daemon *daemon, Capacity capacity) {
    const Config *config = daemon->config;
    platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL,
                 "listening on %s port %u%s, for %zu clients with %u I/O threads", config->listen,
                 config->server_port, daemon->tls ? " with TLS" : "", capacity.connections,
                 config->io_threads);
    if (config->replication == REPLICATION_TCP)
        platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL,
                     "listening on %s port %u for replicators", config->listen,
                     config->replicator_port);
    if (capacity.connections < config->max_connections)
        platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "the hard limit on open files keeps clients below enq/max_connections (%u)",
                     config->max_connections);
}

int main(int argc, char **argv) {
    Driver driver = {0};
    Daemon *daemon = &driver.daemon;
    daemon_configure(daemon, &kind, argc, argv);
    Capacity capacity = capacity_within_descriptor_limit(daemon);
    Ports ports = ports_open(daemon);
    daemon_open(daemon);
    log_ports(daemon, capacity);
    start_core(&driver);
    // On a single core it would only keep the others from answering.
    daemon->loop.lingers = uv_available_parallelism() > 1;
    driver.clients = clients_open(daemon, driver.server, ports.clients, capacity);
    if (ports.peers >= 0)
        peer_listener_open(&driver.peers, daemon, driver.server, ports.peers);

    daemon_run(
        daemon,
        (DaemonCore){
            {begin_pass, end_pass, &driver}, stop, has_stopped, reconfigure, first_client_expiry});

    if (ports.peers >= 0)
        peer_listener_close(&driver.peers);
    clients_close(driver.clients);
    arbiter_free(driver.arbiter, daemon->config);
    server_free(driver.server);
    int status = daemon_close(daemon);
    clients_free(driver.clients);
    return status;
}
