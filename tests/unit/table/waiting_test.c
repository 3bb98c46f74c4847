// The queue. Waiters are numbered in the order in which they ask.
#include "common/base/instant.h"
#include "tests/unit/table/copies.h"
#include "tests/unit/table/fixture.h"

TABLE_SUITE(waiting);
TABLE_SUITE(deadlock);

Test(waiting, a_free_lock_is_granted_at_once_and_own_lock_never_waits) {
    IS(ask_waiting("a", "X 1"), "OK");
    IS(ask_waiting("a", "X 1"), "OWN_LOCK");
    cr_assert(waiters_count(f.waiters) == 0 && waiters_next_deadline_us(f.waiters) == NEVER);
}

Test(waiting, colliding_waiters_are_granted_in_arrival_order) {
    GRANT("a", "E 1");
    QUEUE("b", "E 1");
    QUEUE("c", "S 1");
    QUEUE("d", "S @");
    QUEUE("e", "E 1");
    GRANT("a", "-E 1");
    IS(events(), "1 OK");
    release("", "b");
    IS(events(), "2 OK; 3 OK");
    release("", "d");
    IS(events(), "");
    waiters_delete_row(f.waiters, oldest_row().id);
    settle();
    IS(events(), "session 1 DELETED S 1 /c*1; 4 OK");
}

Test(waiting, waiters_that_do_not_collide_pass_each_other) {
    GRANT("a", "E 1,E 2");
    QUEUE("b", "E 1");
    QUEUE("c", "E 2");
    GRANT("d", "E 3");
    GRANT("a", "-E 2");
    IS(events(), "2 OK");
}

Test(waiting, a_request_waits_for_all_its_locks_and_then_unlocks) {
    GRANT("a", "E 1,E 2");
    GRANT("b", "E 3");
    QUEUE("b", "E 1,E 2,-E 3");
    GRANT("a", "-E 1");
    IS(rows(), "E 2 /a*1; E 3 /b*1");
    f.caller.now_s = 2000;
    GRANT("a", "-E 2");
    IS(rows(), "E 1 /b*1; E 2 /b*1");
    cr_assert_eq(oldest_row().granted_at_s, 2000);
}

Test(waiting, overlapping_readers_do_not_starve_a_writer) {
    GRANT("r1", "S 1");
    GRANT("r2", "S 1");
    QUEUE("w", "E 1");
    QUEUE("r3", "S 1");
    GRANT("r1", "-S 1");
    QUEUE("r1", "S 1");
    GRANT("r2", "-S 1");
    IS(events(), "1 OK");
    IS(rows(), "E 1 /w*1");
}

Test(waiting, one_that_will_not_wait_and_is_blocked_only_by_a_waiter_gets_queued_ahead) {
    GRANT("a", "S 1");
    QUEUE("b", "E @");
    IS(ask("c", "S N:1,S 1"), "QUEUED_AHEAD");
    cr_assert_eq(f.verdict.lock_index, 1);
    IS(ask("c", "V 2"), "QUEUED_AHEAD");
    IS(ask("c", "E 1"), "FOREIGN_LOCK");
}

Test(waiting, a_newcomer_overtakes_the_waiters_that_it_blocks) {
    GRANT("a", "S 1");
    QUEUE("b", "E @");
    GRANT("a", "S 1");
    GRANT("a", "E 1,E 2");
}

Test(waiting, a_newcomer_overtakes_those_that_it_blocks_through_others_and_no_more) {
    GRANT("a", "E 1");
    GRANT("b", "S 2");
    GRANT("z", "S 3");
    QUEUE("b", "E 1");
    QUEUE("c", "E 2");
    QUEUE("y", "E 3");
    GRANT("a", "S 2");
    IS(ask("a", "S 3"), "QUEUED_AHEAD");
}

Test(waiting, a_holder_that_must_wait_stays_ahead_of_those_it_blocks) {
    GRANT("a", "S 1");
    GRANT("b", "S 1");
    QUEUE("c", "E 1");
    QUEUE("a", "E 1");
    release("", "b");
    IS(events(), "2 OK");
}

Test(waiting, a_wait_that_runs_out_gets_the_refusal_that_then_applies) {
    GRANT("a", "S 1");
    f.steady_us = 500;
    QUEUE("b", "E 1");
    f.steady_us = 0;
    QUEUE("c", "S 1");
    cr_assert_eq(waiters_next_deadline_us(f.waiters), WAIT_US);
    f.steady_us = WAIT_US - 1;
    settle();
    IS(events(), "");
    f.steady_us = 500 + WAIT_US;
    settle();
    IS(events(), "2 QUEUED_AHEAD; 1 FOREIGN_LOCK");
    release("", "a");
    IS(rows(), "");
}

Test(waiting, a_cancelled_waiter_lets_those_behind_it_through) {
    GRANT("a", "S 1");
    QUEUE("b", "E 1");
    Waiter *writer = f.last_waiter;
    QUEUE("c", "S 1");
    waiters_cancel(f.waiters, writer);
    settle();
    IS(events(), "2 OK");
}

Test(waiting, a_waiter_whose_session_ended_is_passed_over) {
    GRANT("a", "E 1");
    f.caller.session = 2;
    QUEUE("b", "E 1");
    waiters_cancel(f.waiters, f.last_waiter);
    waiters_release_session(f.waiters, 2);
    f.caller.session = 3;
    QUEUE("c", "E 1");
    waiters_release_session(f.waiters, 1);
    settle();
    IS(events(), "2 OK");
    IS(rows(), "E 1 /c*1");
}

Test(waiting, a_waiter_whose_owner_was_released_or_handed_over_is_never_granted) {
    GRANT("a", "E 1");
    QUEUE("d/u", "E 1");
    QUEUE("e/v", "E 1");
    QUEUE("g/w", "E 1");
    release("d", "");
    hand_over("v");
    release("a", "w");
    IS(events(), "1 CANCELLED; 2 CANCELLED; 3 CANCELLED");
    release("", "a");
    IS(rows(), "");
}

Test(waiting, a_promotion_that_loses_the_race_gets_no_optimistic_lock) {
    f.detached = true;
    GRANT("a", "O 1");
    GRANT("b", "O 1");
    GRANT("c", "S 1");
    QUEUE("a", "R 1");
    QUEUE("b", "R 1");
    release("", "c");
    IS(events(), "1 OK; 2 NO_OPTIMISTIC_LOCK");
}

static bool note_ticket(void *context, const WaiterView *waiter) {
    *(const char **)context = text("%s%lu", *(const char **)context, waiter->ticket.id);
    return true;
}

Test(waiting, waiters_are_listed_once_each_in_arrival_order) {
    GRANT("a", "E @");
    QUEUE("b", "E 3,S 2");
    QUEUE("c/b", "E 1");
    QUEUE("d", "E 2");
    const char *overlapping = "", *of_owner = "";
    waiters_each_overlapping(f.waiters, bytes_of_string("T"), bytes_of_string("\uFFFF"),
                             note_ticket, (void *)&overlapping);
    waiters_each_of_owner(f.waiters, bytes_of_string("b"), note_ticket, (void *)&of_owner);
    IS(overlapping, "123");
    IS(of_owner, "12");
}

Test(waiting, the_queue_has_a_limit_and_drains_in_order) {
    GRANT("o0", "E 1");
    for (int i = 1; i <= WAITERS_MAX; i++)
        QUEUE(text("o%d", i), "E 1");
    IS(ask_waiting("late", "E 1"), "LIMIT_EXCEEDED");
    GRANT("late", "E 2");
    for (int i = 0; i < 1000; i++) {
        GRANT(text("o%d", i), "-E 1");
        IS(events(), text("%d OK", i + 1));
    }
}

Test(waiting, thousands_woken_at_once_are_granted_over_several_passes) {
    GRANT("w", "E 1");
    for (int i = 0; i < 20000; i++)
        QUEUE(text("r%d", i), "S 1");
    waiters_delete_row(f.waiters, oldest_row().id);
    while (waiters_count(f.waiters) == 20000)
        waiters_settle(f.waiters, 0, 0);
    cr_assert(waiters_count(f.waiters) > 0 && waiters_count(f.waiters) < 20000);
    cr_assert_eq(waiters_next_deadline_us(f.waiters), 0);
    IS(ask("w", "E 1"), "FOREIGN_LOCK");
    cr_assert_eq(records_row_count(table_records(f.table)), 20000);
}

Test(deadlock, a_wait_that_closes_a_cycle_is_refused_and_names_it) {
    GRANT("a", "E 1");
    GRANT("b", "E 2");
    GRANT("c", "E 3");
    QUEUE("a", "E 2");
    QUEUE("b", "E 3");
    IS(ask("c", "E 1"), "FOREIGN_LOCK");
    IS(ask_waiting("c", "E 1"), "DEADLOCK c a b");
    release("", "c");
    IS(events(), "2 OK");
}

Test(deadlock, two_readers_cannot_both_wait_to_write) {
    GRANT("a", "S 1");
    GRANT("b", "S 1");
    QUEUE("a", "E 1");
    IS(ask_waiting("b", "E 1"), "DEADLOCK b a");
}

Test(deadlock, a_cycle_may_run_through_a_place_in_the_queue) {
    GRANT("a", "S 1");
    GRANT("b", "E 2");
    QUEUE("c", "E 1");
    QUEUE("b", "S 1");
    IS(ask_waiting("a", "E 2"), "DEADLOCK a b c");
}

Test(deadlock, a_later_grant_that_closes_a_cycle_ends_its_latest_wait) {
    GRANT("a", "E 1");
    GRANT("c", "E 2");
    QUEUE("b", "E 1");
    QUEUE("c", "E 1");
    QUEUE("b", "E 2");
    release("", "a");
    IS(events(), "1 OK; 3 DEADLOCK b c");
}

Test(deadlock, a_handed_over_slot_waits_for_nobody) {
    GRANT("d/u", "E 1");
    hand_over("u");
    GRANT("b", "E 2");
    QUEUE("b", "E 1");
    QUEUE("d/v", "E 2");
}

Test(deadlock, is_found_for_an_owner_with_many_locks_and_in_a_long_cycle) {
    for (int i = 0; i < 3000; i++)
        GRANT(text("o%d", i), text("E %d", i));
    for (int i = 0; i < 20000; i++)
        GRANT("o0", text("E MANY:%d", i));
    for (int i = 1; i < 3000; i++)
        QUEUE(text("o%d", i), text("E %d", i - 1));
    cr_assert(strstr(ask_waiting("o0", "E 2999"), "DEADLOCK o0 o2999 o2998 "));
    cr_assert_eq(f.verdict.cycle_count, CYCLE_OWNERS_NAMED_MAX);
}

Test(waiting, a_quarantine_is_waited_out_in_order) {
    GRANT("durable", "E 2");
    f.ttl_ms = TTL_MS_MIN;
    GRANT("editor", "E 3");
    waiters_set_quarantined(f.waiters, true);
    GRANT("editor", "E 3");
    f.ttl_ms = 0;
    IS(ask("a", "E 1"), "QUARANTINED");
    QUEUE("impatient", "E 1");
    f.steady_us += WAIT_US;
    settle();
    QUEUE("released", "E 1");
    QUEUE("first", "E 1");
    QUEUE("second", "E 1");
    QUEUE("blocked", "E 2");
    release("", "released");
    IS(events(), "1 QUARANTINED; 2 CANCELLED");
    waiters_set_quarantined(f.waiters, false);
    settle();
    IS(events(), "3 OK");
    GRANT("durable", "-E 2");
    IS(events(), "5 OK");
}
