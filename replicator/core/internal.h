// The data that the parts of the replicator's core share. docs/replication.md gives the rules.
#pragma once

#include "common/base/limits.h"
#include "common/files/backup.h"
#include "common/files/state_dir.h"
#include "common/state/channel.h"
#include "common/state/link_timer.h"
#include "replicator/core/replicator.h"

#include <inttypes.h>

#define LOG(replicator, level, ...)                                                                \
    platform_log((replicator)->files.platform, LOG_TOPIC_ROLE, LOG_##level##_LEVEL, __VA_ARGS__)

// The latest enq.ServerView from a host.
typedef struct {
    uint64_t process; // 0 until the server has greeted.
    bool shares_machine;
    Record record;
    Record table;
    uint64_t grant;
    uint64_t grant_seen;
    bool asks;
    bool has_spare;
    bool arbiter;
    bool may_have_forgotten;
    uint64_t token_ceiling;
    uint32_t longest_lease_ms;
    int64_t expiry_s;
    char disk_problem[REASON_BYTES];
} ServerView;

// The stream to a standby.
typedef struct {
    uint64_t streams_sent; // On this link.
    bool is_streaming;
    bool is_indexed;
    uint64_t lag_batches;
    uint64_t rests_until_us; // Only a grant starts a stream before then.
} Relay;

typedef struct {
    const char *name;
    Channel channel;
    ServerView view;
    Relay relay;
    bool refused;        // The last dial was.
    uint64_t grant_sent; // On this link.
} Host;

// Kept in the state directory: see enq.ReplicatorMemory.
typedef struct {
    uint64_t identity;
    bool is_replica;
    uint64_t table_id;
    uint64_t granted; // No older epoch is acknowledged.
    uint64_t active;  // No older table is taken.
    char grantee_host[HOST_BYTES_MAX + 1];
    uint64_t grantee_process;
    Record prepared;
    Record inherited; // What it was prepared from, until its first acknowledgement as the replica.
    Record successor;
    uint64_t token_ceiling;
    uint32_t longest_lease_ms;
    uint64_t machine, boot;
    Enq__RecordKeeper keeper;
} Memory;

// The stream from the one server that this replicator follows.
typedef struct {
    Host *host; // NULL if there is none.
    Record table;
    State *incoming; // A snapshot that is not whole yet.
    bool owes_ack;
    bool is_recounting;
    uint64_t recounted_batch;
    uint64_t backed_up_sent;
    Record preparing; // An adoption that waits for the backup file.
} Source;

typedef struct {
    const Host *invited; // To ask for a recovery without an operator, or NULL.
    uint64_t rests_until_us;
    char obstacle[REASON_BYTES]; // What was wrong with the backup file at the last try.
} Recovery;

struct Replicator {
    ReplicatorSettings settings;
    Files files;
    LinkTimer timer;
    Arena arena;
    uint64_t process;
    uint64_t decide_at_us; // Events that bear on a decision set it to 0.
    bool leaving;          // It was told to stop.
    uint64_t leave_by_us;
    bool stopping; // It has left, and reads nothing more.
    bool saved;

    StateDir *dir;
    Memory memory;
    Memory stored; // Differs from `memory` only between a change and memory_sync.

    State *copy; // Whole, or NULL.

    Backup *backup;
    bool backup_follows;
    Source source;
    Buffer to_relay; // The frames of the batches that this pass has applied to the copy.

    Host hosts[SERVER_HOSTS_MAX];
    uint64_t grantee_heard_us;
    uint64_t grantee_timeout_us;   // Of its link, which may have broken since.
    unsigned unfinished_takeovers; // Grants since the last acknowledgement.
    uint64_t granted_us;
    bool confirmed;  // Since this process started, it has learnt that it still is the replica.
    bool is_at_home; // Most servers in its reach are of its own cluster.
    bool loss;
    Recovery recovery;
    // No lease was renewed after the first, or for as long before it as the second says.
    uint64_t acknowledged_us, quiet_before_start_us;
    char waiting_for[REASON_BYTES];
};

#define EACH_HOST(replicator, host)                                                                \
    for (Host * (host) = (replicator)->hosts;                                                      \
         (host) < (replicator)->hosts + (replicator)->settings.server_host_count; (host)++)

static inline uint64_t replicator_random(Replicator *replicator) {
    return replicator->files.platform->random(replicator->files.platform);
}
