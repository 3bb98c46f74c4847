// The record in the hands of an arbiter: the CIB or etcd.
#include "tests/sim/stories/story.h"
#include "tests/sim/world/chance.h"

TestSuite(arbiter, .timeout = 120);

STORY(arbiter, a_server_serves_only_once_it_has_advanced_the_record) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    freeze_when_it_logs(SERVER(B), "taking over");
    process_kill(SERVER(A));
    EXPECT_WITHIN(LONG_US, is_paused(SERVER(B)));
    isolate(ARBITER_MACHINE);
    process_resume(SERVER(B));
    EXPECT_FOR(LONG_US, nothing_serves());
    network_repair_all();
    EXPECT(is_held(held));
    EXPECT(authority.record.epoch == 2);
}

STORY(arbiter, a_healthy_pair_serves_through_an_outage) {
    given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    isolate(ARBITER_MACHINE);
    EXPECT_FOR(LONG_US, serving_host() == HOST_A);
    lock("order");
    EXPECT(!status_of(HOST_A)->failover_safe);
    EXPECT(!operator_switch_over(HOST_A));
}

STORY(arbiter, no_adoption_begins_while_the_arbiter_takes_no_writes) {
    given_a_serving_pair(DEPLOYMENT_PACEMAKER, 1);
    given_a_spare(REPLICATOR(B));
    authority.refuses_writes = true;
    EXPECT(!operator_adopt(HOST_A, 0));
    EXPECT(!has_logged(SERVER(A), "adopting the spare"));
    process_kill(REPLICATOR(B));
    lock("order");
}

// The spare is on B. Returns a lock that was granted since the swap was sent.
static Owner *given_a_swap_in_doubt(bool takes_effect) {
    given_a_serving_pair(DEPLOYMENT_PACEMAKER, 1);
    given_a_spare(REPLICATOR(B));
    freeze_when_it_logs(REPLICATOR(B), "ready to become the replica");
    operator_start_adoption(HOST_A);
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(B)));
    if (takes_effect)
        network_cut(ARBITER_MACHINE, HOST_A);
    authority.refuses_writes = !takes_effect;
    process_resume(REPLICATOR(B));
    EXPECT_WITHIN(LONG_US, has_logged(SERVER(A), "both must acknowledge"));
    EXPECT(takes_effect == (authority.record.replica == identity_of(REPLICATOR(B))));
    return lock("order");
}

STORY(arbiter, service_goes_on_while_the_outcome_of_a_swap_is_unknown) {
    Owner *held = given_a_swap_in_doubt(one_in(2));
    EXPECT_FOR(LONG_US, serving_host() == HOST_A);
    EXPECT(!status_of(HOST_A)->failover_safe);
    EXPECT(hands_over(lock("invoice")));
    network_repair_all();
    authority.refuses_writes = false;
    EXPECT_WITHIN(LONG_US, is_replica(REPLICATOR(B)));
    EXPECT(is_held(held));
}

STORY(arbiter, what_is_granted_in_doubt_survives_whichever_way_the_swap_went) {
    Owner *held = given_a_swap_in_doubt(one_in(2));
    process_kill(SERVER(A));
    network_repair_all();
    authority.refuses_writes = false;
    process_start(SERVER(A));
    EXPECT(is_held(held));
}

STORY(arbiter, nothing_is_acknowledged_in_doubt_unless_both_replicators_have_it) {
    given_a_swap_in_doubt(one_in(2));
    Process *missing = one_in(2) ? REPLICATOR(B) : REPLICATOR(C);
    process_pause(missing);
    Owner *owner = ask_for_lock(CLIENT, "invoice");
    EXPECT_FOR(2 * TIMEOUT_US, owner->pending);
    EXPECT(!status_of(HOST_A)->serving);
    process_resume(missing);
    EXPECT_WITHIN(LONG_US, owner->count == 1);
}

STORY(arbiter, of_a_server_and_a_replica_on_two_sides_of_a_partition_one_wins) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 3);
    process_kill(SERVER(B));
    given_a_spare(REPLICATOR(A));
    network_quality.latency_us_max = 20 * MS;
    cut_between(HOST_A, HOST_C);
    Owner *one = ask_for_lock(CLIENT, "order"), *other = ask_for_lock(OTHER_CLIENT, "order");
    EXPECT_WITHIN(LONG_US, !one->pending && !other->pending);
    EXPECT(has_logged(SERVER(A), "adopting the spare") && has_logged(REPLICATOR(C), "epoch 2 to"));
    EXPECT(has_logged(SERVER(A), "serving in epoch 2") != has_logged(SERVER(C), "serving in"));
    EXPECT(one->count + other->count == 1);
    EXPECT(is_held(held));
}

static Owner *given_three_full_hosts(void) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 3);
    given_a_spare(REPLICATOR(A));
    given_a_spare(REPLICATOR(B));
    return held;
}

static void strike_host(Machine host) {
    if (one_in(3)) {
        host_cut_power(host);
    } else if (one_in(2)) {
        isolate(host);
    } else {
        process_pause(&cluster.servers[host].process);
        process_pause(&cluster.replicators[host].process);
    }
}

static void bring_back(Machine host) {
    network_repair_all();
    machine_switch(host, true);
    Process *both[] = {&cluster.servers[host].process, &cluster.replicators[host].process};
    for (size_t index = 0; index < 2; index++) {
        process_start(both[index]);
        process_resume(both[index]);
    }
}

STORY(arbiter, any_one_host_may_fail_again_and_again_with_no_operator) {
    Owner *held = given_three_full_hosts();
    for (int round = 0; round < 20; round++) {
        Machine host = any_below(HOSTS_MAX);
        strike_host(host);
        uint64_t struck_us = timeline.now_us;
        EXPECT(is_held(held));
        EXPECT(timeline.now_us - struck_us < TIMEOUT_US + 50 * MS);
        run_for(any_below(LONG_US));
        bring_back(host);
        run_for(LONG_US);
    }
}

STORY(arbiter, the_replica_is_on_the_servers_host_only_while_it_must_be) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_ETCD, 1);
    given_a_spare(REPLICATOR(A));
    process_kill(REPLICATOR(C));
    EXPECT_WITHIN(TIMEOUT_US, is_replica(REPLICATOR(A)));
    process_start(REPLICATOR(B));
    EXPECT_WITHIN(LONG_US, is_replica(REPLICATOR(B)));
    EXPECT(is_held(held));
}

STORY(arbiter, a_record_that_has_gone_backwards_stops_takeovers) {
    given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    Record restored = authority.record;
    EXPECT(operator_switch_over(HOST_A));
    run_for(LONG_US);
    authority.record = restored;
    process_kill(SERVER(B));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(strstr(status_of(HOST_A)->reason, "gone backwards"));
}

STORY(arbiter, a_record_that_has_vanished_stops_takeovers) {
    given_a_serving_pair(DEPLOYMENT_ETCD, 2);
    authority.record = (Record){0};
    process_kill(SERVER(A));
    EXPECT_FOR(LONG_US, nothing_serves());
    EXPECT(strstr(status_of(HOST_B)->reason, "vanished"));
}

STORY(arbiter, no_loss_is_accepted_while_the_recorded_replica_may_hold_a_copy) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PACEMAKER, 1);
    given_a_spare(REPLICATOR(B));
    stop_cleanly(REPLICATOR(C));
    crash_and_restart(SERVER(A));
    run_for(TIMEOUT_US);
    EXPECT(!operator_accept_loss(HOST_A, false));
    process_start(REPLICATOR(C));
    EXPECT(is_held(held));
}

STORY(arbiter, no_loss_is_accepted_over_a_record_that_has_moved_on) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PACEMAKER, 2);
    cluster.servers[HOST_B].arbiter.arbiter.poll_ms = 60000;
    run_for(LONG_US);
    cut_between(HOST_A, HOST_B);
    freeze_when_it_logs(REPLICATOR(C), "granting epoch 2"); // So a recovery will ask for epoch 3.
    EXPECT(operator_switch_over(HOST_A));
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(C)));
    process_kill(REPLICATOR(C));
    given_a_spare(REPLICATOR(A));
    EXPECT(operator_adopt(HOST_A, 0));
    cut_between(HOST_A, HOST_C);
    process_start(REPLICATOR(C));
    run_for(LONG_US);
    EXPECT(status_of(HOST_B)->loss); // It still takes C for the replica.
    EXPECT(!operator_accept_loss(HOST_B, false));
    EXPECT(is_held(held));
}

static void await_the_preparation_of_the_spare_on_b(void) {
    freeze_when_it_logs(REPLICATOR(B), "ready to become the replica");
    EXPECT_WITHIN(LONG_US, is_paused(REPLICATOR(B)));
}

STORY(arbiter, a_swap_that_lands_after_the_spare_was_prepared_again_still_counts) {
    Owner *held = given_a_serving_pair(DEPLOYMENT_PACEMAKER, 1);
    given_a_spare(REPLICATOR(B));
    stop_cleanly(SERVER(A));
    process_kill(REPLICATOR(C));
    process_start(SERVER(A));
    await_the_preparation_of_the_spare_on_b();
    crash_and_restart(SERVER(A));
    process_resume(REPLICATOR(B));
    await_the_preparation_of_the_spare_on_b();
    // As if the first process had sent its swap before it died.
    authority.record = (Record){authority.record.table_id, 2, identity_of(REPLICATOR(B))};
    process_resume(REPLICATOR(B));
    EXPECT(is_held(held));
}
