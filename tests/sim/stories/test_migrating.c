// Moving a table between deployments. A server reads the deployment when it starts.
#include "tests/sim/stories/story.h"
#include "tests/sim/world/chance.h"

TestSuite(migrating, .timeout = 120);

static void restart_in(Deployment deployment, Process *server) {
    if (server->state != PROCESS_DOWN)
        stop_cleanly(server);
    cluster.layout.deployment = deployment;
    process_start(server);
}

static void move_to(Deployment deployment, Owner *held) {
    EXPECT(operator_park(HOST_A));
    stop_cleanly(SERVER(A));
    stop_cleanly(SERVER(B));
    restart_in(deployment, SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    SERVER(B)->expects_errors = deployment == DEPLOYMENT_STORE;
    process_start(SERVER(B));
    run_for(2 * TIMEOUT_US);
    EXPECT(is_held(held));
}

STORY(migrating, a_table_goes_through_every_deployment_with_its_sessions) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    const Deployment tour[] = {DEPLOYMENT_ETCD, DEPLOYMENT_PAIR,  DEPLOYMENT_STORE,
                               DEPLOYMENT_ETCD, DEPLOYMENT_STORE, DEPLOYMENT_PAIR};
    const char *const arguments[] = {"a", "b", "c", "d", "e", "f"};
    for (size_t index = 0; index < sizeof tour / sizeof *tour; index++) {
        move_to(tour[index], held);
        lock(arguments[index]);
    }
    process_kill(SERVER(A));
    EXPECT(is_held(held));
}

static void nobody_serves_what_is_parked(Deployment deployment) {
    Owner *held = given_a_serving_pair(deployment, 2);
    given_a_spare(REPLICATOR(B));
    EXPECT(operator_park(HOST_A));
    EXPECT_FOR(LONG_US, nothing_serves());
    stop_cleanly(SERVER(A));
    crash_and_restart(SERVER(B));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(!operator_adopt(HOST_B, 0));
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(migrating, a_pair_serves_nothing_until_the_parked_table_is_back) {
    nobody_serves_what_is_parked(DEPLOYMENT_PAIR);
}

STORY(migrating, etcd_serves_nothing_until_the_parked_table_is_back) {
    nobody_serves_what_is_parked(DEPLOYMENT_ETCD);
}

STORY(migrating, a_stop_at_any_moment_of_parking_loses_nothing) {
    Owner *held = given_a_serving_pair(one_in(2) ? DEPLOYMENT_PAIR : DEPLOYMENT_ETCD, 2);
    operator_start_parking(HOST_A);
    run_for(any_between(0, 3 * MS));
    stop_cleanly(SERVER(A));
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(migrating, a_table_that_was_not_parked_gets_no_store) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    SERVER(A)->expects_errors = true;
    restart_in(DEPLOYMENT_STORE, SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    EXPECT(status_of(HOST_A)->loss);
    EXPECT(is_held(held));
}

STORY(migrating, a_server_that_was_left_without_the_arbiter_gets_no_grant) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    EXPECT(operator_park(HOST_A));
    restart_in(DEPLOYMENT_ETCD, SERVER(A));
    EXPECT(is_held(held));
    run_for(TIMEOUT_US);
    EXPECT(strstr(status_of(HOST_A)->failover_verdict, "has another enq/arbiter"));
    stop_cleanly(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    restart_in(DEPLOYMENT_ETCD, SERVER(B));
    EXPECT(is_held(held));
}

STORY(migrating, the_arbiter_of_another_cluster_is_left_alone) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    Record stranger = authority.record = (Record){~status_of(HOST_A)->table_id, 50, 7};
    EXPECT(operator_park(HOST_A));
    restart_in(DEPLOYMENT_ETCD, SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(record_equal(authority.record, stranger));
    restart_in(DEPLOYMENT_PAIR, SERVER(A));
    EXPECT(is_held(held));
}

STORY(migrating, a_table_that_the_arbiter_may_have_given_a_replica_gets_no_store) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    EXPECT(operator_park(HOST_A));
    restart_in(DEPLOYMENT_ETCD, SERVER(A));
    EXPECT_WITHIN(LONG_US, authority.record.replica != 0);
    process_kill(SERVER(A));
    EXPECT(is_held(held));
    SERVER(A)->expects_errors = true;
    restart_in(DEPLOYMENT_STORE, SERVER(A));
    EXPECT(status_of(HOST_A)->loss);
}
