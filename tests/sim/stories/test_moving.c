// The rules under "When the replica moves by itself" in docs/replication.md.
#include "common/base/limits.h"
#include "tests/sim/stories/story.h"
#include "tests/sim/world/chance.h"

TestSuite(moving, .timeout = 120);

// Far less than any timeout.
#define BRIEF_US (TIMEOUT_US / 5)
// Longer than the rest after a failed adoption.
#define VERY_LONG_US (30 * TIMEOUT_US)

static Process *server_on(Machine host) {
    return &cluster.servers[host].process;
}

static Process *replicator_on(Machine host) {
    return &cluster.replicators[host].process;
}

static bool is_down(const Process *process) {
    return process->state == PROCESS_DOWN;
}

static bool copies_are_apart(void) {
    return !nothing_serves() && !runs_the_replica(serving_host());
}

// Every host has a server and a replicator.
static Owner *given_full_hosts(Deployment deployment, unsigned count) {
    given_hosts(deployment, count);
    for (Machine host = HOST_A; host < count; host++) {
        process_start(server_on(host));
        process_start(replicator_on(host));
    }
    EXPECT_WITHIN(LONG_US, copies_are_apart());
    run_for(TIMEOUT_US);
    return lock("first");
}

// Server A serves, with the replica on A and a spare on B.
static Owner *given_copies_that_an_operator_has_joined(Deployment deployment) {
    Owner *held = given_full_hosts(deployment, 2);
    if (serving_host() != HOST_A) {
        EXPECT(operator_switch_over(HOST_B));
        run_for(LONG_US);
    }
    EXPECT(operator_adopt(HOST_A, identity_of(REPLICATOR(A))));
    run_for(TIMEOUT_US);
    return held;
}

static void expect_prompt_service(Owner *held) {
    uint64_t asked_us = timeline.now_us;
    EXPECT(is_held(held));
    EXPECT(timeline.now_us - asked_us < BRIEF_US);
}

// In either order, and so close together that the second stop meets each step of the first.
static void shut_down(Machine host) {
    Process *both[] = {server_on(host), replicator_on(host)};
    size_t first = any_below(2);
    process_stop(both[first]);
    run_for(one_in(4) ? 0 : any_scale(10, 10 * MS));
    process_stop(both[1 - first]);
    EXPECT_WITHIN(BRIEF_US, is_down(both[0]) && is_down(both[1]));
    run_for(10 * MS); // A host stays on the network for a moment after its services have ended.
    host_cut_power(host);
}

static void boot(Machine host) {
    machine_switch(host, true);
    process_start(server_on(host));
    process_start(replicator_on(host));
}

static void reboot_hosts(Deployment deployment, unsigned count) {
    Owner *held = given_full_hosts(deployment, count);
    for (int round = 0; round < 20; round++) {
        Machine host = any_below(count);
        shut_down(host);
        expect_prompt_service(held);
        run_for(any_below(LONG_US));
        boot(host);
        // Sometimes the next host goes before the copies have parted.
        run_for(one_in(2) ? TIMEOUT_US : LONG_US);
    }
}

STORY(moving, the_hosts_of_a_pair_reboot_in_any_order) {
    reboot_hosts(DEPLOYMENT_PAIR, 2);
}

STORY(moving, three_hosts_with_an_arbiter_reboot_in_any_order) {
    reboot_hosts(DEPLOYMENT_ETCD, 3);
}

STORY(moving, a_host_with_both_copies_hands_both_over) {
    Owner *held = given_copies_that_an_operator_has_joined(DEPLOYMENT_PAIR);
    shut_down(HOST_A);
    expect_prompt_service(held);
    EXPECT(serving_host() == HOST_B && is_replica(REPLICATOR(B)));
}

STORY(moving, a_replica_without_a_spare_stops_at_once_and_saves_its_copy) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_stop(REPLICATOR(C));
    EXPECT_WITHIN(BRIEF_US, is_down(REPLICATOR(C)));
    EXPECT(has_logged(REPLICATOR(C), "saved the copy"));
}

STORY(moving, all_hosts_stop_at_once_and_lose_nothing) {
    Owner *held = given_full_hosts(DEPLOYMENT_PAIR, 2);
    Process *all[] = {SERVER(A), SERVER(B), REPLICATOR(A), REPLICATOR(B)};
    size_t first = any_below(4), stride = one_in(2) ? 1 : 3;
    for (size_t index = 0; index < 4; index++) {
        process_stop(all[(first + index * stride) % 4]);
        run_for(any_scale(10, 3 * MS));
    }
    EXPECT_WITHIN(2 * TIMEOUT_US,
                  is_down(all[0]) && is_down(all[1]) && is_down(all[2]) && is_down(all[3]));
    boot(HOST_A);
    boot(HOST_B);
    EXPECT(is_held(held));
}

STORY(moving, a_replica_serves_on_while_it_waits_and_does_not_wait_for_ever) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_between(HOST_A, HOST_B); // Only the standby sees this spare.
    process_start(REPLICATOR(B));
    run_for(TIMEOUT_US);
    process_stop(REPLICATOR(C));
    run_for(RELIEF_MS_MAX * MS - TIMEOUT_US);
    expect_prompt_service(held);
    EXPECT_WITHIN(2 * TIMEOUT_US, is_down(REPLICATOR(C)));
    EXPECT(has_logged(REPLICATOR(C), "saved the copy"));
}

STORY(moving, a_spare_that_is_stopped_as_it_is_adopted_hands_back) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    freeze_when_it_logs(REPLICATOR(B), "ready to become the replica");
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(B)));
    process_stop(REPLICATOR(B));
    process_resume(REPLICATOR(B));
    EXPECT_WITHIN(BRIEF_US, is_down(REPLICATOR(B)));
    expect_prompt_service(held);
    EXPECT(is_replica(REPLICATOR(C)));
}

STORY(moving, a_replica_stays_until_the_standby_knows_its_successor) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    process_pause(SERVER(B));
    kill_when_it_logs(REPLICATOR(C), "now a spare", SERVER(A));
    process_stop(REPLICATOR(C));
    EXPECT_FOR(BRIEF_US, !is_down(REPLICATOR(C)));
    process_resume(SERVER(B));
    EXPECT_WITHIN(BRIEF_US, is_down(REPLICATOR(C)));
    EXPECT(is_held(held));
}

STORY(moving, a_replica_that_cannot_retire_is_asked_once) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    daemon_set_disk(&cluster.replicators[HOST_C], DISK_READ_ONLY);
    process_stop(REPLICATOR(C));
    EXPECT_WITHIN(BRIEF_US, is_down(REPLICATOR(C)));
    EXPECT(has_logged(SERVER(A), "cannot retire"));
}

STORY(moving, the_copies_part_after_a_failover_and_then_stay) {
    Owner *held = given_full_hosts(DEPLOYMENT_PAIR, 2);
    crash_and_restart(server_on(serving_host()));
    EXPECT(is_held(held));
    EXPECT_WITHIN(LONG_US, copies_are_apart());
    run_for(BRIEF_US);
    forget_the_logs();
    EXPECT_FOR(VERY_LONG_US, copies_are_apart());
    EXPECT(!has_logged(SERVER(A), "adopting") && !has_logged(SERVER(B), "adopting"));
}

STORY(moving, a_spare_that_keeps_crashing_is_not_adopted) {
    given_copies_that_an_operator_has_joined(DEPLOYMENT_PAIR);
    for (int round = 0; round < 10; round++) {
        crash_and_restart(REPLICATOR(B));
        EXPECT_FOR(TIMEOUT_US, is_replica(REPLICATOR(A)));
    }
}

static void expect_the_choice_to_stand_until_the_other_host_is_back(Deployment deployment) {
    given_copies_that_an_operator_has_joined(deployment);
    EXPECT_FOR(VERY_LONG_US, is_replica(REPLICATOR(A)));
    shut_down(HOST_B);
    boot(HOST_B);
    EXPECT_WITHIN(LONG_US, is_replica(REPLICATOR(B)));
}

STORY(moving, an_operators_choice_stands_in_a_pair) {
    expect_the_choice_to_stand_until_the_other_host_is_back(DEPLOYMENT_PAIR);
}

STORY(moving, an_operators_choice_stands_with_an_arbiter) {
    expect_the_choice_to_stand_until_the_other_host_is_back(DEPLOYMENT_ETCD);
}
