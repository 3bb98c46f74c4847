// The rules under "Changing the replica" in docs/replication.md, without an arbiter.
#include "tests/sim/stories/story.h"

TestSuite(adopting, .timeout = 120);

STORY(adopting, a_spare_is_never_waited_for) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    process_pause(REPLICATOR(B));
    Owner *owner = ask_for_lock(CLIENT, "order");
    EXPECT_WITHIN(5 * MS, owner->count == 1);
}

STORY(adopting, a_spare_does_not_count_as_the_second_copy) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    process_kill(REPLICATOR(C));
    Owner *owner = ask_for_lock(CLIENT, "order");
    EXPECT_FOR(LONG_US, owner->pending);
}

STORY(adopting, a_spare_never_grants_and_promoting_it_is_a_loss) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    process_kill(REPLICATOR(C));
    crash_and_restart(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(!operator_adopt(HOST_A, 0));
    EXPECT(!operator_replace_dead_replica(NO_HOST));
    EXPECT(operator_accept_loss(HOST_A, true));
    EXPECT_WITHIN(LONG_US, held->granted_to->over);
}

STORY(adopting, a_standby_adopts_nothing) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    EXPECT(!operator_adopt(HOST_B, 0));
    EXPECT(is_replica(REPLICATOR(C)));
}

STORY(adopting, the_old_replica_retires_and_the_server_resumes_in_a_new_epoch) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    EXPECT(operator_adopt(HOST_A, identity_of(REPLICATOR(B))));
    EXPECT(is_replica(REPLICATOR(B)) && !is_replica(REPLICATOR(C)));
    EXPECT(status_of(HOST_A)->epoch == 2);
    process_kill(REPLICATOR(C));
    process_kill(SERVER(A));
    EXPECT(is_held(held));
}

STORY(adopting, replies_are_held_while_the_spare_is_brought_level) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    freeze_when_it_logs(REPLICATOR(B), "ready to become the replica");
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(B)));
    Owner *owner = ask_for_lock(CLIENT, "order");
    EXPECT_FOR(TIMEOUT_US, owner->pending);
    process_resume(REPLICATOR(B));
    EXPECT_WITHIN(20 * MS, owner->count == 1);
    EXPECT(is_replica(REPLICATOR(B)));
}

STORY(adopting, the_spares_backup_file_is_level_before_the_record_changes) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    process_pause(REPLICATOR(B));
    Owner *handed_over = lock_and_hand_over("update");
    cluster.layout.disk_us_max = 100 * MS;
    freeze_when_it_logs(REPLICATOR(C), "now a spare");
    operator_start_adoption(HOST_A);
    process_resume(REPLICATOR(B));
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(C)));
    host_cut_power(HOST_B);
    machine_switch(HOST_B, true);
    process_start(REPLICATOR(B));
    crash_and_restart(SERVER(A));
    crash_and_restart(REPLICATOR(C));
    run_for(LONG_US);
    expect_a_recovery_by(REPLICATOR(B));
    EXPECT(is_held(handed_over));
}

STORY(adopting, a_replica_that_has_granted_a_newer_epoch_does_not_retire) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(A));
    cut_between(HOST_A, HOST_C);
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    network_repair_all();
    EXPECT_FOR(LONG_US, is_replica(REPLICATOR(C)) && !is_replica(REPLICATOR(A)));
    EXPECT(is_held(held));
}

STORY(adopting, a_restarted_replicator_waits_for_its_last_grantees_host) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    stop_cleanly(REPLICATOR(C));
    process_kill(SERVER(A));
    process_start(REPLICATOR(C));
    EXPECT_FOR(LONG_US, nothing_serves());
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(adopting, a_dead_replica_is_replaced_only_when_it_is_declared_dead) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    process_kill(REPLICATOR(C));
    run_for(10 * MS);
    EXPECT(!operator_adopt(HOST_A, 0));
    EXPECT(operator_replace_dead_replica(NO_HOST));
    EXPECT(is_held(held));
}

STORY(adopting, a_replica_that_was_declared_dead_wrongly_grants_to_no_host) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(A));
    process_pause(REPLICATOR(C));
    EXPECT(operator_replace_dead_replica(NO_HOST));
    cut_between(HOST_A, HOST_B);
    cut_between(HOST_A, HOST_C);
    process_resume(REPLICATOR(C));
    EXPECT_FOR(LONG_US, !has_logged(SERVER(B), "taking over"));
    EXPECT(!is_replica(REPLICATOR(C)));
    EXPECT(is_held(held));
}

STORY(adopting, a_host_that_has_served_a_higher_epoch_refuses_the_declaration) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_between(HOST_A, HOST_C);
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    EXPECT(!operator_disown(HOST_B, 1));
    lock("order");
}

// Host B and the old replica on C come back, and see only each other.
static void expect_no_second_server_when_they_return(void) {
    cut_between(HOST_A, HOST_B);
    cut_between(HOST_A, HOST_C);
    process_start(SERVER(B));
    process_start(REPLICATOR(C));
    EXPECT_FOR(LONG_US, !has_logged(SERVER(B), "serving in"));
}

STORY(adopting, a_host_that_was_vouched_for_does_not_revive_the_old_replica) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(A));
    stop_cleanly(SERVER(B));
    stop_cleanly(REPLICATOR(C));
    EXPECT(operator_replace_dead_replica(HOST_B));
    expect_no_second_server_when_they_return();
}

STORY(adopting, a_grantee_that_never_served_cannot_confirm_the_old_replica_alone) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(A));
    freeze_when_it_logs(REPLICATOR(C), "granting epoch 2");
    EXPECT(operator_switch_over(HOST_A));
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(C)));
    process_kill(SERVER(B));
    process_resume(REPLICATOR(C));
    stop_cleanly(REPLICATOR(C));
    EXPECT(operator_replace_dead_replica(HOST_B));
    expect_no_second_server_when_they_return();
}

// Returns with the spare on B prepared, and the old replica frozen just as it has retired.
static void begin_to_adopt(void) {
    given_a_spare(REPLICATOR(B));
    freeze_when_it_logs(REPLICATOR(C), "now a spare");
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(C)));
}

STORY(adopting, the_next_server_finishes_an_adoption_that_a_crash_cut_short) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    begin_to_adopt();
    process_kill(SERVER(A));
    process_resume(REPLICATOR(C));
    EXPECT(is_held(held));
    EXPECT(is_replica(REPLICATOR(B)));
}

STORY(adopting, an_old_replica_that_restarts_meanwhile_still_retires) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    process_pause(REPLICATOR(C));
    operator_start_adoption(HOST_A);
    run_for(20 * MS);
    crash_and_restart(REPLICATOR(C));
    EXPECT_WITHIN(TIMEOUT_US, is_replica(REPLICATOR(B)));
    EXPECT(is_held(held));
}

STORY(adopting, a_new_replica_that_crashes_refills_from_the_table_it_was_adopted_from) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    begin_to_adopt();
    cut_between(HOST_A, HOST_B);
    cut_between(HOST_A, HOST_C);
    freeze_when_it_logs(SERVER(B), "taking over");
    process_resume(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, is_paused(SERVER(B)));
    process_kill(REPLICATOR(B));
    crash_and_restart(SERVER(B));
    process_start(REPLICATOR(B));
    network_repair_all();
    EXPECT(is_held(held));
}

STORY(adopting, a_table_saved_during_an_adoption_belongs_to_the_new_record) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    begin_to_adopt();
    stop_cleanly(SERVER(A));
    daemon_wipe(&cluster.replicators[HOST_B]);
    process_resume(REPLICATOR(C));
    process_start(SERVER(A));
    run_for(TIMEOUT_US);
    EXPECT(operator_replace_dead_replica(NO_HOST));
    EXPECT(is_held(held));
}

STORY(adopting, a_spare_stays_prepared_when_the_restarted_server_fills_it_again) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    begin_to_adopt();
    stop_cleanly(SERVER(A));
    process_start(SERVER(A));
    run_for(TIMEOUT_US);
    process_resume(REPLICATOR(C));
    EXPECT(is_held(held));
}

STORY(adopting, a_replica_that_stands_down_is_filled_again_as_a_spare) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(operator_disown(HOST_B, 1));
    EXPECT_WITHIN(TIMEOUT_US, has_logged(REPLICATOR(C), "in epoch 1 as a spare"));
    EXPECT(operator_adopt(HOST_A, 0));
    EXPECT(is_held(held));
}

STORY(adopting, an_adoption_ends_at_once_when_the_spares_link_is_replaced) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    process_pause(REPLICATOR(B));
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(TIMEOUT_US, has_logged(SERVER(A), "adopting the spare"));
    run_for(10 * MS);
    host_cut_power(HOST_B);
    machine_switch(HOST_B, true);
    process_start(REPLICATOR(B));
    Owner *owner = ask_for_lock(CLIENT, "order");
    EXPECT_WITHIN(20 * MS, owner->count == 1);
}
