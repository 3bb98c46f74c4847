// The rules under "Granting" in docs/replication.md.
#include "tests/sim/stories/story.h"

TestSuite(granting, .timeout = 120);

STORY(granting, only_a_standby_that_asks_is_granted) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    cut_between(HOST_B, ARBITER_MACHINE); // Without the arbiter, B does not ask.
    run_for(LONG_US);
    process_kill(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(!has_logged(REPLICATOR(C), "granting epoch 2"));
    network_repair_all();
    EXPECT_WITHIN(TIMEOUT_US, serving_host() == HOST_B);
    EXPECT(is_held(held));
}

STORY(granting, at_once_after_a_hand_over) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(operator_switch_over(HOST_A));
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
    EXPECT(has_logged(REPLICATOR(C), "has handed over"));
    EXPECT(is_held(held));
}

STORY(granting, at_once_when_the_redial_is_refused) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_kill(SERVER(A));
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
    EXPECT(has_logged(REPLICATOR(C), "refuses connections"));
    EXPECT(is_held(held));
}

STORY(granting, at_once_when_a_new_process_answers) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    crash_and_restart(SERVER(A));
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_A);
    EXPECT(has_logged(REPLICATOR(C), "a new process answers"));
    EXPECT(is_held(held));
}

STORY(granting, after_silence_for_the_whole_timeout) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_pause(SERVER(A));
    EXPECT_FOR(TIMEOUT_US - 5 * MS, nothing_serves());
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
    EXPECT(is_held(held));
}

STORY(granting, a_broken_connection_deposes_nobody) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    for (int breaks = 0; breaks < 5; breaks++) {
        network_reset(HOST_A, HOST_C);
        EXPECT_FOR(TIMEOUT_US, serving_host() != HOST_B);
    }
    EXPECT(is_held(held));
    EXPECT(status_of(HOST_A)->epoch == 1);
}

STORY(granting, an_idle_grantee_pings) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_kill(&CLIENT->process);
    process_kill(&OTHER_CLIENT->process);
    EXPECT_FOR(4 * LONG_US, serving_host() == HOST_A);
}

static void make_copying_slow(void) {
    static const char *const ARGUMENTS[] = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"};
    for (size_t index = 0; index < 10; index++)
        lock(ARGUMENTS[index]);
    network_quality.latency_us_max = 50 * MS;
    network_quality.window_bytes = 16;
}

STORY(granting, a_grantee_pings_while_it_loads) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 3);
    make_copying_slow();
    process_kill(SERVER(A));
    process_kill(SERVER(C));
    crash_and_restart(SERVER(B)); // So that it is cold.
    EXPECT_WITHIN(LONG_US, has_logged(SERVER(B), "taking over"));
    EXPECT_FOR(TIMEOUT_US, !has_logged(SERVER(B), "took over"));
    EXPECT_WITHIN(LONG_US, has_logged(SERVER(B), "took over"));
    EXPECT(!has_logged(REPLICATOR(C), "granting epoch 3"));
}

STORY(granting, a_grantee_is_heard_while_it_sends_a_snapshot) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    make_copying_slow();
    crash_and_restart(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, has_logged(REPLICATOR(C), "from a snapshot"));
    EXPECT_FOR(TIMEOUT_US, !has_logged(REPLICATOR(C), "the copy is whole"));
    EXPECT_WITHIN(LONG_US, has_logged(REPLICATOR(C), "the copy is whole"));
    EXPECT(!has_logged(REPLICATOR(C), "granting epoch 2"));
}

STORY(granting, silence_does_not_count_while_the_replicator_is_stalled) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_pause(SERVER(A));
    process_pause(REPLICATOR(C));
    run_for(LONG_US);
    process_resume(REPLICATOR(C));
    EXPECT_FOR(TIMEOUT_US - 5 * MS, nothing_serves());
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
}

STORY(granting, a_replicator_that_starts_waits_a_whole_timeout) {
    given_a_serving_pair(DEPLOYMENT_PACEMAKER, 2);
    stop_cleanly(REPLICATOR(C));
    process_pause(SERVER(A));
    run_for(LONG_US);
    process_start(REPLICATOR(C));
    EXPECT_FOR(TIMEOUT_US - 5 * MS, nothing_serves());
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
}

STORY(granting, a_deposed_server_answers_nothing) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_between(HOST_A, HOST_C);
    cut_between(HOST_B, CLIENT->process.machine);
    Owner *at_a = ask_for_lock(CLIENT, "order");
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    Owner *at_b = ask_for_lock(OTHER_CLIENT, "order");
    EXPECT_WITHIN(LONG_US, at_b->count == 1);
    EXPECT(at_a->pending);
    network_repair_all();
    EXPECT_WITHIN(LONG_US, !at_a->pending);
    EXPECT(at_a->result == ENQ_FOREIGN_LOCK);
}

STORY(granting, an_epoch_is_on_disk_before_it_is_granted) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    freeze_when_it_logs(SERVER(B), "taking over");
    process_pause(SERVER(A));
    EXPECT_WITHIN(LONG_US, is_paused(SERVER(B)));
    host_cut_power(HOST_C);
    machine_switch(HOST_C, true);
    process_start(REPLICATOR(C));
    process_resume(SERVER(A));
    EXPECT_WITHIN(LONG_US, has_logged(SERVER(A), "the replica has granted a newer epoch"));
}

STORY(granting, an_epoch_is_active_on_disk_before_its_first_acknowledgement) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    process_pause(SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    host_cut_power(HOST_C);
    crash_and_restart(SERVER(B));
    machine_switch(HOST_C, true);
    process_start(REPLICATOR(C));
    process_resume(SERVER(A)); // With a whole table, but an old one.
    run_for(TIMEOUT_US);
    expect_a_recovery_by(REPLICATOR(C));
}

STORY(granting, a_deposed_server_keeps_its_table_until_a_newer_epoch_is_active) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    freeze_when_it_logs(SERVER(B), "taking over");
    EXPECT(operator_switch_over(HOST_A));
    EXPECT_WITHIN(LONG_US, is_paused(SERVER(B)));
    run_for(TIMEOUT_US / 2);
    process_kill(REPLICATOR(C));
    crash_and_restart(SERVER(B));
    process_start(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    EXPECT(is_held(held));
}

STORY(granting, a_deposed_server_drops_its_table_once_a_newer_epoch_is_active) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(operator_switch_over(HOST_A));
    EXPECT_WITHIN(20 * MS, has_logged(SERVER(A), "dropping the table of epoch 1"));
    EXPECT(!status_of(HOST_A)->primary);
}

STORY(granting, a_replicator_that_crashed_grants_nothing_until_it_is_refilled) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PACEMAKER, 2);
    process_pause(SERVER(A));
    crash_and_restart(REPLICATOR(C));
    EXPECT_FOR(LONG_US, nothing_serves());
    process_resume(SERVER(A));
    EXPECT(is_held(held));
    process_kill(SERVER(A));
    EXPECT_WITHIN(20 * MS, serving_host() == HOST_B);
    EXPECT(is_held(held));
}

STORY(granting, leases_outlast_a_takeover_that_is_longer_than_they_are) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    process_kill(SERVER(A));
    run_for(10 * MS * LEASE_MS);
    EXPECT(application_state(CLIENT) == ENQ_IN_DOUBT);
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(granting, leases_stand_still_without_a_replica) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    process_pause(&CLIENT->process);
    process_pause(REPLICATOR(C));
    run_for(10 * MS * LEASE_MS);
    process_resume(REPLICATOR(C));
    run_for(TIMEOUT_US);
    process_resume(&CLIENT->process);
    EXPECT(is_held(held));
}
