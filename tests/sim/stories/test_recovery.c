// The rules of docs/recovery.md.
#include "tests/sim/copies.h"
#include "tests/sim/stories/story.h"

#include <inttypes.h>

TestSuite(recovery, .timeout = 120);

static void cut_all_power(void) {
    for (Machine host = HOST_A; host < HOSTS_MAX; host++)
        host_cut_power(host);
}

static void boot(Process *daemon) {
    machine_switch(daemon->machine, true);
    process_start(daemon);
}

static void boot_everything(void) {
    boot(SERVER(A));
    boot(SERVER(B));
    boot(REPLICATOR(C));
}

static void expect_to_wait_for(Machine host, const char *reason) {
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(strstr(status_of(host)->reason, reason));
}

static void survive_a_power_cut(Deployment deployment) {
    Owner *in_session = given_a_serving_pair(deployment, 2);
    Owner *handed_over = lock_and_hand_over("update"), *released = lock_detached("done");
    ask_to_release(CLIENT, released);
    EXPECT_WITHIN(LONG_US, !released->pending);
    Owner *job = lock_detached("job");
    cut_all_power();
    boot_everything();
    EXPECT_WITHIN(LONG_US, in_session->granted_to->over && !nothing_serves());
    EXPECT(is_held(job) && is_held(handed_over));
    EXPECT(!is_held(in_session) && !is_held(released));
    run_for(LEASE_MS * MS);
    EXPECT(lock("first")->first_token > job->first_token);
}

STORY(recovery, a_pair_comes_back_from_a_power_cut_by_itself) {
    survive_a_power_cut(DEPLOYMENT_PAIR);
}

STORY(recovery, so_does_a_cluster_with_an_arbiter) {
    survive_a_power_cut(DEPLOYMENT_ETCD);
}

STORY(recovery, the_power_may_fail_again_at_any_moment) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    Owner *job = lock_detached("job");
    for (uint64_t up_us = MS / 4; up_us < 200 * MS; up_us += up_us / 4) {
        cut_all_power();
        boot_everything();
        run_for(up_us);
    }
    run_for(LONG_US);
    EXPECT(is_held(job));
}

STORY(recovery, it_waits_for_the_server_that_may_have_saved_the_table) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    process_kill(REPLICATOR(C));
    stop_cleanly(SERVER(A));
    process_start(REPLICATOR(C));
    expect_to_wait_for(HOST_B, "waits for the server at A");
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(recovery, with_an_arbiter_it_needs_only_the_host_that_served) {
    given_a_serving_pair(DEPLOYMENT_PACEMAKER, 2);
    cut_all_power();
    boot(SERVER(A));
    boot(REPLICATOR(C));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
}

STORY(recovery, a_pair_needs_every_host) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_all_power();
    boot(SERVER(A));
    boot(REPLICATOR(C));
    expect_to_wait_for(HOST_A, "waits for the server at B");
    boot(SERVER(B));
    EXPECT_WITHIN(LONG_US, !nothing_serves());
}

STORY(recovery, a_host_with_a_new_state_directory_confirms_nothing) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_all_power();
    daemon_wipe(&cluster.servers[HOST_B]);
    boot_everything();
    run_for(TIMEOUT_US);
    crash_and_restart(SERVER(B));
    expect_to_wait_for(HOST_A, "B has a new state directory");
    EXPECT(operator_accept_loss(HOST_A, false));
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    run_for(TIMEOUT_US);
    EXPECT(!status_of(HOST_B)->may_have_forgotten);
}

STORY(recovery, a_missing_backup_file_needs_an_operator) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_all_power();
    Disk *disk = &cluster.replicators[HOST_C].disk->disk;
    disk->remove(disk, BACKUP_PATH);
    boot_everything();
    expect_to_wait_for(HOST_A, "backup is missing");
}

static uint32_t quarantine_after(uint64_t outage_us) {
    run_for(outage_us);
    boot_everything();
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    return status_of(serving_host())->quarantine_ms;
}

STORY(recovery, the_time_since_the_boot_counts_towards_the_quarantine) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    cut_all_power();
    uint32_t left_ms = quarantine_after(LEASE_MS / 2 * MS);
    EXPECT(left_ms <= LEASE_MS / 2 && left_ms > LEASE_MS / 4);
    run_for(LONG_US);
    cut_all_power();
    EXPECT(quarantine_after(LEASE_MS * MS) == 0);
}

STORY(recovery, a_boot_in_which_leases_were_renewed_does_not_count) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    host_cut_power(HOST_C);
    boot(REPLICATOR(C));
    run_for(LONG_US);
    process_kill(SERVER(A));
    process_kill(REPLICATOR(C));
    EXPECT(quarantine_after(0) > LEASE_MS * 3 / 4);
}

STORY(recovery, a_table_that_granted_no_lease_needs_no_quarantine) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    process_kill(&CLIENT->process);
    process_kill(&OTHER_CLIENT->process);
    start_a_pair();
    cut_all_power();
    EXPECT(quarantine_after(0) == 0);
}

STORY(recovery, only_a_session_whose_lease_is_not_on_disk_waits) {
    given_hosts(DEPLOYMENT_PAIR, 1);
    process_kill(&CLIENT->process);
    process_kill(&OTHER_CLIENT->process);
    start_a_pair();
    daemon_set_disk(&cluster.replicators[HOST_C], DISK_READ_ONLY);
    process_start(&CLIENT->process);
    Owner *first = ask_for_lock(CLIENT, "first");
    EXPECT_FOR(LONG_US, first->pending && !nothing_serves());
    daemon_set_disk(&cluster.replicators[HOST_C], DISK_SOUND);
    EXPECT_WITHIN(LONG_US, first->count == 1);
}

// Host A has both copies and is cut off. Host B has a standby and a spare.
static Owner *given_both_copies_out_of_reach(void) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    process_start(SERVER(A));
    process_start(SERVER(B));
    process_start(REPLICATOR(A));
    Owner *first = lock("first");
    EXPECT(serving_host() != NO_HOST);
    if (serving_host() == HOST_B)
        EXPECT(operator_switch_over(HOST_B));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    given_a_spare(REPLICATOR(B));
    cut_between(HOST_A, HOST_B);
    run_for(2 * TIMEOUT_US);
    EXPECT(is_replica(REPLICATOR(A)) && is_held(first));
    return lock_detached("job");
}

STORY(recovery, a_loss_is_not_accepted_while_a_host_may_still_serve) {
    Owner *job = given_both_copies_out_of_reach();
    EXPECT(!operator_accept_loss(HOST_B, true));
    EXPECT(has_logged(SERVER(B), "power its host off and then add --vouch-for A"));
    EXPECT(is_held(job));
}

STORY(recovery, no_spare_starts_a_table_unless_the_replica_is_declared_dead) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    process_kill(REPLICATOR(B));
    Owner *job = lock_detached("job"); // Only the replica's file has it.
    cut_all_power();
    boot(SERVER(A));
    boot(SERVER(B));
    boot(REPLICATOR(B));
    run_for(LONG_US);
    EXPECT(!operator_accept_loss(HOST_A, false));
    boot(REPLICATOR(C));
    run_for(LONG_US);
    EXPECT(is_held(job));
}

STORY(recovery, a_host_that_was_given_up_starts_no_table_and_keeps_its_file) {
    given_both_copies_out_of_reach();
    char kept[64];
    snprintf(kept, sizeof kept, BACKUP_PATH ".%016" PRIx64, status_of(HOST_A)->table_id);
    host_cut_power(HOST_A);
    copies.backup_is_at_risk = true;
    EXPECT(operator_accept_loss(HOST_B, true));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    boot(SERVER(A));
    boot(REPLICATOR(A));
    EXPECT_FOR(LONG_US, serving_host() == HOST_B);
    EXPECT(memory_disk_content(cluster.replicators[HOST_A].disk, kept).len == 0);
    network_repair_all();
    EXPECT_WITHIN(LONG_US, memory_disk_content(cluster.replicators[HOST_A].disk, kept).len > 0);
}
