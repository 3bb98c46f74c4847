// The replication stream as a real replicator reads it.
#include "common/base/limits.h"
#include "replicator/core/replicator.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/stand.h"

// What the stand's random numbers make them.
enum {
    IDENTITY = 2,
    FOUNDED_TABLE = 4,
};

static Replicator *replicator;

static void open_link(unsigned link) {
    replicator_connected(replicator, link, &stand.links[link]);
}

static void take_frame(unsigned link, Bytes payload) {
    replicator_frame(replicator, link, payload);
}

static void broke(unsigned link) {
    replicator_disconnected(replicator, link);
    if (link % 2 == 0)
        replicator_dial_refused(replicator, link);
}

static void pass(void) {
    replicator_set_time(replicator, stand.now);
    replicator_end_pass(replicator);
}

static void stop(void) {
    replicator_stop(replicator);
}

void fuzz_one(Bytes input) {
    static const char *const HOSTS[STAND_LINKS] = {"A", "B", "C", "D"};
    static const ReplicatorSettings SETTINGS = {
        .host = "A",
        .state_dir = "state",
        .backup_path = "backup",
        .server_hosts = HOSTS,
        .server_host_count = STAND_LINKS,
        .failover_timeout_ms = 500,
        .max_lease_ms = 1000,
        .snapshot_chunk_bytes = 64,
        .standby_lag_bytes_max = KIB,
    };
    stand_begin(&enq__peer_message__descriptor);
    replicator = replicator_new(&SETTINGS, stand.files, stand.now);
    stand_play(&(Subject){open_link, take_frame, broke, pass, stop}, input);
    replicator_free(replicator);
    replicator_free(replicator_new(&SETTINGS, stand.files, stand.now));
    stand_end();
}

#define SEND(link, ...) script_send(script, link, &PEER_MESSAGE(__VA_ARGS__)->base)

static void send_view(Buffer *script, unsigned link, Enq__Record *record) {
    SEND(link, SERVER, server,
         MESSAGE(ServerView, server_view, .version = REPLICATION_VERSION, .process = 10 + link,
                 .host = "B", .record = record, .table = record, .grant_seen = 1,
                 .grant = link == 0, .asks = true, .arbiter = true));
    script_step(script, STAND_PASS, 0);
}

static void send_table(Buffer *script, Enq__Record *table) {
    Buffer deltas = {0};
    uint64_t checksum = sample_snapshot(&deltas);
    SEND(0, STREAM, stream, MESSAGE(Stream, stream, .table = table, .batch = 1, .snapshot = true));
    SEND(0, CHUNK, chunk,
         MESSAGE(Chunk, chunk, .deltas = buffer_bytes(&deltas), .last = true, .checksum = checksum,
                 .batch = 1));
    script_step(script, STAND_PASS, 0);
    SEND(0, BATCH, batch,
         MESSAGE(Batch, batch, .number = 2, .deltas = buffer_bytes(&deltas), .checksum = checksum));
    SEND(0, AUDIT, audit, MESSAGE(Audit, audit, .batch = 2));
    buffer_free(&deltas);
}

void fuzz_make_seeds(void) {
    Buffer *script = &(Buffer){0};
    // It founds a table, follows, grants to another server and retires.
    send_view(script, 0, NULL);
    send_table(script, RECORD(FOUNDED_TABLE, 1, IDENTITY));
    send_view(script, 1, RECORD(FOUNDED_TABLE, 1, IDENTITY));
    script_step(script, STAND_BREAK, 0);
    SEND(1, RETIRE, retire,
         MESSAGE(Retire, retire, .epoch = 2, .successor = RECORD(FOUNDED_TABLE, 3, 9)));
    script_add_seed(script);

    // It is filled as a spare, adopted and stopped.
    send_view(script, 0, RECORD(7, 1, 9));
    send_table(script, RECORD(7, 1, 9));
    SEND(0, PREPARE, prepare, MESSAGE(Prepare, prepare, .record = RECORD(7, 2, IDENTITY)));
    script_step(script, STAND_PASS, 0);
    send_view(script, 0, RECORD(7, 2, IDENTITY));
    script_step(script, STAND_STOP, 0);
    script_add_seed(script);

    // It accepts a loss.
    send_view(script, 0, RECORD(7, 1, 9));
    send_table(script, RECORD(7, 1, 9));
    send_view(script, 0, NULL);
    SEND(0, PREPARE, prepare, MESSAGE(Prepare, prepare, .record = RECORD(0, 2, IDENTITY)));
    script_add_seed(script);
}
