// Disks that are slow, full or read-only, and files that vanish: "When a disk fails" in
// docs/replication.md.
#include "common/base/limits.h"
#include "tests/sim/stories/story.h"

TestSuite(disks, .timeout = 120);

#define DAEMON(process) ((Daemon *)(process))

enum {
    CHECKED_US = 2 * FILE_CHECK_INTERVAL_MS * MS
};

static void expect_a_warning(Machine host, const char *cause) {
    run_for(CHECKED_US);
    const Enq__Status *status = status_of(host);
    EXPECT(status->serving && !status->failover_safe && strstr(status->failover_verdict, cause));
}

static bool has_file(Process *process, const char *path) {
    return memory_disk_content(DAEMON(process)->disk, path).len > 0;
}

STORY(disks, a_failover_needs_no_free_space) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_FULL);
    daemon_set_disk(DAEMON(SERVER(B)), DISK_FULL);
    expect_a_warning(HOST_A, "No space left");
    process_kill(SERVER(A));
    EXPECT(is_held(held));
}

STORY(disks, a_replica_that_cannot_write_keeps_the_only_copy_until_it_can) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_READ_ONLY);
    expect_a_warning(HOST_A, "Read-only file system");
    lock("meanwhile");
    process_kill(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(strstr(status_of(HOST_B)->reason, "keeps its copy"));
    EXPECT(!operator_accept_loss(HOST_B, false));
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_SOUND);
    EXPECT(is_held(held));
}

STORY(disks, only_durable_locks_are_refused_while_the_backup_file_cannot_be_written) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_FULL);
    run_for(CHECKED_US);
    Owner *owner = lock("order");
    EXPECT(!hands_over(owner) && owner->result == ENQ_LIMIT_EXCEEDED);
    EXPECT(is_held(owner));
    Owner *job = ask_for_detached_lock(CLIENT, "job");
    EXPECT_WITHIN(LONG_US, job->result == ENQ_LIMIT_EXCEEDED);
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_SOUND);
    run_for(CHECKED_US);
    EXPECT(hands_over(owner));
}

STORY(disks, a_spare_takes_the_place_of_a_replica_whose_disk_fails) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    given_a_spare(REPLICATOR(A));
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_READ_ONLY);
    EXPECT_WITHIN(LONG_US, is_replica(REPLICATOR(A)));
    lock_and_hand_over("order");
    process_kill(SERVER(A));
    EXPECT(is_held(held));
}

STORY(disks, a_replica_that_cannot_retire_can_be_declared_dead) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(B));
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_READ_ONLY);
    EXPECT(!operator_adopt(HOST_A, 0));
    lock("meanwhile");
    EXPECT(operator_replace_dead_replica(NO_HOST));
    EXPECT(is_held(held));
}

STORY(disks, a_replica_that_may_have_retired_on_its_disk_acknowledges_nothing) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    given_a_spare(REPLICATOR(B));
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_FORGETFUL);
    EXPECT(!operator_adopt(HOST_A, 0));
    Owner *late = ask_for_lock(CLIENT, "late");
    EXPECT_FOR(LONG_US, late->pending);
    daemon_set_disk(DAEMON(REPLICATOR(C)), DISK_SOUND);
    EXPECT_WITHIN(LONG_US, late->count == 1);
}

STORY(disks, a_standby_that_cannot_write_is_reported_and_passed_over) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 3);
    daemon_set_disk(DAEMON(SERVER(B)), DISK_READ_ONLY);
    expect_a_warning(HOST_A, "the standby at B cannot write");
    process_kill(SERVER(A));
    EXPECT(is_held(held));
    EXPECT(!has_logged(SERVER(B), "taking over"));
}

STORY(disks, a_takeover_on_slow_disks_is_not_taken_for_silence) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 3);
    DAEMON(SERVER(A))->sync_us = DAEMON(SERVER(B))->sync_us = DAEMON(SERVER(C))->sync_us =
        TIMEOUT_US;
    EXPECT(operator_switch_over(HOST_A));
    EXPECT(is_held(held));
    EXPECT(status_of(serving_host())->epoch == 2);
}

STORY(disks, a_server_that_freezes_while_it_waits_for_its_disk_is_replaced_in_time) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 3);
    DAEMON(SERVER(B))->sync_us = 4 * TIMEOUT_US;
    process_kill(SERVER(A));
    run_for(2 * TIMEOUT_US);
    EXPECT(!has_logged(REPLICATOR(C), "epoch 3"));
    process_pause(SERVER(B));
    EXPECT_WITHIN(TIMEOUT_US + 50 * MS, serving_host() == HOST_C);
}

STORY(disks, a_server_whose_disk_hangs_is_replaced_in_the_end) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 3);
    DAEMON(SERVER(B))->sync_us = 5 * (DISK_WAIT_MS_MAX * MS);
    process_kill(SERVER(A));
    EXPECT_WITHIN(DISK_WAIT_MS_MAX * MS + LONG_US, has_logged(SERVER(C), "serving in"));
}

STORY(disks, a_replicator_writes_its_deleted_files_again) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    Owner *handed = lock_and_hand_over("order");
    uint64_t identity = identity_of(REPLICATOR(C));
    Disk *disk = &DAEMON(REPLICATOR(C))->disk->disk;
    disk->remove(disk, BACKUP_PATH);
    disk->remove(disk, "state/replica");
    run_for(CHECKED_US);
    process_kill(SERVER(A));
    crash_and_restart(REPLICATOR(C));
    process_start(SERVER(A));
    run_for(TIMEOUT_US);
    EXPECT(identity_of(REPLICATOR(C)) == identity);
    EXPECT_WITHIN(LONG_US, !nothing_serves());
    EXPECT(status_of(HOST_A)->locks == handed->keys.count);
}

static Owner *given_a_store(void) {
    given_hosts(DEPLOYMENT_STORE, 1);
    process_start(SERVER(A));
    return lock("first");
}

STORY(disks, a_change_to_a_deleted_store_outlasts_a_crash) {
    Owner *held = given_a_store();
    Disk *disk = &DAEMON(SERVER(A))->disk->disk;
    disk->remove(disk, STORE_PATH);
    Owner *late = lock("late");
    crash_and_restart(SERVER(A));
    EXPECT(is_held(held) && is_held(late));
}

STORY(disks, a_store_waits_for_a_full_disk) {
    Owner *held = given_a_store();
    daemon_set_disk(DAEMON(SERVER(A)), DISK_FULL);
    Owner *late = ask_for_lock(CLIENT, "late");
    EXPECT_FOR(LONG_US, late->pending);
    EXPECT(strstr(status_of(HOST_A)->reason, "No space left"));
    daemon_set_disk(DAEMON(SERVER(A)), DISK_SOUND);
    EXPECT_WITHIN(LONG_US, late->count == 1);
    EXPECT(is_held(held));
}

STORY(disks, a_store_for_several_hosts_is_founded_only_on_request) {
    given_hosts(DEPLOYMENT_STORE, 2);
    SERVER(A)->expects_errors = true;
    process_start(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves() && !has_file(SERVER(A), STORE_PATH));
    EXPECT(operator_accept_loss(HOST_A, false));
    EXPECT_WITHIN(LONG_US, !nothing_serves());
}

STORY(disks, a_server_that_cannot_delete_its_saved_table_keeps_the_newer_one) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    given_a_spare(REPLICATOR(B));
    stop_cleanly(SERVER(B));
    stop_cleanly(SERVER(A));
    uint64_t epoch = authority.record.epoch;
    process_start(SERVER(A));
    EXPECT_WITHIN(LONG_US, authority.record.epoch > epoch);
    daemon_set_disk(&cluster.servers[HOST_A], DISK_READ_ONLY);
    daemon_wipe(&cluster.replicators[HOST_C]);
    EXPECT_FOR(LONG_US, nothing_serves());
    daemon_set_disk(&cluster.servers[HOST_A], DISK_SOUND);
    EXPECT(is_held(held));
}
