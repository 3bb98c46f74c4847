// Work that takes many slices: it is bounded, atomic for clients, and outlasts a failover.
#include "tests/unit/table/copies.h"
#include "tests/unit/table/fixture.h"

// The helper takes a format from its caller.
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

enum {
    MANY = 50000,
    // A step may overrun its slice by one piece of work, and table_work has four kinds.
    STEP_NS_MAX = 5 * SLICE_NS,
};

TABLE_SUITE(slices);

static void take_many(const char *owners_format, const char *locks_format) {
    for (int i = 0; i < MANY; i++)
        GRANT(text(owners_format, i), text(locks_format, i * 7919 % MANY));
}

static uint64_t row_count(void) {
    return records_row_count(table_records(f.table));
}

// Returns the number of steps.
static unsigned finish_in_bounded_steps(void) {
    unsigned steps = 0;
    for (; table_has_work(f.table); steps++) {
        uint64_t before_ns = waiters_spent_ns(f.waiters);
        table_work(f.table);
        cr_assert_lt(waiters_spent_ns(f.waiters) - before_ns, STEP_NS_MAX);
    }
    settle();
    return steps;
}

Test(slices, a_huge_release_takes_effect_at_once_and_the_next_server_finishes_it) {
    take_many("big", "E %d");
    uint64_t token = oldest_row().token;
    f.leaves_work = true;
    IS(release(NULL, "big"), "OK");
    cr_assert(f.verdict.count == MANY && row_count() > MANY / 2);
    cr_assert_not(token_holds("0", token));
    GRANT("other", "E 0,X 7919");
    table_work(f.table);
    settle();
    uint64_t left = row_count();
    fail_over();
    cr_assert_eq(row_count(), left);
    cr_assert(is_put_off("big", "E new"));
    GRANT("other", "E 15838");
    cr_assert_gt(finish_in_bounded_steps(), 10);
    IS(rows(), "E 0 /other*1; X 7919 /other*1; E 15838 /other*1");
    GRANT("big", "E new");
}

Test(slices, a_holder_is_told_at_once_of_a_huge_release_and_counts_most_of_it) {
    take_many("big", "E %d");
    f.leaves_work = true;
    f.caller.session = 2;
    release(NULL, "big");
    cr_assert(strstr(events(), "session 1 RELEASED"));
    finish_in_bounded_steps();
    cr_assert(f.counted_notices > MANY - 2 * SESSION_NOTICES_MAX && f.counted_notices < MANY);
}

Test(slices, a_session_with_an_owner_for_each_lock_ends_at_once) {
    take_many("owner %d", "E %d");
    f.leaves_work = true;
    waiters_release_session(f.waiters, 1);
    settle();
    fail_over();
    cr_assert(table_session_is_ending(f.table, 1) && row_count() > MANY / 2);
    f.caller.session = 2;
    GRANT("other", "E 0");
    cr_assert_gt(finish_in_bounded_steps(), 10);
    cr_assert(!table_session_is_ending(f.table, 1) && row_count() == 1);
}

Test(slices, a_huge_hand_over_shows_whole_while_it_is_swept) {
    take_many("big", "E %d");
    f.leaves_work = true;
    IS(hand_over("big"), "OK");
    cr_assert_eq(f.verdict.count, MANY);
    fail_over();
    IS(ask("other", "E 0"), "FOREIGN_LOCK");
    IS(holder(), "E 0 /big*1!");
    cr_assert_gt(finish_in_bounded_steps(), 10);
    IS(release_unless_handed_over(NULL, "big"), "OK");
    cr_assert(f.verdict.count == 0 && row_count() == MANY);
}

Test(slices, no_loser_of_a_huge_promotion_can_promote_even_once_the_winner_has_unlocked) {
    take_many("loser %d", "O key");
    GRANT("winner", "O key");
    f.leaves_work = true;
    GRANT("winner", "R key,-E key");
    fail_over();
    GRANT("newcomer", "O key");
    cr_assert_gt(row_count(), MANY / 2);
    IS(ask(text("loser %d", MANY - 1), "R key"), "NO_OPTIMISTIC_LOCK");
    finish_in_bounded_steps();
    IS(rows(), "O key /newcomer*1");
}

Test(slices, the_id_of_a_loser_of_a_huge_promotion_is_free_for_another_identity) {
    take_many("loser %d", "O key");
    GRANT("winner", "O key");
    f.leaves_work = true;
    GRANT("winner", "R key");
    f.caller.identity++;
    f.caller.is_operator = false;
    cr_assert_gt(row_count(), MANY / 2);
    GRANT(text("loser %d", MANY - 1), "E other");
    IS(ask("winner", "E third"), "NOT_PERMITTED");
}

Test(slices, a_generic_promotion_finds_its_losers_among_rows_that_no_trie_has) {
    take_many("loser %d", "O %05d");
    GRANT("winner", "O @@@@7");
    f.leaves_work = true;
    GRANT("winner", "R @@@@7");
    finish_in_bounded_steps();
    cr_assert_eq(row_count(), MANY - MANY / 10 + 1);
}

static void resume_search(void *search) {
    Caller caller = f.caller;
    caller.search = search;
    waiters_lock(f.waiters, &caller, request_of("wide", "E @@@@@X"), (Ticket){0}, 0, &f.verdict);
}

Test(slices, a_scan_sees_a_row_that_is_granted_behind_it) {
    GRANT("early", "E first");
    take_many("big", "E %06d");
    f.leaves_work = true;
    Enq__LockRequest *request = request_of("wide", "E @@@@@X");
    Search search = {resume_search, .context = &search};
    Caller caller = f.caller;
    caller.search = &search;
    waiters_lock(f.waiters, &caller, request, (Ticket){0}, 0, &f.verdict);
    cr_assert(f.verdict.is_put_off && search.is_running);
    table_work(f.table);
    cr_assert(search.is_running);
    GRANT("early", "-E first");
    GRANT("late", "E 12345X");
    cr_assert_lt(oldest_row().token, records_last_token(table_records(f.table)));
    finish_in_bounded_steps();
    cr_assert(!search.is_running && f.verdict.result == ENQ__RESULT__FOREIGN_LOCK);
    search_reset(f.table, &search);
}

Test(slices, many_locks_with_leading_wildcards_cost_one_reading_of_the_table) {
    take_many("big", text("E %s%%010d", repeated("7", 140)));
    const char *locks = "";
    for (int i = 0; i < 160; i++)
        locks = text("%sX %s%09dX,", locks, repeated("@", 140), i);
    uint64_t before_ns = waiters_spent_ns(f.waiters);
    f.leaves_work = true;
    GRANT("wide", locks);
    cr_assert_lt(waiters_spent_ns(f.waiters) - before_ns, (uint64_t)MANY * 1000);
    IS(ask("self", text("E %s1Y,X %s@Y", repeated("@", 148), repeated("@", 148))), "OWN_LOCK");
    cr_assert_eq(f.verdict.lock_index, 1);
}

Test(slices, a_waiter_for_the_whole_table_adds_little_to_each_unlock) {
    take_many("big", "E %06d");
    QUEUE("wide", "E @@@@@@");
    finish_work(f.table);
    uint64_t before_ns = waiters_spent_ns(f.waiters);
    for (int i = 0; i < 2000; i++)
        GRANT("big", text("-E %06d", i * 7919 % MANY));
    cr_assert_lt(waiters_spent_ns(f.waiters) - before_ns, 2000 * 1000);
    release(NULL, "big");
    IS(events(), "1 OK");
}

Test(slices, a_name_gets_its_trie_once_a_wildcard_has_needed_it) {
    take_many("big", "E %06d");
    cr_assert(is_put_off("narrow", "E 99999@"));
    finish_in_bounded_steps();
    cr_assert_not(is_put_off("narrow", "E 99999@"));
    IS(ask("narrow", "E 04999@"), "FOREIGN_LOCK");
}

Test(slices, a_full_table_waits_for_the_room_that_a_sweep_frees) {
    limit_table(MIB, 100);
    for (int i = 0; strcmp(ask("big", text("E %d", i)), "OK") == 0; i++)
        continue;
    f.leaves_work = true;
    release(NULL, "big");
    const char *locks = "";
    for (int i = 0; i < 900; i++)
        locks = text("%sE n%d,", locks, i);
    GRANT("next", locks);
}
