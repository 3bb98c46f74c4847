// Owners with a time to live.
#include "common/base/memory.h"
#include "tests/unit/table/fixture.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    LATENESS = 100, // Of an expiry, at most.
};

static void start(void) {
    fixture_start();
    f.ttl_ms = 15 * MINUTE;
}

TestSuite(lifetimes, .init = start, .fini = fixture_stop, .timeout = 60);

static uint64_t token_of(const char *owner, const char *locks) {
    GRANT(owner, locks);
    return f.verdict.token;
}

static const char *release_as_of(const char *owner, uint64_t serial) {
    return submit_release(&(Enq__Release){.owner = bytes_of_string(owner), .serial = serial});
}

static const char *release_after(const char *owner, uint32_t after_ms) {
    return submit_release(&(Enq__Release){.owner = bytes_of_string(owner), .after_ms = after_ms});
}

static void expect_end_in(uint64_t ms) {
    pass_ms(ms);
    cr_assert_str_neq(rows(), "", "it ended early");
    pass_ms(LATENESS);
    IS(rows(), "");
}

Test(lifetimes, an_owner_outlives_its_session_and_ends_when_its_time_is_up) {
    GRANT("ann", "E 1,S 2");
    IS(rows(), "E 1 ann*1/; S 2 ann*1/");
    cr_assert(f.verdict.is_durable && f.verdict.time_left_ms == 15 * MINUTE);
    waiters_release_session(f.waiters, f.caller.session);
    pass_ms(MINUTE);
    IS(ask("bob", "E 1"), "FOREIGN_LOCK");
    cr_assert_eq(f.verdict.holder->time_left_ms, 14 * MINUTE);
    expect_end_in(14 * MINUTE);
    IS(renew("ann", 0, 0), "NOT_HELD");
    cr_assert_eq(table_usage(f.table).bytes.now, 0);
}

Test(lifetimes, a_time_to_live_runs_from_a_second_to_a_week) {
    f.ttl_ms = TTL_MS_MIN - 1;
    IS(ask("a", "E 1"), "INVALID");
    f.ttl_ms = TTL_MS_MAX + 1;
    IS(ask("a", "E 1"), "INVALID");
    f.ttl_ms = TTL_MS_MAX;
    GRANT("a", "E 1");
    IS(renew("a", TTL_MS_MIN - 1, 0), "INVALID");
    for (int hour = 1; hour < 7 * 24; hour++)
        pass_ms(HOUR);
    expect_end_in(HOUR);
}

Test(lifetimes, it_has_no_update_owner_and_mixes_with_no_other_kind) {
    IS(ask("a/u", "E 1"), "INVALID");
    IS(ask("a", "E2 1"), "INVALID");
    GRANT("a", "E 1");
    f.detached = true;
    IS(ask("b", "E 2"), "INVALID");
    f.ttl_ms = 0;
    IS(ask("a", "E 2"), "OWNER_IN_USE");
    GRANT("b", "E1 2");
    GRANT("c/a", "E 3");
    IS(renew("b", 0, 0), "OWNER_IN_USE");
    IS(release_as_of("b", 1), "OWNER_IN_USE");
    f.detached = false;
    f.ttl_ms = MINUTE;
    IS(ask("b", "E 4"), "OWNER_IN_USE");
    IS(ask("a", "E 3"), "FOREIGN_LOCK");
    GRANT("a", "E 1");
}

Test(lifetimes, only_its_identity_or_an_operator_renews_it) {
    f.caller.identity = 1;
    GRANT("a", "E 1");
    f.caller = (Caller){.session = 2, .identity = 1};
    IS(renew("a", 0, 0), "OK");
    f.caller.identity = 2;
    IS(renew("a", 0, 0), "NOT_PERMITTED");
    IS(ask("a", "E 1"), "NOT_PERMITTED");
    IS(release_after("a", 1), "NOT_PERMITTED");
    f.caller.is_operator = true;
    IS(renew("a", 0, 0), "OK");
}

Test(lifetimes, locking_again_renews_and_keeps_the_token_and_the_count) {
    const char *locks = "E 1,S 2,X 3,O 4,E 5@";
    uint64_t token = token_of("a", locks);
    for (int reload = 0; reload < 10; reload++) {
        pass_ms(10 * MINUTE);
        cr_assert_eq(token_of("a", locks), token);
        cr_assert_eq(token_of("a", "X 3"), token);
    }
    cr_assert(token_holds("2", token));
    GRANT("a", "-E 1,-S 2,-O 4,-E 5@");
    IS(rows(), "X 3 a*1/");
    expect_end_in(15 * MINUTE);
}

Test(lifetimes, a_request_with_a_new_lock_gets_one_new_token_for_all) {
    uint64_t first = token_of("a", "E 1"), second = token_of("a", "E 1,E 2");
    cr_assert(second > first && token_of("a", "E 1,E 2") == second);
    cr_assert(token_holds("1", first) && token_holds("1", second) && token_holds("2", second));
    IS(rows(), "E 1 a*1/; E 2 a*1/");
}

Test(lifetimes, a_promotion_can_be_repeated) {
    IS(ask("a", "R 1"), "NO_OPTIMISTIC_LOCK");
    GRANT("a", "O 1");
    uint64_t token = token_of("a", "R 1");
    cr_assert_eq(token_of("a", "R 1"), token);
    GRANT("a", "O 1");
    GRANT("a", "R 1");
    IS(rows(), "E 1 a*1/");
}

Test(lifetimes, nothing_but_a_delayed_release_takes_time_away) {
    GRANT("a", "E 1");
    f.ttl_ms = SECOND;
    GRANT("a", "E 1");
    IS(renew("a", MINUTE, 0), "OK");
    cr_assert_eq(f.verdict.time_left_ms, 15 * MINUTE);
    IS(release_after("a", 500), "OK");
    expect_end_in(500);
    IS(release_after("a", 500), "NOT_HELD");
}

Test(lifetimes, a_renewal_gives_the_time_that_was_last_asked_for) {
    GRANT("a", "E 1");
    IS(renew("a", HOUR, 0), "OK");
    pass_ms(50 * MINUTE);
    IS(renew("a", 0, 0), "OK");
    expect_end_in(HOUR);
}

Test(lifetimes, a_late_renewal_says_that_the_lock_is_lost) {
    uint64_t lost = token_of("a", "E 1");
    pass_ms(15 * MINUTE + 1);
    IS(renew("a", 0, lost), "NOT_HELD");
    pass_ms(LATENESS);
    uint64_t held = token_of("a", "E 1");
    IS(renew("a", 0, lost), "NOT_HELD");
    IS(renew("a", 0, held + 1), "NOT_HELD");
    IS(renew("a", 0, held), "OK");
}

Test(lifetimes, an_owner_that_lost_one_of_its_locks_fails_until_it_is_released) {
    GRANT("a", "E 1,O 2");
    GRANT("b", "O 2");
    GRANT("b", "R 2");
    GRANT("c", "E 3,E 4");
    IS(ask("operator", "V 3"), "FOREIGN_LOCK");
    waiters_delete_row(f.waiters, f.verdict.holder->id);
    settle();
    IS(rows(), "E 1 a*1/; E 2 b*1/; E 4 c*1/");
    fail_over();
    IS(renew("a", 0, 0), "NOT_HELD");
    IS(ask("a", "E 1"), "NOT_HELD");
    IS(renew("c", 0, 0), "NOT_HELD");
    IS(renew("b", 0, 0), "OK");
    release("a", "");
    GRANT("a", "E 1");
}

Test(lifetimes, a_release_with_a_serial_frees_no_later_grant) {
    GRANT("a", "E 1");
    uint64_t first = f.verdict.serial;
    GRANT("a", "E 1");
    uint64_t second = f.verdict.serial;
    fail_over();
    IS(release_as_of("a", first), "REFUSED");
    IS(release_as_of("a", second), "OK");
    GRANT("b", "E 1");
    QUEUE("a", "E 1");
    IS(release_as_of("a", second), "OK");
    release("b", "");
    IS(events(), "1 OK");
    IS(release_as_of("a", second), "REFUSED");
    IS(rows(), "E 1 a*1/");
}

static const char *ask_as_of(const char *owner, const char *locks, uint64_t token) {
    Enq__LockRequest *request = request_of(owner, locks);
    request->token = token;
    return submit(request);
}

Test(lifetimes, a_request_with_a_token_touches_no_other_grant) {
    uint64_t ended = token_of("a", "O 1");
    release("a", "");
    uint64_t first = token_of("a", "O 1");
    uint64_t second = token_of("a", "S 2");
    IS(ask_as_of("a", "R 1", ended), "NOT_HELD");
    IS(ask_as_of("a", "S 2,R 1", second), "NOT_HELD");
    cr_assert_eq(f.verdict.lock_index, 1);
    IS(ask_as_of("b", "O 1", first), "NOT_HELD");
    IS(ask_as_of("a", "-O 1,-S 2", second), "OK");
    cr_assert(f.verdict.not_held_count == 1 && f.verdict.not_held[0] == 0);
    IS(rows(), "O 1 a*1/");
    IS(ask_as_of("a", "R 1", first), "OK");
    IS(ask_as_of("a", "-E 1", f.verdict.token), "OK");
    IS(rows(), "");
}

Test(lifetimes, a_waiting_request_keeps_its_token) {
    GRANT("reader", "S 1");
    GRANT("a", "E 2");
    Enq__LockRequest *promotion = request_of("a", "R 1");
    promotion->token = token_of("a", "O 1");
    promotion->wait_ms = 1;
    IS(submit(promotion), "WAITS");
    GRANT("a", "-O 1");
    GRANT("a", "O 1");
    release("reader", "");
    settle();
    IS(events(), "1 NOT_HELD");
}

Test(lifetimes, an_expiry_wakes_the_queue_and_cancels_the_owners_own_waits) {
    GRANT("long", "E 1");
    f.ttl_ms = SECOND;
    GRANT("short", "E 2");
    QUEUE("short", "E 1");
    QUEUE("next", "E 2");
    release("somebody", "");
    pass_ms(SECOND + LATENESS);
    IS(events(), "1 CANCELLED; 2 OK");
}

Test(lifetimes, every_waiting_copy_of_a_request_is_granted) {
    GRANT("a", "E 1");
    QUEUE("b", "E 1");
    QUEUE("c", "E 1");
    QUEUE("b", "E 1");
    release("a", "");
    IS(events(), "1 OK; 3 OK");
    GRANT("b", "E 1");
    IS(rows(), "E 1 b*1/");
}

Test(lifetimes, undoing_a_grant_leaves_what_another_request_relies_on) {
    uint64_t first = token_of("a", "E 1"), second = token_of("a", "E 1,E 2");
    cr_assert_null(table_reversal(f.table, request_of("a", "E 1"), first, &f.memory));
    IS(submit(table_reversal(f.table, request_of("a", "E 1,E 2"), second, &f.memory)), "OK");
    IS(rows(), "E 1 a*1/");
    cr_assert_null(
        table_reversal(f.table, request_of("a", "E 1"), token_of("a", "E 1"), &f.memory));
}

Test(lifetimes, a_failover_adds_at_most_the_time_since_the_clock_was_recorded) {
    f.ttl_ms = 23 * HOUR;
    GRANT("job", "E 1");
    pass_ms(22 * HOUR);
    pass_ms(CLOCK_RECORD_INTERVAL_MS - 1);
    fail_over();
    expect_end_in(HOUR);
}

Test(lifetimes, a_power_cut_adds_only_seconds_to_an_owner_that_does_not_keep_renewing) {
    f.ttl_ms = 23 * HOUR;
    GRANT("job", "E 1");
    pass_ms(10 * MINUTE);
    IS(renew("job", 0, 0), "OK");
    pass_ms(22 * HOUR);
    cut_power();
    expect_end_in(HOUR + RENEWAL_HEADROOM_MS_MIN);
}

// The disk gets nothing but what a reply has waited for, and what was written a renewal earlier.
Test(lifetimes, steady_renewals_wait_for_no_disk_and_outlast_a_power_cut) {
    const uint32_t intervals_ms[] = {1, 700, 10 * SECOND, 5 * MINUTE};
    for (size_t i = 0; i < ARRAY_COUNT(intervals_ms); i++) {
        GRANT("a", "E 1");
        int waits = 0;
        for (int round = 0; round < 50; round++) {
            pass_ms(intervals_ms[i]);
            sync_backup();
            IS(renew("a", 0, 0), "OK");
            waits += f.verdict.is_durable;
        }
        cr_assert_leq(waits, 2, "at intervals of %u ms", intervals_ms[i]);
        cut_power_without_sync();
        cr_assert_geq(oldest_row().time_left_ms, 15 * MINUTE);
        cr_assert_leq(oldest_row().time_left_ms, 15 * MINUTE + 2 * intervals_ms[i] + 4 * SECOND);
        release("a", "");
    }
}

Test(lifetimes, a_renewal_waits_once_it_has_outrun_the_disk) {
    GRANT("a", "E 1");
    GRANT("a", "E 1");
    cr_assert(f.verdict.is_durable, "the first grant is not on disk yet");
    pass_ms(10);
    IS(renew("a", 0, 0), "OK");
    sync_backup();
    for (int second = 1; second <= 4; second++) {
        pass_ms(SECOND);
        IS(renew("a", 0, 0), "OK");
        cr_assert_eq(f.verdict.is_durable, second * SECOND > RENEWAL_HEADROOM_MS_MIN);
    }
    fail_over();
    IS(renew("a", SECOND, 0), "OK");
    cr_assert(f.verdict.is_durable, "a new server does not know what is on disk");
}

Test(lifetimes, many_owners_end_in_slices_and_each_at_its_own_time) {
    enum {
        OWNERS = 20000
    };
    for (unsigned i = 0; i < OWNERS; i++) {
        f.ttl_ms = (1 + i % 4) * 5 * MINUTE;
        GRANT(text("a-long-id-for-the-owner-number-%u", i), text("E %u", i));
    }
    for (unsigned i = 0; i < OWNERS; i += 5)
        release(text("a-long-id-for-the-owner-number-%u", i), "");
    for (unsigned round = 1; round <= 4; round++) {
        uint64_t before = table_usage(f.table).locks.now;
        pass_ms(5 * MINUTE - (round > 1) * LATENESS);
        cr_assert_eq(table_usage(f.table).locks.now, before);
        f.leaves_work = true;
        pass_ms(LATENESS);
        table_work(f.table);
        cr_assert_gt(table_usage(f.table).locks.now, before - OWNERS / 10);
        f.leaves_work = false;
        settle();
        cr_assert_eq(table_usage(f.table).locks.now, before - OWNERS / 5);
    }
}
