// The real server and replicator cores, each in a simulated process with a disk of its own.
#pragma once

#include "enqserver/core/server.h"
#include "replicator/core/replicator.h"
#include "tests/sim/world/arbiter.h"
#include "tests/sim/world/effort.h"
#include "tests/sim/world/tampering.h"
#include "tests/unit/files/memory_disk.h"

enum {
    FAILOVER_MS = 500,
    NS_PER_US = 1000,
};

#define STORE_PATH "store"
#define BACKUP_PATH "backup"

typedef enum {
    DEPLOYMENT_STORE,
    DEPLOYMENT_PAIR,      // The record is in each server's state directory.
    DEPLOYMENT_PACEMAKER, // An arbiter holds the record, and would start a server.
    DEPLOYMENT_ETCD,      // An arbiter holds the record.
    DEPLOYMENT_COUNT,
} Deployment;

typedef struct {
    Deployment deployment;
    unsigned server_count; // From HOST_A on. Any host may run a replicator.
    uint32_t lease_ms;     // Also the longest permitted.
    bool settings_differ;  // Each start draws a lower lease and a lower timeout.
    size_t snapshot_chunk_bytes, backlog_bytes_max;
    size_t compaction_step_bytes, compaction_growth_bytes;
    uint64_t disk_us_max; // For each half of a job in the background.
    uint32_t slice_ns;    // 0 for the server's own.
    uint32_t work_scale;  // A server's work takes that many times what it counts for it.
} Layout;

// How much work, as the server counts it, fits well into any failover timeout.
uint64_t layout_step_ns(const Layout *layout);

typedef struct {
    Link *link;
    uint64_t due_us, delay_us;
} Dial;

typedef struct {
    Process process;
    MemoryDisk *disk;
    MemoryDisk *doomed_disk; // What a dying process goes on writing to.
    bool disk_step_is_due;

    uint64_t sync_us;                       // Above 0 while its disk is slow.
    uint32_t failover_timeout_ms, lease_ms; // For its next start.

    Server *server;
    ArbiterClient arbiter;
    Tampering tampering;
    bool was_tampered_with; // Since it started.
    Effort effort;
    uint64_t spent_ns; // At the start of this pass.

    Replicator *replicator;
    Dial dials[HOSTS_MAX];
} Daemon;

typedef struct {
    Layout layout;
    Daemon servers[HOSTS_MAX], replicators[HOSTS_MAX];
    uint64_t followed_epoch; // The highest in which a replica has acknowledged anything.
    bool disks_have_failed;
    uint64_t power_cuts[HOSTS_MAX],
        power_cut_us[HOSTS_MAX]; // A host boots at once, at the earliest.
    uint64_t copied_token;       // The highest that a replicator's whole copy has ever held.
} Cluster;

extern Cluster cluster;
extern const char *const HOST_NAMES[HOSTS_MAX];

// Starts nothing yet.
void cluster_begin(Layout layout);
void cluster_end(void);

static inline bool has_arbiter(void) {
    return cluster.layout.deployment >= DEPLOYMENT_PACEMAKER;
}

const char *deployment_name(Deployment deployment);
bool is_server(const Process *process);
bool is_replicator(const Process *process);
// Or at least a replicator that believes so.
bool runs_the_replica(Machine host);

// Kills its processes without a word to anyone, and loses what they had not synced.
void host_cut_power(Machine host);
// Both kill the daemon first.
void daemon_wipe(Daemon *daemon);
void daemon_lose_file(Daemon *daemon, const char *path);

typedef enum {
    DISK_SOUND,
    DISK_FULL,
    DISK_READ_ONLY,
    DISK_FORGETFUL, // It fails to sync a directory, so nobody knows if a renaming will last.
    DISK_STATES,
} DiskState;

void daemon_set_disk(Daemon *daemon, DiskState state);
bool daemon_disk_is_sound(const Daemon *daemon);
// For a server. It lasts until the next call, or until the server ends.
void daemon_tamper(Daemon *daemon, Tampering tampering);

// For the two programs.
extern const Program SERVER_PROGRAM, REPLICATOR_PROGRAM;
void daemon_prepare_start(Daemon *daemon);
Files daemon_files(Daemon *daemon);

void daemon_die(Process *process);
void daemon_release_disk(Daemon *daemon);
void daemon_schedule_disk(Daemon *daemon);
// Traces a message that it is about to read, unless it is a ping. All but views are steps.
void daemon_sees_peer_frame(Daemon *daemon, Link *link, Bytes payload);
