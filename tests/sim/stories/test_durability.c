// Which replies wait for the backup file: see "Durable locks" in docs/recovery.md.
#include "tests/sim/checker.h"
#include "tests/sim/stories/story.h"

TestSuite(durability, .timeout = 120);

// A write in the background then takes a quarter of this.
enum {
    SLOW_SYNC_US = 2400 * MS,
    PROMPT_US = 50 * MS,
};

static void slow_down_the_backup_file(void) {
    cluster.replicators[HOST_C].sync_us = SLOW_SYNC_US;
}

static void expect_only_it_to_wait(Owner *durable) {
    Owner *in_session = ask_for_lock(OTHER_CLIENT, "session");
    EXPECT_FOR(PROMPT_US, durable->pending);
    EXPECT(in_session->count == 1);
    EXPECT_WITHIN(4 * LONG_US, !durable->pending);
    EXPECT(durable->result == ENQ_OK);
}

STORY(durability, a_detached_lock_waits_for_the_disk_and_a_sessions_lock_does_not) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    slow_down_the_backup_file();
    expect_only_it_to_wait(ask_for_detached_lock(CLIENT, "job"));
}

STORY(durability, the_release_of_a_detached_lock_waits_for_the_disk) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    Owner *job = lock_detached("job");
    slow_down_the_backup_file();
    ask_to_release(CLIENT, job);
    expect_only_it_to_wait(job);
}

STORY(durability, the_grant_to_a_detached_waiter_waits_for_the_disk) {
    Owner *holder = given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    Owner *waiter = checker_new_owner(holder->keys, 'E', DETACHED);
    application_call(OTHER_CLIENT, waiter, CALL_LOCK, (Patience){20000, 20000, false}, NULL, NULL);
    run_for(PROMPT_US);
    slow_down_the_backup_file();
    ask_to_release(CLIENT, holder);
    EXPECT_FOR(PROMPT_US, waiter->pending);
    EXPECT(!holder->pending);
    EXPECT_WITHIN(4 * LONG_US, waiter->count == 1);
}

STORY(durability, a_retry_waits_for_the_disk_too) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    slow_down_the_backup_file();
    Owner *job = ask_for_detached_lock(CLIENT, "job");
    run_for(PROMPT_US);
    network_reset(HOST_A, CLIENT->process.machine);
    expect_only_it_to_wait(job);
}

STORY(durability, a_release_that_finds_nothing_waits_for_the_release_before_it) {
    given_a_serving_pair(DEPLOYMENT_PAIR, 1);
    Owner *job = lock_detached("job");
    slow_down_the_backup_file();
    ask_to_release(CLIENT, job);
    run_for(PROMPT_US / 2);
    crash_and_restart(&CLIENT->process);
    ask_to_release(CLIENT, job);
    expect_only_it_to_wait(job);
}
