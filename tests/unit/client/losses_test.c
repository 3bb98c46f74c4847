// Which owners hold locks, and what becomes of those that lose some.
#include "tests/unit/client/script.h"

#include <stdio.h>

static char doubts[100];

static void note_doubt(void *context, const char *owner, enq_state state) {
    (void)context;
    size_t len = strlen(doubts);
    snprintf(doubts + len, sizeof doubts - len, "%s %s;", owner,
             state == ENQ_LOST ? "lost" : "in doubt");
}

static void begin(void) {
    script_begin((ClientSettings){.host_count = 2, .on_doubt = note_doubt});
    pass_ms(0);
    welcome(A, 5);
    take_events();
}

TestSuite(losses, .init = begin, .fini = script_end, .timeout = 20);

static enq_state state_of(const char *owner) {
    return client_core_owner_state(core, bytes_of_string(owner));
}

static enq_call start_change(const char *owner, bool locks, uint32_t scope) {
    Enq__Lock entry = {.scope = scope}, *entries[] = {&entry};
    Enq__LockRequest lock = {.owner = bytes_of_string(owner),
                             .n_locks = locks,
                             .locks = entries,
                             .n_unlocks = !locks,
                             .unlocks = entries};
    return start_call(&(Enq__Request){.body_case = ENQ__REQUEST__BODY_LOCK, .lock = &lock},
                      (CallOptions){0});
}

static void change(const char *owner, bool locks, uint32_t scope) {
    enq_call call = start_change(owner, locks, scope);
    reply_to(A, call, ENQ__RESULT__OK, locks ? 7 : 0);
    cr_assert_eq(result_of(call), ENQ_OK);
    take_trace();
}

static enq_call start_release(const char *owner, const char *update_owner) {
    Enq__Release release = ENQ__RELEASE__INIT;
    release.owner = bytes_of_string(owner);
    release.update_owner = bytes_of_string(update_owner);
    return start_call(&(Enq__Request){.body_case = ENQ__REQUEST__BODY_RELEASE, .release = &release},
                      (CallOptions){0});
}

static void delete_a_lock_of(const char *owner, uint64_t number) {
    Enq__Row row = ENQ__ROW__INIT;
    row.update_owner = bytes_of_string(owner);
    Enq__Notice notice = ENQ__NOTICE__INIT;
    notice.number = number;
    notice.row = &row;
    deliver(A, (Enq__Reply){0}, &(Enq__Detail){.notice = &notice});
}

static void lose_session(void) {
    reply_to(A, 0, ENQ__RESULT__SESSION_LOST, 0);
    take_trace();
}

Test(losses, an_owner_is_forgotten_with_its_last_slot_and_not_before) {
    static const uint32_t stories[][2][3] = {
        {{2}, {3}},       {{3}, {3}},          {{3}, {1, 2}},
        {{1, 2}, {2, 1}}, {{1, 3}, {1, 3, 3}}, {{2, 2}, {2, 3}},
    };
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        for (const uint32_t *scope = stories[i][0]; *scope; scope++)
            change("a", true, *scope);
        for (size_t step = 0; step < 3 && stories[i][1][step]; step++) {
            cr_assert_eq(state_of("a"), ENQ_SAFE, "story %zu", i);
            change("a", false, stories[i][1][step]);
        }
        cr_assert_eq(state_of("a"), ENQ_NO_LOCKS, "story %zu", i);
    }
}

Test(losses, many_owners_come_and_go) {
    char id[24];
    for (int locks = 1; locks >= 0; locks--) {
        for (int i = 0; i < 2 * REPLY_SLOTS_MAX; i++) {
            snprintf(id, sizeof id, "owner %d", i);
            change(id, locks, 0);
        }
        cr_assert_eq(client_core_status(core).holding_owners, locks ? 2U * REPLY_SLOTS_MAX : 0);
    }
}

Test(losses, an_owner_of_a_lost_session_fails_without_a_server_until_it_is_released) {
    change("a", true, 0);
    lose_session();
    cr_assert_eq(result_of(start_lock("a", 0)), ENQ_SESSION_LOST);
    cr_assert_eq(result_of(start_lock("a", 0)), ENQ_SESSION_LOST);
    cr_assert_eq(result_of(start_release("a", "a")), ENQ_OK);
    EXPECT_TRACE("");
    cr_assert_eq(result_of(start_lock("a", 0)), ENQ_PENDING);
}

Test(losses, unlocking_what_went_with_the_session_fails_and_sends_nothing) {
    change("a", true, 0);
    lose_session();
    cr_assert_eq(result_of(start_change("a", false, 0)), ENQ_SESSION_LOST);
    EXPECT_TRACE("");
    cr_assert_eq(state_of("a"), ENQ_NO_LOCKS);
}

Test(losses, a_release_names_only_the_owner_that_did_not_go_with_the_session) {
    change("a", true, ENQ_SCOPE_DIALOG);
    lose_session();
    start_release("a", "handed over");
    pass_ms(0);
    welcome(B, 5);
    cr_assert(last_sent->release->owner.len == 0 && last_sent->release->update_owner.len > 0);
}

Test(losses, unsent_calls_move_to_the_next_session_unless_their_owner_is_lost) {
    change("a", true, 0);
    break_connection(A);
    enq_call lost = start_lock("a", 0);
    start_lock("b", 0);
    pass_ms(0);
    answer_hello(B, ENQ__RESULT__SESSION_LOST);
    cr_assert_eq(result_of(lost), ENQ_SESSION_LOST);
    trace_after_pass();
    welcome(B, 6);
    EXPECT_TRACE("close 1, 2<lock b");
    cr_assert_eq(state_of("a"), ENQ_LOST);
}

Test(losses, a_notice_stops_its_owner_alone_and_a_gap_stops_all) {
    change("a", true, 0);
    change("b", true, 0);
    delete_a_lock_of("a", 1);
    cr_assert_eq(result_of(start_lock("a", 0)), ENQ_NOT_HELD);
    cr_assert_eq(state_of("b"), ENQ_SAFE);
    start_release("a", "a");
    cr_assert_eq(result_of(start_lock("a", 0)), ENQ_PENDING);
    delete_a_lock_of("c", 3);
    cr_assert_eq(state_of("b"), ENQ_LOST);
}

Test(losses, a_notice_may_come_before_its_grant) {
    enq_call call = start_lock("a", 0);
    delete_a_lock_of("a", 1);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert_eq(state_of("a"), ENQ_LOST);
}

Test(losses, a_release_goes_on_in_the_next_session_only_if_it_cannot_touch_a_later_grant) {
    Enq__Release releases[] = {ENQ__RELEASE__INIT, ENQ__RELEASE__INIT, ENQ__RELEASE__INIT};
    releases[0].serial = releases[1].serial = 7;
    releases[1].after_ms = 5000;
    enq_call calls[3];
    for (int i = 0; i < 3; i++) {
        releases[i].owner = bytes_of_string("a");
        Enq__Request request = {.body_case = ENQ__REQUEST__BODY_RELEASE, .release = &releases[i]};
        calls[i] = start_call(&request, (CallOptions){.keep_trying = true});
    }
    lose_session();
    for (int i = 0; i < 3; i++)
        cr_assert_eq(result_of(calls[i]), ENQ_OUTCOME_UNKNOWN);
    trace_after_pass();
    welcome(B, 5);
    cr_assert_not_null(strstr(trace_after_pass(), "2<release"));
    cr_assert_eq(last_sent->id, calls[0]);
}

Test(losses, an_owner_whose_grant_never_came_does_not_keep_the_client_lost) {
    enq_call call = start_lock("a", 0);
    delete_a_lock_of("a", 1);
    lose_session();
    cr_assert_eq(result_of(call), ENQ_SESSION_LOST);
    cr_assert_eq(client_core_status(core).owners_of_lost_sessions, 0);
}

Test(losses, a_hand_over_that_crosses_a_notice_fails_and_leaves_nothing_detached) {
    change("a", true, 0);
    Enq__HandOver hand_over = ENQ__HAND_OVER__INIT;
    hand_over.update_owner = bytes_of_string("a");
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_HAND_OVER, .hand_over = &hand_over};
    enq_call call = start_call(&request, (CallOptions){0});
    delete_a_lock_of("a", 1);
    reply_to(A, call, ENQ__RESULT__OK, 0);
    EXPECT_TRACE("0<hand_over, 0<release");
    cr_assert_eq(result_of(call), ENQ_NOT_HELD);
    reply_to(A, last_sent->id, ENQ__RESULT__OK, 0);
    cr_assert_eq(state_of("a"), ENQ_LOST);
}

Test(losses, a_holder_is_called_back_in_doubt_and_at_the_loss) {
    change("a", true, 0);
    pass_ms(LEASE_MS);
    cr_assert_str_eq(doubts, "a in doubt;");
    lose_session();
    cr_assert_str_eq(doubts, "a in doubt;a lost;");
}

Test(losses, a_forked_child_repeats_none_of_its_parents_calls) {
    break_connection(A);
    enq_call call = start_lock("a", 0);
    client_core_forked(core);
    cr_assert_eq(result_of(call), ENQ_SESSION_LOST);
    EXPECT_TRACE("");
}
