// What enqserver and enqreplicator share around their cores: settings, certificates, the log,
// signals, the claim on their files, and the loop.
#pragma once

#include "common/daemon/audit.h"
#include "common/daemon/reload.h"
#include "common/files/files.h"
#include "common/log/log.h"
#include "common/net/loop.h"
#include "common/state/upkeep.h"

enum {
    EXIT_BAD_SETTING = 2,
    SIGNAL_COUNT = 3,
    // How long a start waits for a port or a lock, which a process that was just killed may hold.
    PREDECESSOR_WAIT_MS = 1000,
    PREDECESSOR_POLL_MS = 5,
};

typedef struct {
    Program program;
    const char *name;
    const char *help; // Between the usage line and the list of settings.
    const char *log_files[LOG_TOPIC_COUNT];
} DaemonKind;

// The core, as the loop drives it.
typedef struct {
    LoopOwner passes;
    void (*stop)(void *context);
    bool (*has_stopped)(void *context);
    // Takes the live settings of a reloaded profile, which it must not keep.
    void (*reconfigure)(void *context, const Config *config);
    Expiry (*first_client_expiry)(void *context); // May be NULL.
} DaemonCore;

typedef struct {
    Platform platform;
    const DaemonKind *kind;
    const char *const *arguments;
    size_t argument_count;
    Config *config;                    // As at the start, whatever was reloaded.
    _Atomic uint32_t longest_lease_ms; // The highest enq/max_lease since the start.
    TlsContext *tls;                   // NULL for plain TCP.
    Log *log;
    Loop loop;
    Files files;
    DaemonCore core;
    uv_signal_t signals[SIGNAL_COUNT];
    Audit audit;
    Reload reload;
    Upkeep upkeep;
    bool is_stopping;
} Daemon;

// Reads the settings and the certificates, or exits. Changes no file.
void daemon_configure(Daemon *daemon, const DaemonKind *kind, int argc, char **argv);
// Exits with EXIT_BAD_SETTING unless the settings allow a link at this address.
void daemon_require_security(const Daemon *daemon, const char *key, const struct sockaddr *address);
bool daemon_may_use_address(const Daemon *daemon, const struct sockaddr *address);
// For the time before the log is open.
__attribute__((format(printf, 3, 4))) _Noreturn void daemon_exit(const Daemon *daemon, int status,
                                                                 const char *format, ...);

// Claims the state directory, and opens the log and the loop; or exits.
void daemon_open(Daemon *daemon);
// Keeps every other process from writing `path` while this one lives; or exits.
void daemon_claim_file(const Daemon *daemon, const char *key, const char *path);
// A listening socket in the state directory, for the daemon's user alone; or exits.
int daemon_listen_locally(Daemon *daemon, int directory, const char *name);

// Tells systemd that it is ready, and returns once a signal has stopped the core.
void daemon_run(Daemon *daemon, DaemonCore core);
// Once the core is freed and the program's own handles are closing. Returns the exit status.
int daemon_close(Daemon *daemon);
