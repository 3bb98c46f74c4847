// The replication server's decisions. Events and the time go in; effects come out through Platform
// and Disk. One thread makes every call.
//
// The driver keeps dialling every server host that has no link, a link that the core closed
// included. Its loop pass is: replicator_set_time, the events, replicator_end_pass, then one write
// per link.
#pragma once

#include "common/base/instant.h"
#include "common/files/files.h"
#include "common/state/upkeep.h"

typedef struct Replicator Replicator;

typedef struct {
    uint64_t machine, id; // Both 0 if they are unknown.
    uint64_t up_us;       // At the replicator's start.
} Boot;

// The strings must outlive the replicator.
typedef struct {
    const char *host; // This machine's name.
    const char *state_dir;
    const char *backup_path;
    const char *const *server_hosts; // Events name a host by its index here.
    size_t server_host_count;
    const char *hosts_for_clients; // The same as HOST:PORT[,...], or NULL.
    uint32_t failover_timeout_ms;
    uint32_t max_lease_ms;
    size_t snapshot_chunk_bytes;  // SNAPSHOT_CHUNK_BYTES, or less in a test.
    size_t standby_lag_bytes_max; // STANDBY_LAG_BYTES_MAX, or less in a test.
    Boot boot;
    uint32_t replicator_port; // Only for the status.
} ReplicatorSettings;

// Reads the state directory.
Replicator *replicator_new(const ReplicatorSettings *settings, Files files, Instant now);
// Has no effects, so it also serves to clean up after a simulated crash.
void replicator_free(Replicator *replicator);

void replicator_set_max_lease(Replicator *replicator, uint32_t max_lease_ms);
void replicator_set_time(Replicator *replicator, Instant now);
// As server_end_pass.
uint64_t replicator_end_pass(Replicator *replicator);

void replicator_connected(Replicator *replicator, size_t host, Link *link);
// The host answered the dial with "connection refused": no server runs there.
void replicator_dial_refused(Replicator *replicator, size_t host);
// Part of a long frame has arrived, which shows that the other side is alive.
void replicator_heard(Replicator *replicator, size_t host);
void replicator_frame(Replicator *replicator, size_t host, Bytes payload);
void replicator_disconnected(Replicator *replicator, size_t host);

// Begins a clean stop, for which the replica first waits to be relieved.
// Go on with passes until replicator_has_stopped.
void replicator_stop(Replicator *replicator);
bool replicator_has_stopped(const Replicator *replicator);

// For the socket in the state directory.
typedef struct {
    uint64_t identity;
    bool is_replica;
    bool is_following; // A server streams to it, and the copy is whole.
    const State *copy; // NULL without a whole copy. Valid until the next event.
    const char *waiting_for;
} ReplicatorReport;

ReplicatorReport replicator_report(const Replicator *replicator);
// With its servers as the connected. NULL if the platform has none.
Enq__Upkeep *replicator_upkeep(Replicator *replicator, Arena *arena);
