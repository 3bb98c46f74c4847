#include "tests/sim/world/cluster.h"

#include "common/base/memory.h"
#include "common/wire/frame.h"
#include "proto/replication.pb-c.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

#include <errno.h>
#include <xxhash.h>

enum {
    DISK_US_MIN = 20,
    LEASE_MS_LOWEST = 300,
    TIMEOUT_MS_LOWEST = 60,
    PROTOBUF_WIRE_TYPE_BITS = 3,
};

Cluster cluster;
const char *const HOST_NAMES[HOSTS_MAX] = {"A", "B", "C"};

static void install(Daemon *daemon, const Program *program, const char *kind, Machine host) {
    char name[sizeof daemon->process.name];
    snprintf(name, sizeof name, "%s %s", kind, HOST_NAMES[host]);
    process_install(&daemon->process, program, name, host);
    daemon->disk = memory_disk_new();
    daemon->failover_timeout_ms = FAILOVER_MS;
    daemon->lease_ms = cluster.layout.lease_ms;
}

void cluster_begin(Layout layout) {
    cluster = (Cluster){.layout = layout};
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        install(&cluster.servers[host], &SERVER_PROGRAM, "server", host);
        install(&cluster.replicators[host], &REPLICATOR_PROGRAM, "replicator", host);
        network_listen(&cluster.servers[host].process);
    }
}

void cluster_end(void) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        memory_disk_free(cluster.servers[host].disk);
        memory_disk_free(cluster.replicators[host].disk);
    }
}

uint64_t layout_step_ns(const Layout *layout) {
    uint64_t timeout_ms = layout->settings_differ ? TIMEOUT_MS_LOWEST : FAILOVER_MS;
    return timeout_ms * MS * NS_PER_US / 10 / MAX_OF(layout->work_scale, 1);
}

const char *deployment_name(Deployment deployment) {
    static const char *const NAMES[DEPLOYMENT_COUNT] = {"a store", "a pair", "Pacemaker", "etcd"};
    return NAMES[deployment];
}

bool is_server(const Process *process) {
    return process->program == &SERVER_PROGRAM;
}

bool is_replicator(const Process *process) {
    return process->program == &REPLICATOR_PROGRAM;
}

bool runs_the_replica(Machine host) {
    const Replicator *replicator = cluster.replicators[host].replicator;
    return replicator && replicator_report(replicator).is_replica;
}

void host_cut_power(Machine host) {
    TRACE(HOST_NAMES[host], "LOSES POWER");
    machine_switch(host, false);
    cluster.power_cuts[host]++;
    cluster.power_cut_us[host] = timeline.now_us;
    Daemon *daemons[] = {&cluster.servers[host], &cluster.replicators[host]};
    for (size_t index = 0; index < ARRAY_COUNT(daemons); index++) {
        process_kill(&daemons[index]->process);
        memory_disk_cut_power(daemons[index]->disk, any_number());
    }
}

void daemon_wipe(Daemon *daemon) {
    process_kill(&daemon->process);
    TRACE(daemon->process.name, "LOSES ITS DISK");
    memory_disk_free(daemon->disk);
    daemon->disk = memory_disk_new();
}

void daemon_lose_file(Daemon *daemon, const char *path) {
    process_kill(&daemon->process);
    TRACE(daemon->process.name, "LOSES ITS FILE %s", path);
    daemon->process.expects_errors = true;
    daemon_set_disk(daemon, DISK_SOUND);
    daemon->disk->disk.remove(&daemon->disk->disk, path);
}

void daemon_set_disk(Daemon *daemon, DiskState state) {
    static const char *const NAMES[DISK_STATES] = {"SOUND", "FULL", "READ-ONLY", "FORGETFUL"};
    if (state != DISK_SOUND || !daemon_disk_is_sound(daemon))
        TRACE(daemon->process.name, "HAS A %s DISK", NAMES[state]);
    daemon->disk->is_full = state == DISK_FULL;
    daemon->disk->is_read_only = state == DISK_READ_ONLY;
    daemon->disk->name_sync_error = state == DISK_FORGETFUL ? EIO : 0;
    daemon->process.disk_has_failed |= state != DISK_SOUND;
    cluster.disks_have_failed |= state != DISK_SOUND;
}

bool daemon_disk_is_sound(const Daemon *daemon) {
    const MemoryDisk *disk = daemon->disk;
    return !disk->is_full && !disk->is_read_only && !disk->name_sync_error;
}

void daemon_tamper(Daemon *daemon, Tampering tampering) {
    daemon->tampering = tampering;
    daemon->was_tampered_with |= tampering != TAMPERING_NONE;
}

void daemon_prepare_start(Daemon *daemon) {
    daemon->process.disk_has_failed = !daemon_disk_is_sound(daemon);
    if (!cluster.layout.settings_differ)
        return;
    daemon->lease_ms = one_in(2) ? cluster.layout.lease_ms : LEASE_MS_LOWEST;
    daemon->failover_timeout_ms =
        one_in(2) ? FAILOVER_MS : any_scale(TIMEOUT_MS_LOWEST, FAILOVER_MS);
}

static void wait_for_sync(MemoryDisk *disk, void *context) {
    Daemon *daemon = context;
    Keepalive keepalive = disk->keepalive;
    for (uint64_t left_us = daemon->sync_us; left_us > 0;) {
        uint64_t step_us = keepalive.ping ? MIN_OF(left_us, keepalive.interval_us) : left_us;
        process_block(&daemon->process, step_us);
        left_us -= step_us;
        if (keepalive.ping)
            keepalive.ping(keepalive.context);
    }
}

static void disk_changed(MemoryDisk *disk, void *context) {
    (void)disk;
    process_step(context, STEP_DISK);
}

Files daemon_files(Daemon *daemon) {
    MemoryDisk *disk = daemon->disk;
    disk->on_change = disk_changed;
    disk->on_sync = wait_for_sync;
    disk->context = &daemon->process;
    disk->disk.compaction_step_bytes = cluster.layout.compaction_step_bytes;
    disk->disk.compaction_growth_bytes = cluster.layout.compaction_growth_bytes;
    return (Files){&daemon->process.platform, &disk->disk};
}

void daemon_die(Process *process) {
    Daemon *daemon = (Daemon *)process;
    daemon->doomed_disk = daemon->disk;
    daemon->disk = memory_disk_copy(daemon->doomed_disk);
}

void daemon_release_disk(Daemon *daemon) {
    if (daemon->doomed_disk)
        memory_disk_free(daemon->doomed_disk);
    daemon->doomed_disk = NULL;
}

static void step_disk(void *subject) {
    Daemon *daemon = subject;
    if (daemon->process.state != PROCESS_DYING)
        memory_disk_step(daemon->disk, any_number());
}

static void disk_is_ready(void *subject) {
    Daemon *daemon = subject;
    daemon->disk_step_is_due = false;
    if (process_is_alive(&daemon->process))
        process_post(&daemon->process, step_disk, daemon);
}

void daemon_schedule_disk(Daemon *daemon) {
    if (daemon->disk->job_count == 0 || daemon->disk_step_is_due)
        return;
    daemon->disk_step_is_due = true;
    after(any_scale(DISK_US_MIN, cluster.layout.disk_us_max) + daemon->sync_us / 8, disk_is_ready,
          daemon);
}

static bool repeats_last_view(Link *link, Bytes view) {
    uint64_t last_hash = link->last_view_hash;
    link->last_view_hash = XXH3_64bits(view.data, view.len);
    return link->last_view_hash == last_hash;
}

void daemon_sees_peer_frame(Daemon *daemon, Link *link, Bytes payload) {
    unsigned body = payload.len > 0 ? payload.data[0] >> PROTOBUF_WIRE_TYPE_BITS : 0;
    bool is_view =
        body == ENQ__PEER_MESSAGE__BODY_SERVER || body == ENQ__PEER_MESSAGE__BODY_REPLICATOR;
    if (body == ENQ__PEER_MESSAGE__BODY_WAITING)
        return;
    if (timeline.trace && !(is_view && repeats_last_view(link, payload)))
        trace_frame(daemon->process.name, HOST_NAMES[link->other->machine],
                    &enq__peer_message__descriptor, payload);
    if (!is_view)
        process_step(&daemon->process, STEP_STREAM);
}
