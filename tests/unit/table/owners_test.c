// Owners, scopes, releasing and tokens.
#include "tests/unit/table/fixture.h"

TABLE_SUITE(owners);
TABLE_SUITE(releasing);
TABLE_SUITE(identity);
TABLE_SUITE(tokens);
TABLE_SUITE(undo);

Test(owners, scopes_2_2_1_3_count_up_one_row) {
    const char *counts[] = {"/u*1", "/u*2", "d*1/u*2", "d*2/u*3"};
    for (int i = 0; i < 4; i++) {
        GRANT("d/u", text("E%c 1", "2213"[i]));
        IS(rows(), text("E 1 %s", counts[i]));
    }
}

Test(owners, the_default_scope_is_2_to_lock_and_3_to_unlock) {
    GRANT("d/u", "E 1,E3 2");
    IS(rows(), "E 1 /u*1; E 2 d*1/u*1");
    GRANT("d/u", "-E 1,-E 2");
    IS(rows(), "");
}

Test(owners, a_row_is_own_only_if_every_occupied_slot_matches) {
    GRANT("d/u", "E3 1,E1 2");
    IS(ask("d/v", "E1 1"), "FOREIGN_LOCK");
    IS(ask("e/u", "E2 1"), "FOREIGN_LOCK");
    IS(ask("x/d", "E 2"), "FOREIGN_LOCK");
    GRANT("d/v", "E 2");
}

Test(owners, the_user_label_plays_no_part) {
    f.caller.labels = bytes_of_string("\012\003ann");
    GRANT("a", "E 1");
    IS(ask("b", "E 1"), "FOREIGN_LOCK");
    f.caller.labels = bytes_of_string("\012\003bob");
    GRANT("a", "E 1");
}

Test(owners, an_owner_keeps_its_binding_until_it_holds_nothing) {
    GRANT("d/u", "E3 1");
    f.detached = true;
    IS(ask("d/u", "E 2"), "OWNER_IN_USE");
    f.detached = false;
    f.caller.session = 2;
    IS(ask("d/v", "E2 2"), "OWNER_IN_USE");
    IS(ask("e/u", "V1 2"), "OWNER_IN_USE");
    GRANT("u/d", "E3 2");
    GRANT("d/u", "-E 1");
    GRANT("d/u", "E 1");
    IS(events(), "");
}

Test(releasing, an_unlock_takes_one_from_each_addressed_slot_with_the_callers_id) {
    GRANT("d/u", "E3 1,E3 1");
    GRANT("d/u", "-E2 1");
    IS(rows(), "E 1 d*2/u*1");
    GRANT("d/v", "-E3 1");
    IS(rows(), "E 1 d*1/u*1");
    GRANT("e/u", "-E3 1");
    IS(rows(), "E 1 d*1/");
}

Test(releasing, an_unlock_needs_exactly_the_name_argument_and_mode_and_says_what_was_not_held) {
    GRANT("a", "E 1,E 2@");
    GRANT("a", "-S 1,-E @,-E 22,-E 2@,-E N:1,-E 2@");
    const uint32_t not_held[] = {0, 1, 2, 4, 5};
    cr_assert(f.verdict.not_held_count == 5 && f.verdict.token == 0);
    cr_assert_arr_eq(f.verdict.not_held, not_held, sizeof not_held);
    IS(rows(), "E 1 /a*1");
}

Test(releasing, an_unlock_prefers_own_rows_and_then_the_oldest) {
    GRANT("d/u", "S3 1");
    GRANT("d/v", "S3 1");
    GRANT("d/w", "S3 1");
    GRANT("d/w", "-S1 1");
    IS(rows(), "S 1 d*1/u*1; S 1 d*1/v*1; S 1 /w*1");
    GRANT("d/w", "-S1 1");
    IS(rows(), "S 1 /u*1; S 1 d*1/v*1; S 1 /w*1");
}

Test(releasing, a_release_clears_the_named_owners_slots_whatever_the_counts) {
    GRANT("d/u", "E3 1,E3 1,E1 2,E2 3");
    IS(release("u", "d"), "OK");
    cr_assert_eq(f.verdict.count, 0);
    release("", "u");
    cr_assert_eq(f.verdict.count, 2);
    IS(rows(), "E 1 d*2/; E 2 d*1/");
    GRANT("d/u", "E 1");
    release("d", "u");
    cr_assert_eq(f.verdict.count, 3);
    IS(rows(), "");
}

Test(releasing, a_handed_over_slot_is_foreign_to_all_and_safe_from_unlocks) {
    GRANT("d/u", "E3 1");
    IS(hand_over("u"), "OK");
    cr_assert_eq(f.verdict.count, 1);
    IS(ask("d/u", "E 1"), "FOREIGN_LOCK");
    IS(ask("d/u", "E 2"), "OWNER_IN_USE");
    GRANT("d/u", "-E 1");
    IS(rows(), "E 1 /u*1!");
}

Test(releasing, the_backup_flag_goes_with_its_slot) {
    GRANT("d/u", "E3 1");
    hand_over("u");
    release("", "u");
    GRANT("d/v", "E 1");
    IS(rows(), "E 1 d*1/v*1");
}

Test(releasing, a_release_can_spare_handed_over_slots) {
    f.detached = true;
    GRANT("a", "E3 1");
    hand_over("a");
    GRANT("a", "E 2");
    release_unless_handed_over("a", "a");
    IS(rows(), "E 1 /a*1!");
}

Test(releasing, a_sessions_end_spares_handed_over_and_detached_owners_and_other_sessions) {
    GRANT("d/u", "E3 1");
    hand_over("u");
    GRANT("d/v", "E3 2");
    f.caller.session = SESSIONS_MAX;
    GRANT("b", "E 3");
    f.detached = true;
    GRANT("c", "E 4");
    fail_over();
    waiters_release_session(f.waiters, 1);
    IS(rows(), "E 1 /u*1!; E 3 /b*1; E 4 /c*1");
    waiters_release_session(f.waiters, SESSIONS_MAX);
    IS(rows(), "E 1 /u*1!; E 4 /c*1");
    IS(events(), "");
}

Test(releasing, a_session_is_told_once_of_a_release_from_outside_and_of_a_deletion) {
    GRANT("d/u", "E3 1");
    GRANT("b", "E 2");
    f.caller.session = 2;
    release("d", "u");
    waiters_delete_row(f.waiters, oldest_row().id);
    IS(events(), "session 1 RELEASED E 1 d*1/u*1; session 1 DELETED E 2 /b*1");
    IS(rows(), "");
}

Test(identity, another_client_cannot_touch_an_owner_but_an_operator_can) {
    f.detached = true;
    f.caller.identity = 7;
    GRANT("a", "E 1");
    fail_over();
    f.caller.identity = 8;
    IS(ask("a", "E 2"), "NOT_PERMITTED");
    IS(ask("a", "-E 1"), "NOT_PERMITTED");
    IS(release("", "a"), "NOT_PERMITTED");
    IS(hand_over("a"), "NOT_PERMITTED");
    IS(rows(), "E 1 /a*1");
    f.caller.is_operator = true;
    IS(release("", "a"), "OK");
    IS(rows(), "");
}

Test(identity, anyone_may_release_a_handed_over_owner) {
    f.caller.identity = 7;
    GRANT("a", "E 1");
    hand_over("a");
    f.caller.identity = 8;
    IS(release("", "a"), "OK");
    IS(rows(), "");
}

Test(identity, another_client_cannot_cancel_a_wait_by_releasing_its_owner) {
    GRANT("a", "E 1");
    QUEUE("b", "E 1");
    f.caller.identity = 8;
    release("b", "b");
    IS(events(), "");
}

Test(tokens, each_granted_request_takes_one_and_its_rows_keep_it) {
    GRANT("a", "E 1,E 2");
    cr_assert(f.verdict.token == 1 && token_holds("1", 1) && token_holds("2  ", 1));
    IS(ask("b", "E 1"), "FOREIGN_LOCK");
    GRANT("a", "E 1");
    cr_assert(f.verdict.token == 2 && oldest_row().token == 2 && !token_holds("2", 2));
}

Test(tokens, rise_across_a_failover_even_if_no_row_kept_the_last) {
    GRANT("a", "E 1,-E 1");
    fail_over();
    GRANT("a", "E 1");
    cr_assert_eq(f.verdict.token, 2);
}

Test(tokens, stay_below_2_to_the_53) {
    records_raise_token(f.replica, (1ULL << 53) - 2);
    fail_over();
    GRANT("a", "E 1");
    IS(ask("a", "E 2"), "LIMIT_EXCEEDED");
    GRANT("a", "-E 1");
}

Test(tokens, end_with_their_slot) {
    GRANT("d/u", "E1 1");
    GRANT("d/u", "E2 1");
    release("", "u");
    GRANT("d/v", "E2 1");
    cr_assert(token_holds("1", 1) && !token_holds("1", 2) && token_holds("1", 3));
    release("d", "v");
    GRANT("d/v", "E3 1");
    cr_assert(!token_holds("1", 0) && !token_holds("1", 1) && !token_holds("1", 3));
    cr_assert(token_holds("1", 4) && !token_holds("@", 4));
}

Test(tokens, outlast_any_number_of_exclusive_count_ups_and_a_hand_over) {
    for (int i = 0; i < 50; i++)
        GRANT("a", "E 1");
    hand_over("a");
    for (uint64_t token = 1; token <= 50; token++)
        cr_assert(token_holds("1", token));
}

Test(tokens, of_a_shared_slot_are_its_first_and_its_latest_five) {
    for (int i = 0; i < 8; i++)
        GRANT("a", "S 1");
    for (uint64_t token = 1; token <= 8; token++)
        cr_assert_eq(token_holds("1", token), token == 1 || token > 3);
}

Test(tokens, outlast_a_promotion_which_ends_the_others) {
    GRANT("a", "O 1");
    GRANT("b", "O 1");
    GRANT("a", "O 1");
    GRANT("a", "R 1");
    fail_over();
    cr_assert(token_holds("1", 1) && !token_holds("1", 2));
    cr_assert(token_holds("1", 3) && token_holds("1", 4));
}

static const Enq__LockRequest *reversal(const char *owners, const char *locks, uint64_t token) {
    return table_reversal(f.table, request_of(owners, locks), token, &f.memory);
}

Test(undo, takes_back_exactly_the_grant_however_many_followed) {
    GRANT("d/u", "S3 1");
    GRANT("d/u", "S 1,V 2,E1 3");
    for (int i = 0; i < 10; i++)
        GRANT("d/u", "S 1");
    IS(submit(reversal("d/u", "S 1,V 2,E1 3", 2)), "OK");
    IS(rows(), "S 1 d*1/u*11");
}

Test(undo, spares_a_slot_that_was_emptied_and_filled_again) {
    GRANT("d/u", "E3 1");
    release("", "u");
    GRANT("d/u", "E2 1");
    IS(submit(reversal("d/u", "E3 1", 1)), "OK");
    IS(rows(), "E 1 /u*1");
}

Test(undo, is_impossible_after_a_promotion_or_an_unlock) {
    cr_assert(!reversal("a", "E 1,R 2", 1) && !reversal("a", "E 1,-E 2", 1));
    cr_assert(!reversal("a", "V 1", 0));
}

Test(undo, is_impossible_after_a_hand_over) {
    GRANT("d/u", "E 1");
    uint64_t token = f.verdict.token;
    cr_assert_not_null(table_reversal(f.table, request_of("d/u", "E 1"), token, &f.memory));
    hand_over("u");
    cr_assert_null(table_reversal(f.table, request_of("d/u", "E 1"), token, &f.memory));
}
