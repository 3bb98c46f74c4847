// An operator accepts a loss, and the recovery is cut short. Then a server comes back with the
// table after all. The record decides whether the old table serves or the new one.
#include "tests/sim/stories/story.h"

TestSuite(stalls, .timeout = 120);

static const char PREPARED[] = "ready to become the replica";

// The only copy is the table that server A saved. Server B and the empty replica on C run.
static Owner *given_a_table_that_seems_lost(Deployment deployment) {
    Owner *held = given_a_serving_pair(deployment, 2);
    process_kill(REPLICATOR(C));
    stop_cleanly(SERVER(A));
    process_start(REPLICATOR(C));
    run_for(TIMEOUT_US);
    return held;
}

static void begin_a_recovery_that_fails(void) {
    EXPECT(!operator_accept_loss(HOST_B, false));
    EXPECT(has_logged(REPLICATOR(C), PREPARED));
}

static void bring_back_the_table(void) {
    process_start(SERVER(A));
    EXPECT_WITHIN(LONG_US, replicator_report(cluster.replicators[HOST_C].replicator).is_following);
}

static void expect_service_with(Owner *held) {
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    EXPECT(is_held(held));
}

static void hold_up_the_answer_to_a_recovery(Deployment deployment) {
    Owner *held = given_a_table_that_seems_lost(deployment);
    network_cut(HOST_C, HOST_B);
    begin_a_recovery_that_fails();
    bring_back_the_table();
    network_repair_all();
    expect_service_with(held);
}

static void crash_during_a_recovery(Deployment deployment, Process *victim) {
    Owner *held = given_a_table_that_seems_lost(deployment);
    kill_when_it_logs(REPLICATOR(C), PREPARED, victim);
    begin_a_recovery_that_fails();
    process_start(victim);
    bring_back_the_table();
    expect_service_with(held);
}

STORY(stalls, service_returns_after_a_recovery_whose_answer_is_held_up) {
    hold_up_the_answer_to_a_recovery(DEPLOYMENT_PACEMAKER);
}

STORY(stalls, service_returns_after_a_recovery_whose_server_crashes) {
    crash_during_a_recovery(DEPLOYMENT_PACEMAKER, SERVER(B));
}

STORY(stalls, service_returns_after_a_recovery_whose_replica_crashes) {
    crash_during_a_recovery(DEPLOYMENT_PACEMAKER, REPLICATOR(C));
}

STORY(stalls, service_returns_after_an_unfinished_recovery_without_an_arbiter) {
    crash_during_a_recovery(DEPLOYMENT_PAIR, SERVER(B));
}

// The record names the new table, but the replica hears from the old table's server first.
STORY(stalls, service_returns_after_a_recovery_whose_swap_is_learnt_late) {
    Owner *held = given_a_table_that_seems_lost(DEPLOYMENT_ETCD);
    uint64_t old_table_id = authority.record.table_id;
    network_cut(ARBITER_MACHINE, HOST_A);
    network_cut(ARBITER_MACHINE, HOST_B);
    begin_a_recovery_that_fails();
    EXPECT(authority.record.table_id != old_table_id);
    process_start(SERVER(A));
    run_for(TIMEOUT_US);
    network_repair_all();
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    EXPECT_WITHIN(LONG_US, held->granted_to->over);
}

STORY(stalls, a_pair_serves_when_the_answer_to_a_recovery_is_held_up) {
    hold_up_the_answer_to_a_recovery(DEPLOYMENT_PAIR);
}

STORY(stalls, a_pair_serves_when_the_replica_crashes_in_a_recovery) {
    crash_during_a_recovery(DEPLOYMENT_PAIR, REPLICATOR(C));
}
