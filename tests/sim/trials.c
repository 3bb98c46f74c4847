#include "tests/sim/trials.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/sim/application.h"
#include "tests/sim/operator.h"
#include "tests/sim/simulation.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

enum {
    TIMEOUT_US = FAILOVER_MS * MS,
    SYNCS_PER_TAKEOVER_MAX = 24,
    WARMING_TIMEOUTS_MAX = 20,
    LOWERED_LEASE_MS = 300,
};

static void set_all_disks(DiskState state, uint64_t sync_us) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        daemon_set_disk(&cluster.servers[host], state);
        daemon_set_disk(&cluster.replicators[host], state);
        cluster.servers[host].sync_us = cluster.replicators[host].sync_us = sync_us;
    }
}

static void expect_one_takeover(uint64_t limit_us, const char *circumstance) {
    GrantCount before = grant_count;
    process_kill(&cluster.servers[serving_host()].process);
    RUN_UNTIL(serving_host() != NO_HOST, limit_us);
    if (serving_host() == NO_HOST)
        violation("no progress: no standby takes over %s", circumstance);
    else if (grant_count.for_silence > before.for_silence)
        violation("no progress: a server that takes over %s is deposed", circumstance);
}

static void fail_over_on_slow_disks(void) {
    uint64_t sync_us = any_scale(TIMEOUT_US / 10, 2 * TIMEOUT_US);
    set_all_disks(DISK_SOUND, sync_us);
    expect_one_takeover(TIMEOUT_US + SYNCS_PER_TAKEOVER_MAX * sync_us, "on slow disks");
    set_all_disks(DISK_SOUND, 0);
    run_for(SYNCS_PER_TAKEOVER_MAX * sync_us / 4);
}

static void fail_over_on_full_disks(void) {
    set_all_disks(DISK_FULL, 0);
    run_for(any_below(2 * TIMEOUT_US));
    if (serving_host() != NO_HOST) // It may be changing its replica.
        expect_one_takeover(5 * TIMEOUT_US, "on full disks");
    set_all_disks(DISK_SOUND, 0);
}

static bool every_standby_is_warm(void) {
    const Enq__Status *status = serving_host() == NO_HOST ? NULL : operator_status(serving_host());
    for (size_t index = 0; status && index < status->n_standby_list; index++)
        if (status->standby_list[index]->warmth != ENQ__WARMTH__WARM)
            return false;
    return status && status->n_standby_list > 0 && serving_host() != NO_HOST;
}

static void fail_over_warm(void) {
    // With less, a standby may fall behind again and again.
    if (cluster.layout.backlog_bytes_max < MIB)
        return;
    for (int tries = 0; !every_standby_is_warm(); tries++) {
        if (tries == WARMING_TIMEOUTS_MAX) {
            violation("no progress: a standby does not get warm");
            return;
        }
        run_for(TIMEOUT_US);
    }
    unsigned before = grant_count.warm;
    expect_one_takeover(5 * TIMEOUT_US, "from a warm copy");
    if (grant_count.warm == before)
        violation("a standby that was reported as warm loads the whole table");
}

static bool every_replicator_has_a_copy(void) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        const Replicator *replicator = cluster.replicators[host].replicator;
        if (replicator && !replicator_report(replicator).copy)
            return false;
    }
    return true;
}

// A standby that remembers nothing cannot tell that the arbiter's record has vanished.
static void lose_the_record(void) {
    Machine primary = serving_host(), standby = (primary + 1) % cluster.layout.server_count;
    // A replicator without a copy could take this for a first start.
    if (!has_arbiter() || !every_replicator_has_a_copy())
        return;
    Record record = authority.record;
    authority.record = (Record){0};
    daemon_wipe(&cluster.servers[standby]);
    process_start(&cluster.servers[standby].process);
    process_kill(&cluster.servers[primary].process);
    unsigned before = grant_count.all;
    run_for(2 * TIMEOUT_US);
    if (grant_count.all > before + 1)
        violation("no progress: %u epochs were granted in vain", grant_count.all - before);
    authority.record = record;
}

static void restart_with_lower_limit(Daemon *daemon) {
    daemon->lease_ms = LOWERED_LEASE_MS;
    process_stop(&daemon->process);
    RUN_UNTIL(!process_is_alive(&daemon->process), 5 * TIMEOUT_US);
    process_start(&daemon->process);
    RUN_UNTIL(serving_host() != NO_HOST, 5 * TIMEOUT_US);
}

static void crash(Daemon *daemon) {
    process_kill(&daemon->process);
    process_start(&daemon->process);
}

static void for_each_running_daemon(void (*act)(Daemon *)) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        if (process_is_alive(&cluster.replicators[host].process))
            act(&cluster.replicators[host]);
        if (process_is_alive(&cluster.servers[host].process))
            act(&cluster.servers[host]);
    }
}

// The first client hears nothing of the loss.
static void expect_a_long_enough_quarantine(void) {
    RUN_UNTIL(serving_host() != NO_HOST, 5 * TIMEOUT_US);
    if (serving_host() == NO_HOST)
        violation("no progress: every daemon is back, and the recovery waits for an operator");
    const Enq__Status *status = has_failed() ? NULL : operator_status(serving_host());
    if (status && status->serving) {
        run_for(status->quarantine_ms * MS);
        if (applications[0].process.state == PROCESS_RUNNING &&
            application_state(&applications[0]) == ENQ_SAFE)
            violation("promise 2: the quarantine ends while a session of the lost table is safe");
    }
    network_repair_all();
}

// A client that hears nothing of the loss relies on the lease that it got under the old limit.
static void lower_the_lease_limit_and_lose_the_table(void) {
    cluster.layout.settings_differ = false;
    for_each_running_daemon(restart_with_lower_limit);
    run_for(cluster.layout.lease_ms * MS / 2);
    for (Machine host = HOST_A; host < HOSTS_MAX; host++)
        network_cut(host, applications[0].process.machine);
    for_each_running_daemon(crash);
    expect_a_long_enough_quarantine();
}

// The hosts stay off for any time, which counts towards the quarantine.
static void cut_all_power(void) {
    Process *running[2 * HOSTS_MAX];
    size_t count = 0;
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        network_cut(host, applications[0].process.machine);
        Process *both[] = {&cluster.servers[host].process, &cluster.replicators[host].process};
        for (size_t index = 0; index < ARRAY_COUNT(both); index++)
            if (process_is_alive(both[index]))
                running[count++] = both[index];
        host_cut_power(host);
    }
    run_for(any_scale(MS, 2 * TIMEOUT_US));
    while (count-- > 0) {
        machine_switch(running[count]->machine, true);
        process_start(running[count]);
    }
    expect_a_long_enough_quarantine();
}

static bool has_a_spare_elsewhere(const Enq__Status *status, Machine host) {
    for (size_t index = 0; index < status->n_replicators; index++) {
        const Enq__ReplicatorStatus *each = status->replicators[index];
        if (strcmp(each->host, HOST_NAMES[host]) != 0 &&
            each->phase == ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC)
            return true;
    }
    return false;
}

static void shut_a_host_down(void) {
    Machine host = one_in(2) ? serving_host() : any_below(HOSTS_MAX);
    const Enq__Status *status = operator_status(serving_host());
    if (!status || !has_a_spare_elsewhere(status, host))
        return;
    Process *both[] = {&cluster.servers[host].process, &cluster.replicators[host].process};
    size_t first = any_below(2);
    process_stop(both[first]);
    run_for(any_scale(1, 50 * MS));
    process_stop(both[1 - first]);
    RUN_UNTIL(!process_is_alive(both[0]) && !process_is_alive(both[1]), 5 * TIMEOUT_US);
    run_for(TIMEOUT_US);
    RUN_UNTIL(serving_host() != NO_HOST, 5 * TIMEOUT_US);
    if (serving_host() == NO_HOST)
        violation("no progress: nothing serves after a clean shutdown of %s", HOST_NAMES[host]);
}

void trial_run(void) {
    static void (*const TRIALS[])(void) = {fail_over_on_slow_disks,
                                           fail_over_on_full_disks,
                                           fail_over_warm,
                                           lose_the_record,
                                           cut_all_power,
                                           shut_a_host_down,
                                           lower_the_lease_limit_and_lose_the_table};
    run_for(CALMING_US);
    GrantCount before = grant_count;
    run_for(2 * TIMEOUT_US);
    if (grant_count.for_silence > before.for_silence)
        violation("no progress: a healthy server is deposed");
    const Enq__Status *status = serving_host() == NO_HOST ? NULL : operator_status(serving_host());
    if (status && status->standbys > 0 && status->failover_safe && serving_host() != NO_HOST)
        TRIALS[any_below(ARRAY_COUNT(TRIALS))]();
}
