// Work that takes many slices: sweeps, and requests that are put off.
#include "tests/sim/checker.h"
#include "tests/sim/hoard.h"
#include "tests/sim/stories/story.h"
#include "tests/sim/world/effort.h"

TestSuite(slow_work, .timeout = 120);

enum {
    SHORT_LEASE_MS = 800
};

// It matches no key of a hoard, but only a scan can tell.
static const Keys SLOW = KEYS(
    ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD "x");

static Owner *given_a_hoard_on_slow_servers(void) {
    given_hosts(DEPLOYMENT_PAIR, 2);
    cluster.layout.slice_ns = 100;
    cluster.layout.work_scale = HOARD_WORK_SCALE;
    cluster.servers[HOST_A].lease_ms = cluster.servers[HOST_B].lease_ms = SHORT_LEASE_MS;
    start_a_pair();
    Owner *hoard = hoard_gather(CLIENT);
    EXPECT(hoard != NULL);
    return hoard;
}

static void start(Application *client, Owner *owner, CallKind kind) {
    application_call(client, owner, kind, (Patience){.timeout_ms = 60000}, NULL, NULL);
}

static Effort effort_of(Machine host) {
    return cluster.servers[host].effort;
}

// Each slice of its scan takes so long that the whole outlasts a lease.
static Owner *given_a_slow_request(void) {
    given_a_hoard_on_slow_servers();
    run_for(LONG_US);
    cluster.layout.work_scale = 10 * HOARD_WORK_SCALE;
    Owner *slow = checker_new_owner(SLOW, 'E', BOUND_TO_SESSION);
    start(OTHER_CLIENT, slow, CALL_LOCK);
    EXPECT_WITHIN(LONG_US, effort_of(HOST_A).put_off == 1);
    return slow;
}

STORY(slow_work, the_next_server_finishes_a_sweep) {
    Owner *hoard = given_a_hoard_on_slow_servers();
    process_kill(&CLIENT->process);
    EXPECT_WITHIN(LONG_US, effort_of(HOST_A).sweeps == 1);
    run_for(TIMEOUT_US / 5);
    process_kill(SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    EXPECT(effort_of(HOST_B).sweeps == 1 && effort_of(HOST_B).rows < hoard->size);

    Owner *rival = hoard_ask_for_a_key(OTHER_CLIENT);
    EXPECT_WITHIN(LONG_US, !rival->pending);
    EXPECT(rival->result == ENQ_OK && effort_of(HOST_B).sweeps == 1);
    EXPECT_WITHIN(2 * LONG_US, effort_of(HOST_B).sweeps == 0);
    EXPECT(effort_of(HOST_B).rows == 1 && operator_verify(HOST_B));
}

// The checker holds the count in the reply against what the owner had.
STORY(slow_work, a_release_that_a_failover_interrupts_counts_every_lock) {
    Owner *hoard = given_a_hoard_on_slow_servers();
    start(CLIENT, hoard, CALL_RELEASE);
    run_for(TIMEOUT_US / 5);
    process_kill(SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    EXPECT(hoard->pending && effort_of(HOST_B).rows < hoard->size);
    EXPECT_WITHIN(2 * LONG_US, !hoard->pending);
    EXPECT(hoard->result == ENQ_OK && effort_of(HOST_B).rows == 0);
}

STORY(slow_work, heartbeats_pass_a_slow_request_and_the_session_stays_safe) {
    Owner *slow = given_a_slow_request();
    EXPECT_FOR(SHORT_LEASE_MS * MS, slow->pending && application_state(OTHER_CLIENT) == ENQ_SAFE);
    cluster.layout.work_scale = HOARD_WORK_SCALE;
    EXPECT_WITHIN(10 * LONG_US, !slow->pending);
    EXPECT(slow->result == ENQ_OK && grant_count.for_silence == 0);
}

STORY(slow_work, a_slow_request_can_be_cancelled) {
    Owner *slow = given_a_slow_request();
    EXPECT_FOR(TIMEOUT_US, slow->pending);
    application_cancel(OTHER_CLIENT, slow);
    EXPECT_WITHIN(TIMEOUT_US, !slow->pending);
    EXPECT(slow->result == ENQ_CANCELLED);
    EXPECT_FOR(LONG_US, effort_of(HOST_A).rows == NUMBERED_KEYS_MAX);
    EXPECT(effort_of(HOST_A).scans == 0);
}

STORY(slow_work, requests_behind_a_slow_one_keep_their_order_and_others_pass) {
    Owner *slow = given_a_slow_request();
    Owner *second = ask_for_lock(OTHER_CLIENT, "second");
    Owner *third = ask_for_lock(OTHER_CLIENT, "third");
    run_for(TIMEOUT_US / 10);
    Owner *other = ask_for_lock(CLIENT, "other");
    cluster.layout.work_scale = HOARD_WORK_SCALE;
    EXPECT_WITHIN(10 * LONG_US, !slow->pending && !second->pending && !third->pending);
    EXPECT(other->first_token != 0 && other->first_token < slow->first_token);
    EXPECT(slow->first_token < second->first_token && second->first_token < third->first_token);
}
