// Drives the replicator's core, as enqreplicator does with libuv.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/wire/frame.h"
#include "tests/sim/world/cluster.h"
#include "tests/sim/world/network.h"

enum {
    REDIAL_US_MIN = 2 * MS,
    REDIAL_US_MAX = 100 * MS,
};

static void start(Process *process) {
    Daemon *daemon = (Daemon *)process;
    daemon_prepare_start(daemon);
    ReplicatorSettings settings = {
        .host = HOST_NAMES[process->machine],
        .state_dir = "state",
        .backup_path = BACKUP_PATH,
        .server_hosts = HOST_NAMES,
        .server_host_count = cluster.layout.server_count,
        .failover_timeout_ms = daemon->failover_timeout_ms,
        .max_lease_ms = daemon->lease_ms,
        .snapshot_chunk_bytes = cluster.layout.snapshot_chunk_bytes,
        .standby_lag_bytes_max = cluster.layout.backlog_bytes_max,
        .boot = {process->machine + 1, cluster.power_cuts[process->machine] + 1,
                 timeline.now_us - cluster.power_cut_us[process->machine]},
    };
    memset(daemon->dials, 0, sizeof daemon->dials);
    daemon->replicator = replicator_new(&settings, daemon_files(daemon), process_now(process));
}

static void release(Process *process) {
    Daemon *daemon = (Daemon *)process;
    if (daemon->replicator)
        replicator_free(daemon->replicator);
    daemon->replicator = NULL;
    daemon_release_disk(daemon);
}

static void begin_pass(Process *process) {
    process->is_starting = false;
    replicator_set_time(((Daemon *)process)->replicator, process_now(process));
}

static void opened(Process *process, Link *link) {
    Daemon *daemon = (Daemon *)process;
    daemon->dials[link->index].delay_us = 0;
    replicator_connected(daemon->replicator, link->index, link);
}

static size_t received(Process *process, Link *link, Bytes input) {
    Daemon *daemon = (Daemon *)process;
    Bytes rest = input, payload;
    while (link->process && frame_next(&rest, PEER_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE) {
        daemon_sees_peer_frame(daemon, link, payload);
        replicator_frame(daemon->replicator, link->index, payload);
    }
    if (link->process && rest.len > 0)
        replicator_heard(daemon->replicator, link->index);
    return input.len - rest.len;
}

static void broke(Process *process, Link *link) {
    Replicator *replicator = ((Daemon *)process)->replicator;
    if (link->refused)
        replicator_dial_refused(replicator, link->index);
    else if (link->announced)
        replicator_disconnected(replicator, link->index);
}

// Returns when it next has to look.
static uint64_t keep_dialling(Daemon *daemon, Machine host) {
    uint64_t now_us = process_now(&daemon->process).steady_us;
    Dial *dial = &daemon->dials[host];
    if (dial->link && dial->link->process)
        return NEVER;
    if (dial->link) {
        dial->delay_us = MIN_OF(MAX_OF(4 * dial->delay_us, REDIAL_US_MIN), REDIAL_US_MAX);
        dial->due_us = now_us + dial->delay_us;
        dial->link = NULL;
    }
    if (now_us < dial->due_us)
        return dial->due_us;
    dial->link = link_dial(&daemon->process, host, PORT_REPLICATORS, host);
    return NEVER;
}

static void note_progress(ReplicatorReport report) {
    if (!report.copy)
        return;
    cluster.copied_token = MAX_OF(cluster.copied_token, records_last_token(report.copy->records));
    if (report.is_replica && report.is_following)
        cluster.followed_epoch = MAX_OF(cluster.followed_epoch, report.copy->record.epoch);
}

static uint64_t end_pass(Process *process) {
    Daemon *daemon = (Daemon *)process;
    if (process_takes_stop_signal(process))
        replicator_stop(daemon->replicator);
    uint64_t next_us = replicator_end_pass(daemon->replicator);
    process->exiting = replicator_has_stopped(daemon->replicator);
    daemon_schedule_disk(daemon);
    note_progress(replicator_report(daemon->replicator));
    for (Machine host = HOST_A; host < cluster.layout.server_count; host++) {
        uint64_t dial_us = keep_dialling(daemon, host);
        next_us = MIN_OF(next_us, dial_us);
    }
    return next_us;
}

const Program REPLICATOR_PROGRAM = {start,  daemon_die, release, begin_pass,
                                    opened, received,   broke,   end_pass};
