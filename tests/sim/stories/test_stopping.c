// The rules under "Stopping and starting" in docs/replication.md, and an operator's recovery.
#include "tests/sim/stories/story.h"

TestSuite(stopping, .timeout = 120);

STORY(stopping, a_replicator_stops_acknowledging_before_it_saves) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    process_pause(REPLICATOR(C));
    process_stop(REPLICATOR(C));
    freeze_when_it_logs(REPLICATOR(C), "saved the copy");
    process_resume(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(C)));
    Owner *late = ask_for_lock(CLIENT, "late");
    run_for(10 * MS);
    process_resume(REPLICATOR(C));
    EXPECT_FOR(LONG_US, late->pending);
}

STORY(stopping, the_server_and_then_the_replicator_lose_nothing) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    stop_cleanly(SERVER(A));
    stop_cleanly(REPLICATOR(C));
    process_start(REPLICATOR(C));
    run_for(LONG_US);
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(stopping, the_replicator_and_then_the_server_lose_nothing) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    stop_cleanly(REPLICATOR(C));
    stop_cleanly(SERVER(A));
    process_start(SERVER(A));
    run_for(LONG_US);
    process_start(REPLICATOR(C));
    EXPECT(is_held(held));
}

STORY(stopping, the_replicators_saved_copy_alone_is_enough) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    stop_cleanly(REPLICATOR(C));
    crash_and_restart(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT(is_held(held));
}

STORY(stopping, the_servers_saved_table_alone_is_enough) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    process_kill(REPLICATOR(C));
    stop_cleanly(SERVER(A));
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT(is_held(held));
}

// The server's state directory goes too, so that nothing recovers without an operator.
static void lose_both_copies(void) {
    daemon_wipe(&cluster.servers[HOST_A]);
    crash_and_restart(REPLICATOR(C));
    process_start(SERVER(A));
    EXPECT_FOR(TIMEOUT_US, nothing_serves());
    EXPECT(status_of(HOST_A)->loss);
}

STORY(stopping, a_saved_copy_is_deleted_before_anything_is_applied) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    stop_cleanly(REPLICATOR(C));
    process_start(REPLICATOR(C));
    lock("not in the saved copy");
    lose_both_copies();
}

STORY(stopping, a_saved_table_is_deleted_before_anything_is_served) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    stop_cleanly(SERVER(A));
    EXPECT(memory_disk_content(cluster.servers[HOST_A].disk, "state/saved-copy").len > 0);
    freeze_when_it_logs(SERVER(A), "took over");
    process_start(SERVER(A));
    EXPECT_WITHIN(LONG_US, is_paused(SERVER(A)));
    EXPECT(memory_disk_content(cluster.servers[HOST_A].disk, "state/saved-copy").len == 0);
}

STORY(stopping, a_first_table_needs_the_word_of_every_host) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT_FOR(LONG_US, nothing_serves());
    process_start(SERVER(B));
    lock("first");
}

STORY(stopping, replicators_that_start_together_found_one_table) {
    given_hosts(DEPLOYMENT_PAIR, 3);
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        process_start(&cluster.servers[host].process);
        process_start(&cluster.replicators[host].process);
    }
    lock("first");
    run_for(TIMEOUT_US);
    EXPECT(is_replica(REPLICATOR(A)) + is_replica(REPLICATOR(B)) + is_replica(REPLICATOR(C)) == 1);
}

STORY(stopping, no_empty_table_starts_while_one_host_remembers_a_table) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    daemon_wipe(&cluster.servers[HOST_A]);
    daemon_wipe(&cluster.replicators[HOST_C]);
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT_FOR(LONG_US, nothing_serves());
}

STORY(stopping, no_empty_table_starts_while_the_arbiter_has_a_record) {
    given_a_serving_pair(DEPLOYMENT_ETCD, 1);
    daemon_wipe(&cluster.servers[HOST_A]);
    daemon_wipe(&cluster.replicators[HOST_C]);
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT_FOR(LONG_US, nothing_serves());
}

STORY(stopping, accepting_a_loss_starts_a_new_table_from_the_backup_file) {
    Owner *in_session = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    Owner *handed_over = lock_and_hand_over("update");
    uint64_t lost_table_id = status_of(HOST_A)->table_id;
    lose_both_copies();
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(operator_accept_loss(HOST_A, false));
    EXPECT_WITHIN(LONG_US, in_session->granted_to->over);
    EXPECT(is_held(handed_over));
    EXPECT(!is_held(in_session));
    EXPECT(status_of(HOST_A)->table_id != lost_table_id);
}

static void expect_quarantine(void) {
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    run_for((LEASE_MS - 10) * MS);
    Owner *early = ask_for_lock(CLIENT, "first");
    EXPECT_WITHIN(10 * MS, early->result == ENQ_QUARANTINED);
}

STORY(stopping, nothing_is_granted_for_the_longest_lease_after_a_loss) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    lose_both_copies();
    EXPECT(operator_accept_loss(HOST_A, false));
    expect_quarantine();
    run_for(TIMEOUT_US);
    lock("first");
}

STORY(stopping, the_quarantine_starts_again_after_a_crash) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    lose_both_copies();
    EXPECT(operator_accept_loss(HOST_A, false));
    expect_quarantine();
    crash_and_restart(SERVER(A));
    expect_quarantine();
}

STORY(stopping, tokens_rise_across_a_loss_although_the_clocks_went_back) {
    Owner *before = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    wall_clock_error_us[HOST_A] = wall_clock_error_us[HOST_C] = -1000000 * (int64_t)MS;
    process_kill(SERVER(A));
    daemon_wipe(&cluster.replicators[HOST_C]);
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    run_for(TIMEOUT_US);
    EXPECT(operator_accept_loss(HOST_A, true));
    run_for(LONG_US);
    EXPECT(lock("first")->first_token > before->first_token);
}

STORY(stopping, a_loss_is_not_accepted_while_a_copy_is_in_reach) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(!operator_accept_loss(HOST_A, false));
    EXPECT(!operator_accept_loss(HOST_B, false));
    EXPECT(is_held(held));
}

STORY(stopping, a_missing_store_is_a_loss_and_no_first_start) {
    given_hosts(DEPLOYMENT_STORE, 1);
    process_start(SERVER(A));
    Owner *handed_over = lock_and_hand_over("update");
    daemon_lose_file(&cluster.servers[HOST_A], STORE_PATH);
    process_start(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(operator_accept_loss(HOST_A, false));
    run_for(TIMEOUT_US);
    EXPECT(is_held(handed_over));
}
