// The settings of a program: its command line, over its profile, over the DEFAULT.PFL beside that.
#pragma once

#include "common/base/limits.h"
#include "common/base/platform.h"
#include "common/config/profile.h"
#include "common/net/tls.h"

typedef enum {
    PROGRAM_SERVER,
    PROGRAM_REPLICATOR,
    PROGRAM_TOOL, // Its default state directory is the replicator's, whose socket it may want.
} Program;

typedef enum {
    REPLICATION_STORE,
    REPLICATION_TCP,
} Replication;

typedef enum {
    ARBITER_NONE,
    ARBITER_CIB,
    ARBITER_ETCD,
} ArbiterKind;

typedef enum {
    SECURITY_TLS,  // Beyond loopback, and wherever certificates are configured.
    SECURITY_NONE, // Never.
} Security;

typedef struct {
    const char *names[SERVER_HOSTS_MAX]; // Without brackets or port.
    uint32_t ports[SERVER_HOSTS_MAX];    // For clients.
    size_t count;
} HostList;

// One row of `enqctl config`.
typedef struct {
    const char *key;
    const char *value; // Expanded. Empty if unset.
    const char *meaning;
    const Entry *origin; // NULL for a default.
} EffectiveSetting;

// A path or text that is not set is NULL.
typedef struct {
    uint32_t instance;
    uint32_t server_instance;
    HostList hosts;
    const char *servers; // The same as "HOST:PORT,[IPV6]:PORT", for libenq.
    const char *listen;
    const char *hostname;
    uint32_t server_port;
    uint32_t replicator_port;
    Replication replication;
    const char *state_root;
    const char *state_dir;
    const char *store;
    const char *backup_file;
    uint64_t table_bytes;
    uint32_t quota_percent;
    uint32_t failover_timeout_ms;
    uint32_t lease_ms;
    uint32_t max_lease_ms;
    uint32_t max_connections;
    uint32_t io_threads;
    const char *log_dir;
    LogLevel log_level;
    Security security;
    const char *tls_dir;
    TlsFiles tls; // All three, or all NULL for plain TCP.
    ArbiterKind arbiter;
    const char *etcd_endpoints; // Comma-separated URLs.
    const char *etcd_key;
    const char *etcd_credentials; // A file with NAME:PASSWORD.
    TlsFiles etcd_tls;            // Each may be NULL.

    EffectiveSetting *settings;
    size_t setting_count;
    Profile profile; // Owns the memory, and lists the problems.
} Config;

// Whether an argument is `pf=PROFILE` or `KEY=VALUE`.
bool config_is_assignment(const char *argument);

// Reads `pf=PROFILE` and `KEY=VALUE` arguments; of two for one key the later wins. Always returns
// a Config, with the default in place of each bad value: ask config_report whether to use it.
// A tool passes -H as enq/serverhost and -I as enq/serverinst.
Config *config_load(Program program, const char *const *arguments, size_t count);
// The same from entries already read. Takes the profile over.
Config *config_from_profile(Program program, Profile profile);
void config_free(Config *config);

// By our key or by SAP's; NULL if there is no such setting.
const EffectiveSetting *config_find(const Config *config, const char *key);
// `servers`, or NULL if it would lead no client to another server.
const char *config_hosts_for_clients(const Config *config);
// The key that `typed` may have meant, or NULL.
const char *config_suggest(const char *typed);

// Writes which of a daemon's settings differ, comma-separated: the `live` ones, which a reload
// changes, as KEY = VALUE, or else the keys of the others.
void config_list_changes(const Config *before, const Config *after, Program program, bool live,
                         char *list, size_t size);

// Prints errors and warnings on standard error. False if there is an error: exit with 2.
bool config_report(const Config *config, const char *program_name);
