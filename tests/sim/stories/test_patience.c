// Failovers that could loop, and settings that differ between the daemons.
#include "tests/sim/stories/story.h"

TestSuite(patience, .timeout = 120);

static void resume(void *process) {
    process_resume(process);
}

STORY(patience, takeovers_that_outlast_the_timeout_get_more_time_until_one_finishes) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(operator_switch_over(HOST_A) && is_held(held));
    freeze_when_it_logs(SERVER(A), "taking over");
    EXPECT(operator_switch_over(HOST_B));
    // Each takeover stalls for three timeouts.
    Process *taker = SERVER(A);
    for (int takeovers = 1; takeovers <= 3; takeovers++) {
        EXPECT_WITHIN(2 * LONG_US, is_paused(taker));
        after(3 * TIMEOUT_US, resume, taker);
        taker = taker == SERVER(A) ? SERVER(B) : SERVER(A);
        freeze_when_it_logs(taker, "taking over");
    }
    EXPECT_WITHIN(2 * LONG_US, serving_host() == HOST_A);
    EXPECT(status_of(HOST_A)->epoch == 5);

    // From then on, one timeout is enough again.
    freeze_when_it_logs(NULL, "");
    run_for(TIMEOUT_US);
    process_pause(SERVER(A));
    EXPECT_WITHIN(TIMEOUT_US + 50 * MS, serving_host() == HOST_B);
}

STORY(patience, takeovers_that_fail_at_once_do_not_follow_each_other_at_once) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    for (uint64_t end_us = timeline.now_us + LONG_US; timeline.now_us < end_us;) {
        kill_when_it_logs(SERVER(A), "taking over", SERVER(A));
        crash_and_restart(SERVER(A));
        EXPECT_WITHIN(LONG_US, SERVER(A)->state == PROCESS_DOWN);
    }
    EXPECT(grant_count.all < 15);
}

STORY(patience, a_server_without_any_record_waits_and_says_why) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    Record record = authority.record;
    authority.record = (Record){0};
    daemon_wipe(&cluster.servers[HOST_B]);
    process_start(SERVER(B));
    process_kill(SERVER(A));
    EXPECT_FOR(LONG_US, grant_count.all == 1);
    EXPECT(strstr(status_of(HOST_B)->reason, "the arbiter has no record"));
    authority.record = record;
    EXPECT(is_held(held));
}

static void expect_calm_with_timeouts(uint32_t of_servers_ms, uint32_t of_replicator_ms) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    cluster.servers[HOST_A].failover_timeout_ms = of_servers_ms;
    cluster.servers[HOST_B].failover_timeout_ms = of_servers_ms;
    cluster.replicators[HOST_C].failover_timeout_ms = of_replicator_ms;
    process_kill(&CLIENT->process);
    process_kill(&OTHER_CLIENT->process);
    process_start(SERVER(A));
    process_start(SERVER(B));
    process_start(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    EXPECT_FOR(10 * LONG_US, serving_host() == HOST_A && grant_count.all == 1);
}

STORY(patience, servers_with_a_longer_timeout_than_the_replicator_are_left_alone) {
    expect_calm_with_timeouts(10 * FAILOVER_MS, FAILOVER_MS);
}

STORY(patience, so_is_a_replicator_with_a_longer_timeout_than_the_servers) {
    expect_calm_with_timeouts(FAILOVER_MS, 10 * FAILOVER_MS);
}

static void lower_the_lease_limit(Process *process) {
    ((Daemon *)process)->lease_ms = LEASE_MS / 10;
    stop_cleanly(process);
    process_start(process);
    EXPECT_WITHIN(LONG_US, !nothing_serves());
}

// The holder hears nothing of the loss, so it relies on its lock until its lease ends.
static void expect_a_quarantine_that_outlasts(Owner *held, void (*lose_the_table)(void)) {
    EXPECT(is_held(held));
    isolate(CLIENT->process.machine);
    lose_the_table();
    run_for(TIMEOUT_US / 5);
    EXPECT(!nothing_serves() || operator_accept_loss(HOST_A, true));
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    EXPECT(status_of(HOST_A)->quarantine_ms > LEASE_MS / 2);
}

static void crash_both(void) {
    process_kill(SERVER(A));
    crash_and_restart(REPLICATOR(C));
    process_start(SERVER(A));
}

static void lose_the_replicas_disk_too(void) {
    daemon_wipe(&cluster.replicators[HOST_C]);
    crash_both();
}

static void lose_the_store(void) {
    daemon_lose_file(&cluster.servers[HOST_A], STORE_PATH);
    process_start(SERVER(A));
}

static Owner *given_a_pair_whose_limit_was_lowered(void) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    lower_the_lease_limit(REPLICATOR(C));
    lower_the_lease_limit(SERVER(A));
    return held;
}

STORY(patience, a_quarantine_covers_a_lease_from_before_the_limit_was_lowered) {
    expect_a_quarantine_that_outlasts(given_a_pair_whose_limit_was_lowered(), crash_both);
}

STORY(patience, the_servers_remember_that_lease_too) {
    expect_a_quarantine_that_outlasts(given_a_pair_whose_limit_was_lowered(),
                                      lose_the_replicas_disk_too);
}

STORY(patience, so_does_the_marker_of_a_store) {
    given_hosts(DEPLOYMENT_STORE, 1);
    process_start(SERVER(A));
    Owner *held = lock("first");
    lower_the_lease_limit(SERVER(A));
    expect_a_quarantine_that_outlasts(held, lose_the_store);
}

STORY(patience, the_longest_lease_is_forgotten_once_its_sessions_have_ended) {
    given_a_pair_whose_limit_was_lowered();
    EXPECT(status_of(HOST_A)->longest_lease_ms == LEASE_MS);
    process_kill(&CLIENT->process);
    process_kill(&OTHER_CLIENT->process);
    run_for(LEASE_MS * MS + LONG_US);
    EXPECT(status_of(HOST_A)->longest_lease_ms == LEASE_MS / 10);
}
