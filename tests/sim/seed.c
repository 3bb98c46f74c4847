#include "tests/sim/seed.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/state/cluster_id.h"
#include "tests/sim/audit.h"
#include "tests/sim/callers.h"
#include "tests/sim/copies.h"
#include "tests/sim/faults.h"
#include "tests/sim/hoard.h"
#include "tests/sim/operator.h"
#include "tests/sim/simulation.h"
#include "tests/sim/trials.h"
#include "tests/sim/workload.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

enum {
    STORM_US_MAX = 2500 * MS,
    // What a cluster without faults gets to serve again, before an operator steps in.
    RECOVERY_US = 5 * FAILOVER_MS * MS,
    REPAIRS_MAX = 6,
    SLICE_NS_LOWEST = 100,
};

// With short slices, a few rows go the ways that otherwise only millions do.
static void choose_pace(Layout *layout) {
    layout->work_scale = any_scale(1, layout->settings_differ ? 16 : HOARD_WORK_SCALE / 4);
    if (!layout->settings_differ && one_in(8))
        layout->work_scale = HOARD_WORK_SCALE;
    uint64_t slice_ns_max = MIN_OF(layout_step_ns(layout) / 8, SLICE_NS);
    layout->slice_ns =
        any_scale(SLICE_NS_LOWEST, one_in(4) ? slice_ns_max : MIN_OF(slice_ns_max, 1000));
}

static Layout any_layout(void) {
    static const Deployment DEPLOYMENTS[] = {
        DEPLOYMENT_STORE, DEPLOYMENT_PAIR,      DEPLOYMENT_PAIR, DEPLOYMENT_PAIR,
        DEPLOYMENT_PAIR,  DEPLOYMENT_PACEMAKER, DEPLOYMENT_ETCD, DEPLOYMENT_ETCD,
    };
    Layout layout = {.deployment = DEPLOYMENTS[any_below(ARRAY_COUNT(DEPLOYMENTS))]};
    layout.server_count = one_in(2) ? 2 : any_between(1, HOSTS_MAX);
    if (layout.deployment == DEPLOYMENT_STORE)
        layout.server_count = 1;
    layout.lease_ms = any_scale(300, 2400);
    layout.settings_differ = one_in(3);
    layout.snapshot_chunk_bytes = any_scale(32, 4 * KIB);
    layout.backlog_bytes_max = one_in(2) ? any_scale(64, 4 * KIB) : MIB;
    layout.compaction_step_bytes = any_scale(64, 4 * KIB);
    layout.compaction_growth_bytes = any_scale(512, 16 * KIB);
    layout.disk_us_max = any_scale(100, 50 * MS);
    choose_pace(&layout);
    return layout;
}

static Population any_population(void) {
    Population population = {.application_count = any_between(2, CLIENTS_MAX - 1)};
    if (cluster.layout.deployment == DEPLOYMENT_STORE)
        return population;
    population.replicator_hosts = any_between(1, (1U << HOSTS_MAX) - 1);
    if (has_arbiter())
        population.replicator_hosts |= 1U << any_below(HOSTS_MAX);
    return population;
}

static Machine any_server_host(void) {
    return any_below(cluster.layout.server_count);
}

static void give_an_order(void) {
    Machine host = serving_host() == NO_HOST || one_in(8) ? any_server_host() : serving_host();
    switch (any_below(8)) {
    case 0:
    case 1:
    case 2:
        operator_switch_over(host);
        break;
    case 3:
    case 4:
    case 5:
        operator_adopt(host, 0);
        break;
    case 6:
        operator_verify(host);
        break;
    default:
        if (cluster.layout.deployment == DEPLOYMENT_PAIR)
            operator_replace_dead_replica(NO_HOST);
    }
}

static void weather_storm(void) {
    uint64_t end_us = timeline.now_us + any_scale(STORM_US_MAX / 8, STORM_US_MAX);
    bool has_operator = one_in(2);
    while (timeline.now_us < end_us && !has_failed()) {
        uint64_t pause_us = any_below(600 * MS);
        run_for(MIN_OF(pause_us, end_us - timeline.now_us));
        if (has_operator)
            give_an_order();
    }
    storm_end();
}

static bool is_stopping(const Process *process) {
    return process_is_alive(process) && process->stopping;
}

static bool replica_runs(void) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++)
        if (runs_the_replica(host))
            return true;
    return false;
}

// A prepared spare cannot learn the outcome while the replica is down, and waits its full time.
static void await_clean_stops(void) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        const Process *both[] = {&cluster.servers[host].process,
                                 &cluster.replicators[host].process};
        for (size_t index = 0; index < ARRAY_COUNT(both); index++) {
            RUN_UNTIL(!is_stopping(both[index]), RECOVERY_US);
            if (both[index] == &cluster.replicators[host].process && !replica_runs())
                RUN_UNTIL(!is_stopping(both[index]), RELIEF_MS_MAX * MS);
            if (is_stopping(both[index]))
                violation("no progress: %s does not stop", both[index]->name);
        }
    }
}

// NO_HOST if none does. One that does has the replica in reach, and so the best backup file.
static Machine host_that_reports_a_loss(void) {
    for (Machine host = HOST_A; host < cluster.layout.server_count; host++) {
        const Enq__Status *status = operator_status(host);
        if (status && status->loss)
            return host;
    }
    return NO_HOST;
}

// A hasty operator believes the first report of a loss, while the old leases still run.
static bool comes_to_serve(void) {
    uint64_t deadline_us = timeline.now_us + RECOVERY_US;
    bool is_hasty = !one_in(4);
    while (timeline.now_us < deadline_us && !has_failed()) {
        run_for(any_scale(MS, 100 * MS));
        if (serving_host() != NO_HOST && operator_verify(serving_host()))
            return true;
        // The replica may recover by itself while the hosts are asked.
        if (is_hasty && copies_may_both_be_gone() && host_that_reports_a_loss() != NO_HOST &&
            copies_may_both_be_gone())
            return false;
    }
    return false;
}

// It can reach the clients, one of which knows nothing of the past, but no other host.
static void bring_back_alone(Population population, Machine host) {
    for (Machine other = HOST_A; other < HOSTS_MAX; other++) {
        network_cut(host, other);
        network_cut(other, host);
    }
    start_everything(population, NO_HOST);
    run_for(any_below(2 * FAILOVER_MS * MS));
    process_kill(&applications[0].process);
    process_start(&applications[0].process);
    run_for(FAILOVER_MS * MS);
    network_repair_all();
}

// The replica's host goes down, the operator vouches for it, and it comes back after all.
static void give_up_a_host_for_dead(Population population) {
    Machine host = any_below(HOSTS_MAX);
    if (!runs_the_replica(host))
        return;
    if (!one_in(4)) {
        process_stop(&cluster.replicators[host].process);
        await_clean_stops();
    }
    host_cut_power(host);
    start_everything(population, host);
    run_for(any_scale(10 * MS, 1000 * MS));
    if (operator_replace_dead_replica(host))
        bring_back_alone(population, host);
}

static bool accept_loss(Population population) {
    Machine host = host_that_reports_a_loss();
    host = host == NO_HOST ? any_server_host() : host;
    bool in_a_storm = one_in(3);
    if (in_a_storm) {
        copies.backup_is_at_risk |= __builtin_popcount(population.replicator_hosts) > 1;
        storm_begin(population, false);
    }
    bool accepted = operator_accept_loss(host, copies.replica_was_destroyed);
    if (in_a_storm)
        weather_storm();
    else if (!accepted)
        run_for(FAILOVER_MS * MS);
    return in_a_storm;
}

// A loss that is accepted while nobody in reach remembers the table starts a new cluster.
static void empty_the_hosts_of_the_former_cluster(void) {
    const Enq__Status *status = copies.losses_accepted ? operator_status(serving_host()) : NULL;
    uint64_t table_id = status ? status->table_id : 0;
    for (Machine host = HOST_A; table_id && host < cluster.layout.server_count; host++) {
        status = operator_status(host);
        if (!status || !clusters_differ(status->table_id, table_id))
            continue;
        daemon_wipe(&cluster.servers[host]);
        process_start(&cluster.servers[host].process);
    }
}

// The runbook. Each remedy is allowed only after faults that can make it necessary.
static void restore_service(Population population) {
    for (int repairs = 0; repairs < REPAIRS_MAX && !has_failed(); repairs++) {
        await_clean_stops();
        start_everything(population, NO_HOST);
        if (comes_to_serve()) {
            if (serving_host() != NO_HOST)
                empty_the_hosts_of_the_former_cluster();
            return;
        }
        if (copies.replica_was_destroyed && !has_arbiter() &&
            operator_replace_dead_replica(NO_HOST))
            continue;
        if (!copies_may_both_be_gone())
            break;
        repairs -= accept_loss(population);
    }
    violation("no progress: the faults have stopped, and nothing serves%s",
              copies_may_both_be_gone() ? "" : ", although they cannot have taken both copies");
}

SeedReport seed_run(uint64_t seed, FILE *trace) {
    chance_seed(~seed);
    simulation_begin(seed, any_layout(), trace);
    Population population = any_population();
    TRACE("seed", "%s with %u server host(s)", deployment_name(cluster.layout.deployment),
          cluster.layout.server_count);
    network_quality.latency_us_max = any_scale(50, 3 * MS);
    network_quality.window_bytes = one_in(4) ? any_scale(64, KIB) : MIB;
    workload_begin(population.application_count, any_between(1, 2), any_scale(100 * MS, 1600 * MS));
    workload_go_on();
    callers_begin(seed % 3 == 0 ? any_between(2, 3) : 0);
    start_everything(population, NO_HOST);
    bool has_served = !one_in(5);
    if (has_served)
        restore_service(population);

    bool may_wipe = one_in(3);
    for (unsigned storms = one_in(3) ? 2 : 1; storms > 0 && !has_failed(); storms--) {
        storm_begin(population, may_wipe && has_served);
        may_wipe &= !has_served;
        start_everything(population, NO_HOST);
        weather_storm();
        if (cluster.layout.deployment == DEPLOYMENT_PAIR && one_in(3))
            give_up_a_host_for_dead(population);
        restore_service(population);
        has_served = true;
    }
    if (one_in(4) && !has_failed()) {
        trial_run();
        restore_service(population);
    }
    if (cluster.layout.work_scale == HOARD_WORK_SCALE && one_in(2) && !has_failed()) {
        hoard_trial();
        restore_service(population);
    }
    callers_audit();
    audit_run();
    checker_review();
    SeedReport report = {*checker_count(), timeline.now_us, world_pass_count(),
                         timeline.fingerprint};
    simulation_end();
    return report;
}
