#include "common/config/settings.h"

#include "common/base/memory.h"

#include <pwd.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_LEASE_MS = 30000,
    HOUR_MS = 3600 * 1000,
};

static const char *own_instance(Config *config, Program program) {
    (void)program;
    return profile_format(&config->profile, "%02u", config->instance);
}

static const char *instance_server_port(Config *config, Program program) {
    (void)program;
    return profile_format(&config->profile, "32%02u", config->server_instance);
}

static const char *instance_replicator_port(Config *config, Program program) {
    (void)program;
    return profile_format(&config->profile, "33%02u", config->server_instance);
}

static const char *machine_name(Config *config, Program program) {
    (void)program;
    char name[HOST_BYTES_MAX + 1] = "";
    gethostname(name, HOST_BYTES_MAX);
    return profile_format(&config->profile, "%s", name);
}

static const char *replication_for_arbiter(Config *config, Program program) {
    return config->arbiter == ARBITER_NONE && program != PROGRAM_REPLICATOR ? "store" : "tcp";
}

static const char *state_home(Config *config) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        return state;
    if (!home || !*home) {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? profile_format(&config->profile, "%s/.local/state", home) : "/var/lib";
}

// Processes that can run side by side get a directory each. An installation names a root instead,
// and its directories then stay the same when an address changes.
static const char *own_state_dir(Config *config, Program program) {
    bool is_server = program == PROGRAM_SERVER;
    if (config->state_root)
        return profile_format(&config->profile, "%s/%s%02u", config->state_root,
                              is_server ? "server" : "replicator", config->instance);
    return profile_format(&config->profile, "%s/enq/%s-%02u-%s-%u", state_home(config),
                          is_server ? "server" : "replicator", config->instance, config->listen,
                          is_server ? config->server_port : config->replicator_port);
}

static const char *file_in(Config *config, const char *directory, const char *name) {
    return directory ? profile_format(&config->profile, "%s/%s", directory, name) : NULL;
}

static const char *store_in_state_dir(Config *config, Program program) {
    (void)program;
    return file_in(config, config->state_dir, "store");
}

static const char *backup_in_state_dir(Config *config, Program program) {
    (void)program;
    return file_in(config, config->state_dir, "backup");
}

static const char *ca_in_tls_dir(Config *config, Program program) {
    (void)program;
    return file_in(config, config->tls_dir, TLS_CA_FILE);
}

static const char *cert_in_tls_dir(Config *config, Program program) {
    (void)program;
    return file_in(config, config->tls_dir, TLS_CERT_FILE);
}

static const char *key_in_tls_dir(Config *config, Program program) {
    (void)program;
    return file_in(config, config->tls_dir, TLS_KEY_FILE);
}

static const char *lease_within_maximum(Config *config, Program program) {
    (void)program;
    if (config->max_lease_ms >= DEFAULT_LEASE_MS)
        return profile_format(&config->profile, "%ds", DEFAULT_LEASE_MS / 1000);
    return profile_format(&config->profile, "%ums", config->max_lease_ms);
}

// A hand-over between threads costs two wake-ups, which pays only with cores to spare.
static const char *threads_for_cores(Config *config, Program program) {
    (void)program;
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return profile_format(&config->profile, "%d", cores < 8 ? 0 : MIN_OF(cores / 4, 4));
}

static const char *instance_etcd_key(Config *config, Program program) {
    (void)program;
    return profile_format(&config->profile, "/enq/%02u/record", config->server_instance);
}

#define FIELD(name) offsetof(Config, name)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
const Setting settings[] = {
    {{"SAPSYSTEM"}, read_number, FIELD(instance),
     "This instance's number", .fixed_default = "00", .most = 99},
    {{"enq/serverinst", "enque/serverinst"}, read_number, FIELD(server_instance),
     "The server's instance number", .derived_default = own_instance, .most = 99},
    {{"enq/serverport"}, read_number, FIELD(server_port),
     "The server's port for clients",
     .derived_default = instance_server_port, .least = 1, .most = UINT16_MAX},
    {{"enq/replicatorport", "enque/encni/repl_port"}, read_number, FIELD(replicator_port),
     "The server's port for replicators",
     .derived_default = instance_replicator_port, .least = 1, .most = UINT16_MAX},
    {{"enq/serverhost", "enque/serverhost"}, read_hosts, FIELD(hosts),
     "Every host where a server may run", .fixed_default = "127.0.0.1"},
    {{"enq/listen"}, read_host, FIELD(listen),
     "The address that this server binds", .fixed_default = "127.0.0.1", .is_servers = true},
    {{"enq/hostname"}, read_text, FIELD(hostname),
     "This machine's name", .derived_default = machine_name},

    {{"enq/arbiter"}, read_choice, FIELD(arbiter),
     "Who holds the record: none, cib or etcd",
     .fixed_default = "none", WORDS("none", "cib", "etcd"), .is_servers = true},
    {{"enq/replication", "enque/server/replication", "enq/server/replication/enable"},
     read_replication, FIELD(replication),
     "Where the second copy is: store or tcp",
     .derived_default = replication_for_arbiter, WORDS("store", "tcp")},
    {{"enq/failover_timeout"}, read_milliseconds, FIELD(failover_timeout_ms),
     "How long a silent server keeps its role",
     .fixed_default = "500ms", .least = 20, .most = HOUR_MS, .unit = "ms"},

    {{"enq/state_root"}, read_path, FIELD(state_root),
     "Holds the state directories serverNN and replicatorNN", .may_be_empty = true},
    {{"enq/state_dir"}, read_path, FIELD(state_dir),
     "This process's own directory", .derived_default = own_state_dir},
    {{"enq/store"}, read_path, FIELD(store),
     "The store's file", .derived_default = store_in_state_dir, .is_servers = true},
    {{"enque/backup_file"}, read_path, FIELD(backup_file),
     "The file of the durable locks", .derived_default = backup_in_state_dir, .may_be_empty = true},

    {{"enque/table_size", "enqueue/table_size"}, read_bytes, FIELD(table_bytes),
     "The table's memory, in KB",
     .fixed_default = "262144", .least = 16 * KIB, .most = (uint64_t)256 * KIB * MIB, .unit = "KB",
     .is_live = true, .is_servers = true},
    {{"enq/quota_percent"}, read_number, FIELD(quota_percent),
     "The share of the table that one holder may fill",
     .fixed_default = "50", .least = 1, .most = 100, .is_live = true, .is_servers = true},
    {{"enq/max_lease"}, read_milliseconds, FIELD(max_lease_ms),
     "The longest lease, and the quarantine after a loss",
     .fixed_default = "60s", .least = LEASE_MS_MIN, .most = HOUR_MS, .unit = "s", .is_live = true},
    {{"enq/lease"}, read_milliseconds, FIELD(lease_ms),
     "The lease of a session that asks for none",
     .derived_default = lease_within_maximum, .least = LEASE_MS_MIN, .most = HOUR_MS, .unit = "s",
     .is_live = true, .is_servers = true},
    {{"enq/max_connections"}, read_number, FIELD(max_connections),
     "Clients' connections", .fixed_default = "16384", .least = 1, .most = CONNECTIONS_MAX,
     .is_servers = true},
    {{"enque/server/threadcount"}, read_number, FIELD(io_threads),
     "Threads for clients' sockets", .derived_default = threads_for_cores, .most = IO_THREADS_MAX,
     .is_servers = true},

    {{"enq/log_dir"}, read_path, FIELD(log_dir),
     "Where logs go instead of standard error", .may_be_empty = true},
    {{"enq/log_level"}, read_choice, FIELD(log_level),
     "The least level logged: debug, info, warning or error",
     .fixed_default = "info", WORDS("debug", "info", "warning", "error"), .is_live = true},

    {{"enq/security"}, read_choice, FIELD(security),
     "tls, or none for plain TCP beyond loopback", .fixed_default = "tls", WORDS("tls", "none")},
    {{"enq/tls/dir"}, read_path, FIELD(tls_dir),
     "A directory with ca.pem, cert.pem and key.pem", .may_be_empty = true},
    {{"enq/tls/ca"}, read_path, FIELD(tls.ca),
     "The authority's certificate", .derived_default = ca_in_tls_dir, .may_be_empty = true},
    {{"enq/tls/cert"}, read_path, FIELD(tls.cert),
     "This program's certificate", .derived_default = cert_in_tls_dir, .may_be_empty = true},
    {{"enq/tls/key"}, read_path, FIELD(tls.key),
     "Its private key", .derived_default = key_in_tls_dir, .may_be_empty = true},

    {{"enq/etcd/endpoints"}, read_text, FIELD(etcd_endpoints),
     "etcd's URLs, comma-separated", .may_be_empty = true, .is_servers = true},
    {{"enq/etcd/key"}, read_text, FIELD(etcd_key),
     "The record's key in etcd", .derived_default = instance_etcd_key, .is_servers = true},
    {{"enq/etcd/credentials"}, read_path, FIELD(etcd_credentials),
     "A file with NAME:PASSWORD, for etcd's users", .may_be_empty = true, .is_servers = true},
    {{"enq/etcd/ca"}, read_path, FIELD(etcd_tls.ca),
     "The certificate of etcd's authority", .may_be_empty = true, .is_servers = true},
    {{"enq/etcd/cert"}, read_path, FIELD(etcd_tls.cert),
     "The certificate shown to etcd", .may_be_empty = true, .is_servers = true},
    {{"enq/etcd/cert_key"}, read_path, FIELD(etcd_tls.key),
     "Its private key", .may_be_empty = true, .is_servers = true},
};
// clang-format on

const size_t setting_count = ARRAY_COUNT(settings);
