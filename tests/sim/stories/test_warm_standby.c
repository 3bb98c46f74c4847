// The rules under "The warm standby" in docs/replication.md.
#include "common/base/memory.h"
#include "tests/sim/stories/story.h"

TestSuite(warm_standby, .timeout = 120);

// As the primary reports it. NULL if the replica would not grant to it.
static const Enq__StandbyStatus *standby_at(Machine host) {
    const Enq__Status *status = status_of(serving_host());
    for (size_t index = 0; index < status->n_standby_list; index++)
        if (strcmp(status->standby_list[index]->address, HOST_NAMES[host]) == 0)
            return status->standby_list[index];
    return NULL;
}

static bool is(Machine host, Enq__Warmth warmth) {
    const Enq__StandbyStatus *standby = standby_at(host);
    return standby && standby->warmth == warmth;
}

static void expect_to_get_warm(Machine host) {
    for (int tries = 0; tries < 30 && !is(host, ENQ__WARMTH__WARM); tries++)
        run_for(TIMEOUT_US / 5);
    EXPECT(is(host, ENQ__WARMTH__WARM));
}

static Owner *given_a_warm_standby(void) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(is(HOST_B, ENQ__WARMTH__WARM));
    forget_the_logs();
    return held;
}

static void expect_a_warm_takeover(Machine host) {
    EXPECT_WITHIN(LONG_US, serving_host() == host);
    EXPECT(has_logged(&cluster.servers[host].process, "with the warm copy"));
    EXPECT(!has_logged(REPLICATOR(C), "snapshot"));
}

STORY(warm_standby, takes_over_without_a_snapshot) {
    Owner *held = given_a_warm_standby();
    Owner *latest = lock("latest"); // Its batch has most likely not been passed on yet.
    process_kill(SERVER(A));
    expect_a_warm_takeover(HOST_B);
    EXPECT(is_held(held) && is_held(latest));
    EXPECT(operator_verify(HOST_B));
}

STORY(warm_standby, has_indexed_what_it_followed) {
    given_a_warm_standby();
    lock("latest");
    run_for(TIMEOUT_US);
    process_kill(SERVER(A));
    expect_a_warm_takeover(HOST_B);
    Owner *rival = ask_for_lock(OTHER_CLIENT, "latest");
    EXPECT_WITHIN(LONG_US, !rival->pending);
    EXPECT(rival->result == ENQ_FOREIGN_LOCK);
}

STORY(warm_standby, the_old_primary_gets_warm_after_a_switchover) {
    Owner *held = given_a_warm_standby();
    EXPECT(operator_switch_over(HOST_A));
    expect_a_warm_takeover(HOST_B);
    Owner *later = lock("later");
    expect_to_get_warm(HOST_A);
    forget_the_logs();
    EXPECT(operator_switch_over(HOST_B));
    expect_a_warm_takeover(HOST_A);
    EXPECT(is_held(held) && is_held(later));
}

STORY(warm_standby, another_standby_stays_warm_through_a_takeover) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 3);
    forget_the_logs();
    process_kill(SERVER(A));
    expect_a_warm_takeover(HOST_B);
    Owner *later = lock("later");
    process_kill(SERVER(B));
    expect_a_warm_takeover(HOST_C);
    EXPECT(is_held(held) && is_held(later));
}

STORY(warm_standby, one_that_has_just_started_loads_the_whole_copy) {
    Owner *held = given_a_warm_standby();
    process_kill(SERVER(A));
    crash_and_restart(SERVER(B));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    EXPECT(has_logged(REPLICATOR(C), "sending a snapshot"));
    EXPECT(is_held(held));
}

STORY(warm_standby, a_frozen_one_delays_no_reply_and_gets_warm_again) {
    given_a_warm_standby();
    process_pause(SERVER(B));
    Owner *latest = NULL;
    static const char *const KEYS[] = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"};
    for (size_t index = 0; index < ARRAY_COUNT(KEYS); index++) {
        latest = ask_for_lock(CLIENT, KEYS[index]);
        EXPECT_WITHIN(10 * MS, latest->count == 1);
        run_for(TIMEOUT_US / 3);
    }
    EXPECT(!standby_at(HOST_B));
    process_resume(SERVER(B));
    expect_to_get_warm(HOST_B);
    process_kill(SERVER(A));
    EXPECT(is_held(latest));
}

STORY(warm_standby, one_that_lags_is_reported_and_loses_nothing) {
    given_a_warm_standby();
    network_cut(HOST_C, HOST_B);
    Owner *latest = lock("latest");
    run_for(TIMEOUT_US / 2);
    EXPECT(standby_at(HOST_B)->lag_batches > 0);
    process_kill(SERVER(A));
    EXPECT_FOR(TIMEOUT_US / 10, nothing_serves());
    network_repair_all();
    expect_a_warm_takeover(HOST_B);
    EXPECT(is_held(latest));
}

STORY(warm_standby, one_that_is_too_far_behind_starts_again) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    cluster.layout.backlog_bytes_max = 512;
    start_a_pair();
    network_quality.window_bytes = 256;
    network_cut(HOST_C, HOST_B);
    Owner *latest = lock("latest");
    for (int round = 0; round < 100 && !has_logged(REPLICATOR(C), "too far behind"); round++) {
        EXPECT(is_held(latest));
        run_for(TIMEOUT_US / 50);
    }
    EXPECT(has_logged(REPLICATOR(C), "too far behind"));
    EXPECT(is(HOST_B, ENQ__WARMTH__COLD));
    network_repair_all();
    expect_to_get_warm(HOST_B);
    process_kill(SERVER(A));
    EXPECT(is_held(latest));
}

// It has every batch here, but nobody could know that.
STORY(warm_standby, its_copy_never_refills_the_replica) {
    given_a_warm_standby();
    lock("latest");
    run_for(TIMEOUT_US);
    process_kill(SERVER(A));
    crash_and_restart(REPLICATOR(C));
    process_start(SERVER(A));
    expect_a_recovery_by(REPLICATOR(C));
}

STORY(warm_standby, starts_again_when_the_replica_is_refilled) {
    given_a_warm_standby();
    crash_and_restart(REPLICATOR(C));
    Owner *later = lock("later");
    expect_to_get_warm(HOST_B);
    EXPECT(has_logged(SERVER(B), "the standby is cold"));
    process_kill(SERVER(A));
    EXPECT(is_held(later));
}

STORY(warm_standby, follows_the_new_replica_after_an_adoption) {
    given_a_warm_standby();
    given_a_spare(REPLICATOR(B));
    EXPECT(operator_adopt(HOST_A, 0));
    Owner *later = lock("later");
    expect_to_get_warm(HOST_B);
    EXPECT(has_logged(REPLICATOR(B), "sending a snapshot to the standby"));
    process_kill(SERVER(A));
    EXPECT(is_held(later));
}

STORY(warm_standby, one_that_differs_after_a_batch_starts_again) {
    given_a_warm_standby();
    daemon_tamper(&cluster.servers[HOST_B], TAMPERING_EMPTIES_BATCHES);
    Owner *latest = lock("latest");
    EXPECT_WITHIN(TIMEOUT_US, has_logged(SERVER(B), "the checksums differ"));
    daemon_tamper(&cluster.servers[HOST_B], TAMPERING_NONE);
    run_for(10 * MS);
    EXPECT(is(HOST_B, ENQ__WARMTH__COLD));
    expect_to_get_warm(HOST_B);
    process_kill(SERVER(A));
    EXPECT(is_held(latest));
}

static void expect_a_rebuild_at_the_grant(Tampering tampering) {
    given_a_warm_standby();
    daemon_tamper(&cluster.servers[HOST_B], tampering);
    Owner *latest = lock("latest");
    process_kill(SERVER(A));
    EXPECT_WITHIN(TIMEOUT_US / 10, serving_host() == HOST_B);
    EXPECT(has_logged(SERVER(B), "it does not match the grant"));
    EXPECT(has_logged(REPLICATOR(C), "sending a snapshot"));
    EXPECT(is_held(latest));
}

STORY(warm_standby, one_that_lacks_the_last_batches_rebuilds) {
    expect_a_rebuild_at_the_grant(TAMPERING_LOSES_BATCHES);
}

STORY(warm_standby, one_with_another_checksum_than_the_grant_rebuilds) {
    expect_a_rebuild_at_the_grant(TAMPERING_ALTERS_A_GRANT);
}
