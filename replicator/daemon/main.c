// enqreplicator: the replicator's core on libuv.
#include "replicator/daemon/boot.h"
#include "replicator/daemon/dialer.h"
#include "replicator/daemon/local_socket.h"

static const DaemonKind kind = {
    .program = PROGRAM_REPLICATOR,
    .name = "enqreplicator",
    .help = "The replication server. It dials every host in enq/serverhost, keeps the second copy\n"
            "of the lock table, and decides which server serves. For example:\n\n"
            "  enqreplicator enq/serverhost=127.0.0.1,127.0.0.2\n",
    .log_files = {"dev_enrepsrv", "dev_enrepsrv", "dev_enrepsrv"},
};

static void begin_pass(void *replicator, Instant now) {
    replicator_set_time(replicator, now);
}

static uint64_t end_pass(void *replicator) {
    return replicator_end_pass(replicator);
}

static void stop(void *replicator) {
    replicator_stop(replicator);
}

static bool has_stopped(void *replicator) {
    return replicator_has_stopped(replicator);
}

static void reconfigure(void *replicator, const Config *config) {
    replicator_set_max_lease(replicator, config->max_lease_ms);
}

static void check_hosts(const Daemon *daemon) {
    const HostList *hosts = &daemon->config->hosts;
    for (size_t index = 0; index < hosts->count; index++) {
        dialer_check_host(daemon, hosts->names[index]);
        for (size_t earlier = 0; earlier < index; earlier++)
            if (strcasecmp(hosts->names[earlier], hosts->names[index]) == 0)
                daemon_exit(daemon, EXIT_BAD_SETTING,
                            "enq/serverhost: %s stands twice, but all servers share "
                            "enq/replicatorport: give each an address of its own",
                            hosts->names[index]);
    }
}

int main(int argc, char **argv) {
    Daemon daemon;
    daemon_configure(&daemon, &kind, argc, argv);
    const Config *config = daemon.config;
    check_hosts(&daemon);
    daemon_open(&daemon);
    daemon_claim_file(&daemon, "enque/backup_file", config->backup_file);

    ReplicatorSettings settings = {
        .host = config->hostname,
        .state_dir = config->state_dir,
        .backup_path = config->backup_file,
        .server_hosts = config->hosts.names,
        .server_host_count = config->hosts.count,
        .hosts_for_clients = config_hosts_for_clients(config),
        .failover_timeout_ms = config->failover_timeout_ms,
        .max_lease_ms = config->max_lease_ms,
        .snapshot_chunk_bytes = SNAPSHOT_CHUNK_BYTES,
        .standby_lag_bytes_max = STANDBY_LAG_BYTES_MAX,
        .boot = boot_read(config->hostname),
        .replicator_port = config->replicator_port,
    };
    Replicator *replicator = replicator_new(&settings, daemon.files, instant_now());
    LocalSocket local;
    local_socket_open(&local, &daemon, replicator);
    Dialer dialers[SERVER_HOSTS_MAX];
    for (size_t index = 0; index < config->hosts.count; index++)
        dialer_start(&dialers[index], &daemon, replicator, index, config->hosts.names[index]);

    daemon_run(
        &daemon,
        (DaemonCore){{begin_pass, end_pass, replicator}, stop, has_stopped, reconfigure, NULL});

    for (size_t index = 0; index < config->hosts.count; index++)
        dialer_close(&dialers[index]);
    local_socket_close(&local);
    replicator_free(replicator);
    return daemon_close(&daemon);
}
