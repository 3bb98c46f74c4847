#include "tests/unit/inspect/fixture.h"

INSPECT_SUITE(stats);
INSPECT_SUITE(top);

static const Enq__Stats *stats(void) {
    pass_ms(1);
    return ASK(STATS, stats, NEW(stats_request))->stats;
}

static const Enq__Top *top(void) {
    pass_ms(1);
    return ASK(TOP, top, NEW(top_request))->top;
}

// Checks take no lock, so they can be repeated.
static void request_with_rejects(int requests, int rejects) {
    for (int i = 0; i < requests; i++)
        TAKE("other", .argument = i < rejects ? "held" : "free", .mode = ENQ__MODE__V);
}

static void has_per_mille(const Enq__Activity *activity, uint64_t expected) {
    cr_assert_eq(activity->enqueue_rejects * 1000 / activity->enqueue_requests, expected);
}

Test(stats, the_current_reject_rate_is_not_the_lifetimes) {
    TAKE("holder", .argument = "held");
    request_with_rejects(12999, 8820);
    pass_ms(2 * 3600 * 1000);
    for (int minute = 0; minute < 60; minute++) {
        pass_ms(59500);
        request_with_rejects(200, 3);
    }
    pass_ms(2000);
    const Enq__Stats *seen = stats();
    has_per_mille(seen->lifetime, 360);
    has_per_mille(seen->last_hour, 15);
    has_per_mille(seen->recent, 15);
    cr_assert(seen->last_hour->span_ms / 1000 == 3600 && seen->recent->span_ms / 1000 == 60);
}

Test(stats, counts_each_kind_of_request_once) {
    TAKE("a", .argument = "1");
    TAKE("b", .argument = "1");
    TAKE("", .argument = "1");
    TAKE("c", .argument = "1", .wait_ms = 1000);
    release("a");
    release("");
    hand_over("c");
    const Enq__Counters *seen = stats()->counters;
    cr_assert(seen->enqueue_requests == 4 && seen->enqueue_rejects == 1 &&
              seen->enqueue_errors == 1);
    cr_assert(seen->dequeue_all_requests == 2 && seen->dequeue_errors == 1);
    cr_assert(seen->backup_requests == 1 && seen->lock_wait_time_us == 5000);
}

Test(stats, a_server_that_does_not_serve_shows_no_table) {
    TAKE("a", .argument = "1");
    cr_assert_eq(stats()->table->locks->now, 1);
    rig.inspection.serving = false;
    cr_assert_null(stats()->table);
}

static void is_close_above(uint64_t seen, uint64_t exact) {
    cr_assert(seen >= exact && seen <= exact + exact / 100, "%zu for %zu", (size_t)seen,
              (size_t)exact);
}

Test(stats, percentiles_are_close_and_the_recent_ones_forget) {
    for (uint64_t us = 1; us <= 100000; us++)
        inspect_committed(rig.inspector, rig.inspection.now, 3, 0, us);
    const Enq__Latency *seen = stats()->recent_latency;
    is_close_above(seen->p50_us, 50000);
    is_close_above(seen->p90_us, 90000);
    is_close_above(seen->p99_us, 99000);
    cr_assert(seen->max_us == 100000 && seen->replies == 300000);
    pass_ms(121000);
    inspect_committed(rig.inspector, rig.inspection.now, 1, 0, 7);
    cr_assert_eq(stats()->recent_latency->p999_us, 7);
    is_close_above(stats()->lifetime_latency->p50_us, 50000);
}

Test(stats, the_longest_latency_fits) {
    inspect_committed(rig.inspector, rig.inspection.now, 1, 0, UINT64_MAX / 2);
    cr_assert_eq(stats()->recent_latency->p50_us, UINT32_MAX);
}

Test(stats, the_oldest_lock_is_exact_in_a_small_table) {
    cr_assert_null(stats()->table->oldest);
    TAKE("first", .argument = "1");
    TAKE("second", .argument = "2");
    IS_TEXT(stats()->table->oldest->update_owner, "first");
    release("first");
    TAKE("third", .argument = "3");
    IS_TEXT(stats()->table->oldest->update_owner, "second");
}

Test(stats, the_oldest_lock_is_found_in_a_large_table_after_one_round) {
    take_many(4 * INSPECT_ROWS_PER_PASS_MAX);
    TAKE("stays", .argument = "1");
    release("many");
    pass_ms(1000);
    take_many(4 * INSPECT_ROWS_PER_PASS_MAX);
    pass_ms(3000);
    IS_TEXT(stats()->table->oldest->update_owner, "stays");
}

Test(stats, an_interval_beyond_an_hour_is_invalid) {
    cr_assert_null(ASK(STATS, stats, &(Enq__StatsRequest){.interval_s = 3601}));
}

Test(top, a_hot_key_outlasts_a_flood_of_keys_that_collide_once) {
    take_many(30000);
    TAKE("holder", .argument = "hot");
    for (int i = 0; i < 30000; i++) {
        TAKE("other", "MANY", text("%d", i));
        if (i % 100 == 0)
            TAKE("other", .argument = "hot");
    }
    const Enq__ContendedKey *hottest = top()->contended[0];
    IS_TEXT(hottest->argument, "hot");
    cr_assert(hottest->collisions > 250 && hottest->collisions <= 300);
    IS_TEXT(top()->holders->owners[0]->key, "many");
}

Test(top, a_wait_counts_once_and_collisions_are_forgotten) {
    TAKE("holder", .argument = "1");
    TAKE("waiter", .argument = "1  ", .wait_ms = 100);
    TAKE("other", .argument = "1");
    pass_ms(301000);
    cr_assert(top()->n_contended == 1 && top()->contended[0]->collisions == 2);
    pass_ms(300000);
    cr_assert_eq(top()->n_contended, 0);
}
