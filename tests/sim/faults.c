#include "tests/sim/faults.h"

#include "common/base/memory.h"
#include "tests/sim/application.h"
#include "tests/sim/copies.h"
#include "tests/sim/simulation.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

enum {
    OUTAGE_US_MAX = 2500 * MS,
    DRIFT_PPM_MAX = 20000,
    SLOW_SYNC_US_MAX = 400 * MS,
};

static const int64_t WALL_JUMP_US_MAX = 48LL * 3600 * 1000 * MS;

typedef void Fault(Process *victim);

static struct {
    bool rages, may_wipe;
    Population population;
    unsigned kinds; // A bit for each entry of FAULTS.
    uint64_t interval_us_max;
    uint64_t next_us;
    Step ambush_step;
    unsigned ambush_countdown; // 0 if there is none.
    uint64_t fault_count;
} storm;

static uint64_t outage_us(void) {
    return one_in(2) ? any_scale(200, OUTAGE_US_MAX) : any_between(200 * MS, OUTAGE_US_MAX * 3 / 4);
}

static void start(Process *process) {
    // It would only exit again, with nothing to lose.
    if ((is_server(process) || is_replicator(process)) && !daemon_disk_is_sound((Daemon *)process))
        return;
    if (process->state == PROCESS_DOWN)
        process->drift_ppm = (int)any_below(2 * DRIFT_PPM_MAX) - DRIFT_PPM_MAX;
    process_start(process);
}

static void start_host(Population population, Machine host) {
    machine_switch(host, true);
    if (host < cluster.layout.server_count)
        start(&cluster.servers[host].process);
    if (population.replicator_hosts & 1U << host)
        start(&cluster.replicators[host].process);
}

void start_everything(Population population, Machine left_off) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++)
        if (host != left_off)
            start_host(population, host);
    for (unsigned index = 0; index < population.application_count; index++)
        start(&applications[index].process);
}

// ---- Repairs ----

static void restart(void *subject) {
    Process *process = subject;
    if (storm.rages && process_is_alive(process) && process->stopping)
        after(50 * MS, restart, process);
    else if (storm.rages)
        start(process);
}

static void resume(void *subject) {
    process_resume(subject);
}

static void power_on(void *subject) {
    if (storm.rages)
        start_host(storm.population, ((Process *)subject)->machine);
}

static void repair_disk(void *subject) {
    Daemon *daemon = subject;
    daemon_set_disk(daemon, DISK_SOUND);
    daemon->sync_us = 0;
}

static void stop_tampering(void *subject) {
    daemon_tamper(subject, TAMPERING_NONE);
}

static void reconnect(void *subject) {
    network_repair(*(Machine *)subject);
}

// ---- Faults ----

static void crash(Process *victim) {
    process_kill(victim);
    after(outage_us(), restart, victim);
}

static void stop(Process *victim) {
    process_stop(victim);
    after(outage_us(), restart, victim);
}

static void freeze(Process *victim) {
    process_pause(victim);
    after(outage_us(), resume, victim);
}

static void cut_power(Process *victim) {
    host_cut_power(victim->machine);
    after(outage_us(), power_on, victim);
}

static void black_out(Process *victim) {
    (void)victim;
    for (Machine host = HOST_A; host < HOSTS_MAX; host++)
        cut_power(&cluster.servers[host].process);
}

static void wipe(Process *victim) {
    bool has_store = cluster.layout.deployment == DEPLOYMENT_STORE;
    // With nothing else to remember the table, this would be a first start.
    if (!storm.may_wipe || (is_server(victim) && cluster.layout.server_count == 1 && !has_store))
        return;
    storm.may_wipe = false;
    if (has_store)
        daemon_lose_file((Daemon *)victim, STORE_PATH);
    else
        daemon_wipe((Daemon *)victim);
    if (is_server(victim))
        copies.server_struck_us = timeline.now_us;
    if (has_store || is_replicator(victim)) {
        copies.replica_struck_us = MAX_OF(copies.replica_struck_us, timeline.now_us);
        copies.replica_was_destroyed = true;
    }
    after(outage_us(), restart, victim);
}

static void slow_disk(Process *victim) {
    TRACE(victim->name, "HAS A SLOW DISK");
    ((Daemon *)victim)->sync_us = any_scale(10 * MS, SLOW_SYNC_US_MAX);
    after(outage_us(), repair_disk, victim);
}

static void break_disk(Process *victim) {
    if (victim->is_starting)
        return;
    daemon_set_disk((Daemon *)victim, any_between(DISK_SOUND + 1, DISK_STATES - 1));
    after(outage_us(), repair_disk, victim);
}

// The victim is mostly the primary, which may crash before its standby has noticed anything.
static void spoil_a_standby(Process *victim) {
    Daemon *standby = &cluster.servers[any_below(cluster.layout.server_count)];
    TRACE(standby->process.name, "HAS ITS BATCHES SPOILT");
    daemon_tamper(standby, one_in(2) ? TAMPERING_LOSES_BATCHES : TAMPERING_EMPTIES_BATCHES);
    after(outage_us(), stop_tampering, standby);
    if (one_in(2))
        crash(victim);
}

// The two sides of a partition may each keep some of the clients, and the arbiter.
static void cut_off(Machine *machine, unsigned spared_one_in) {
    bool one_way = one_in(3), outward = one_in(2);
    for (Machine other = HOST_A; other < MACHINE_COUNT; other++) {
        if (other == *machine || (spared_one_in && one_in(spared_one_in)))
            continue;
        if (!one_way || outward)
            network_cut(*machine, other);
        if (!one_way || !outward)
            network_cut(other, *machine);
    }
    after(outage_us(), reconnect, machine);
}

static void isolate(Process *victim) {
    cut_off(&victim->machine, 0);
}

static void partition(Process *victim) {
    cut_off(&victim->machine, 2);
}

static void reset(Process *victim) {
    for (Machine other = HOST_A; other < MACHINE_COUNT; other++)
        if (one_in(2))
            network_reset(victim->machine, other);
}

static void cut_off_arbiter(Process *victim) {
    (void)victim;
    static Machine arbiter_machine = ARBITER_MACHINE;
    cut_off(&arbiter_machine, one_in(2) ? 0 : 2);
}

static void set_wall_clock(Process *victim) {
    TRACE(victim->name, "HAS ITS WALL CLOCK SET");
    wall_clock_error_us[victim->machine] =
        (int64_t)any_below(2 * WALL_JUMP_US_MAX) - WALL_JUMP_US_MAX;
}

static void trouble_client(Process *victim) {
    (void)victim;
    static Fault *const TROUBLES[] = {crash, freeze, isolate, partition, reset};
    Process *client = &applications[any_below(storm.population.application_count)].process;
    TROUBLES[any_below(ARRAY_COUNT(TROUBLES))](client);
}

static Fault *const FAULTS[] = {
    crash,           crash,     stop,           stop,
    freeze,          cut_power, isolate,        partition,
    reset,           wipe,      set_wall_clock, trouble_client,
    cut_off_arbiter, slow_disk, break_disk,     spoil_a_standby,
    black_out,
};

static Process *any_daemon(void) {
    for (;;) {
        Machine host = any_below(HOSTS_MAX);
        // Mostly the two that matter.
        if (one_in(2)) {
            if (host < cluster.layout.server_count && (host == serving_host() || one_in(4)))
                return &cluster.servers[host].process;
        } else if (storm.population.replicator_hosts & 1U << host) {
            if (runs_the_replica(host) || one_in(4))
                return &cluster.replicators[host].process;
        }
    }
}

static void strike(Process *victim) {
    unsigned kind;
    do
        kind = any_below(ARRAY_COUNT(FAULTS));
    while (!(storm.kinds & 1U << kind));
    storm.fault_count++;
    FAULTS[kind](victim);
}

static void lay_ambush(void) {
    storm.ambush_step = any_below(STEP_KINDS);
    storm.ambush_countdown = any_scale(1, 24);
}

static void spring_ambush(Process *process, Step step) {
    if (step != storm.ambush_step || storm.ambush_countdown == 0 || --storm.ambush_countdown > 0)
        return;
    strike(one_in(3) ? any_daemon() : process);
    if (one_in(2))
        lay_ambush();
}

static void strike_again(void *subject) {
    if (!storm.rages || timeline.now_us != storm.next_us)
        return;
    if (!one_in(4))
        strike(any_daemon());
    if (one_in(2))
        lay_ambush();
    uint64_t delay_us = one_in(4) ? any_scale(20, 20 * MS) : any_below(storm.interval_us_max);
    storm.next_us = timeline.now_us + delay_us;
    after(delay_us, strike_again, subject);
}

void storm_begin(Population population, bool may_wipe) {
    TRACE("faults", "BEGIN");
    storm.rages = true;
    storm.may_wipe = may_wipe;
    storm.population = population;
    do
        storm.kinds = any_below(1U << ARRAY_COUNT(FAULTS)) & (one_in(2) ? any_number() : ~0U);
    while (storm.kinds == 0);
    storm.interval_us_max = any_scale(200 * MS, 1200 * MS);
    network_quality.slow_one_in = one_in(2) ? 0 : any_scale(4, 200);
    network_quality.slow_us_max = any_scale(5 * MS, 1000 * MS);
    authority.lost_one_in = one_in(2) ? 0 : any_between(2, 8);
    authority.delayed_one_in = one_in(2) ? 0 : any_between(2, 8);
    process_watch.stepped = spring_ambush;
    lay_ambush();
    uint64_t delay_us = any_below(100 * MS);
    storm.next_us = timeline.now_us + delay_us;
    after(delay_us, strike_again, NULL);
}

void storm_end(void) {
    TRACE("faults", "END");
    storm.rages = false;
    process_watch.stepped = NULL;
    network_quality.slow_one_in = authority.lost_one_in = authority.delayed_one_in = 0;
    network_repair_all();
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        process_resume(&cluster.servers[host].process);
        process_resume(&cluster.replicators[host].process);
        repair_disk(&cluster.servers[host]);
        repair_disk(&cluster.replicators[host]);
        stop_tampering(&cluster.servers[host]);
    }
    for (unsigned index = 0; index < CLIENTS_MAX; index++)
        process_resume(&applications[index].process);
}

uint64_t storm_fault_count(void) {
    return storm.fault_count;
}
