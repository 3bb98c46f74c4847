// The lease, the loss of a session, and notices.
#include "tests/unit/client/script.h"

TestSuite(session, .init = script_begin_attached, .fini = script_end, .timeout = 20);

static enq_state state(void) {
    return client_core_status(core).state;
}

static void send_notice(unsigned connection, uint64_t number) {
    Enq__Notice notice = ENQ__NOTICE__INIT;
    notice.number = number;
    deliver(connection, (Enq__Reply){0}, &(Enq__Detail){.notice = &notice});
}

Test(session, doubt_counts_from_the_sending_of_the_last_answered_request) {
    pass_ms(1000);
    enq_call call = start_lock("a", 0);
    pass_ms(2500);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    pass_ms(LEASE_MS * 8 / 10 - 2500 - 1);
    cr_assert_eq(state(), ENQ_SAFE);
    pass_ms(1);
    EXPECT_EVENTS("in_doubt");
}

Test(session, a_status_renews_nothing_because_a_deposed_server_answers_it) {
    pass_ms(LEASE_MS);
    Enq__ClusterRequest cluster = ENQ__CLUSTER_REQUEST__INIT;
    cluster.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS;
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_CLUSTER, .cluster = &cluster};
    enq_call call = start_call(&request, (CallOptions){0});
    reply_to(A, call, ENQ__RESULT__OK, 0);
    cr_assert_eq(result_of(call), ENQ_OK);
    cr_assert_eq(state(), ENQ_IN_DOUBT);
}

Test(session, the_state_is_right_after_a_pause_even_before_a_pass) {
    client_core_set_time(core, 3600000 * US_PER_MS);
    cr_assert_eq(state(), ENQ_IN_DOUBT);
}

Test(session, a_busy_client_sends_no_heartbeats) {
    for (int i = 0; i < 20; i++) {
        pass_ms(1000);
        reply_to(A, start_lock("a", 0), ENQ__RESULT__OK, 7);
        EXPECT_TRACE("0<lock a");
    }
}

Test(session, answered_heartbeats_keep_an_idle_client_safe) {
    for (int i = 0; i < 20; i++) {
        pass_ms(2000);
        EXPECT_TRACE("0<heartbeat");
        answer_heartbeat(A);
    }
    cr_assert_eq(state(), ENQ_SAFE);
}

Test(session, doubt_ends_when_a_takeover_kept_the_session) {
    pass_ms(3 * LEASE_MS);
    EXPECT_EVENTS("in_doubt");
    welcome(B, 6);
    EXPECT_EVENTS("safe");
}

Test(session, a_lost_session_is_replaced_only_when_a_call_needs_it) {
    enq_call call = start_lock("a", 0);
    break_connection(A);
    trace_after_pass();
    answer_hello(B, ENQ__RESULT__SESSION_LOST);
    pass_ms(60000);
    EXPECT_TRACE("close 2");
    cr_assert_eq(result_of(call), ENQ_SESSION_LOST);
    EXPECT_EVENTS("lost");
    start_lock("b", 0);
    EXPECT_TRACE("dial 1, 1<hello, dial 2, 2<hello");
    welcome(B, 1);
    EXPECT_TRACE("close 1, 2<lock b");
}

Test(session, a_call_that_starts_in_doubt_waits_for_the_heartbeat) {
    pass_ms(LEASE_MS);
    start_lock("a", 0);
    cr_assert_null(strstr(trace_after_pass(), "lock"));
    welcome(B, 6);
    cr_assert_not_null(strstr(trace_after_pass(), "2<lock a"));
}

Test(session, a_grant_that_is_read_in_doubt_is_asked_for_again) {
    enq_call call = start_lock("a", 60000);
    pass_ms(LEASE_MS);
    take_trace();
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(call), ENQ_PENDING);
    cr_assert_not_null(strstr(take_trace(), "0<lock a"));
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(call), ENQ_OK);
}

Test(session, a_grant_that_is_collected_after_the_loss_is_no_success) {
    enq_call call = start_lock("a", 0);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    reply_to(A, 0, ENQ__RESULT__SESSION_LOST, 0);
    cr_assert_eq(result_of(call), ENQ_SESSION_LOST);
    cr_assert_eq(client_core_status(core).owners_of_lost_sessions, 0);
}

Test(session, a_detached_lock_may_outlive_the_lost_session) {
    enq_call call = start_lock_with("a", (Enq__LockRequest){.detached = true}, (CallOptions){0});
    reply_to(A, 0, ENQ__RESULT__SESSION_LOST, 0);
    cr_assert_eq(result_of(call), ENQ_OUTCOME_UNKNOWN);
}

Test(session, a_goodbye_whose_answer_was_lost_succeeds) {
    enq_call call =
        start_call(&(Enq__Request){.body_case = ENQ__REQUEST__BODY_GOODBYE}, (CallOptions){0});
    break_connection(A);
    pass_ms(0);
    answer_hello(B, ENQ__RESULT__SESSION_LOST);
    cr_assert_eq(result_of(call), ENQ_OK);
}

Test(session, only_a_session_with_locks_of_its_own_leaves_something) {
    enq_call call = start_lock_with("a", (Enq__LockRequest){.detached = true}, (CallOptions){0});
    cr_assert(client_core_status(core).leaves_something);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert(!client_core_status(core).leaves_something);
    reply_to(A, start_lock("b", 0), ENQ__RESULT__OK, 8);
    cr_assert(client_core_status(core).leaves_something);
}

Test(session, each_notice_is_reported_once_and_so_is_a_gap) {
    send_notice(A, 1);
    break_connection(A);
    pass_ms(0);
    cr_assert_eq(last_sent->hello->notices_seen, 1);
    welcome(B, 6);
    send_notice(B, 1);
    send_notice(B, 5);
    EXPECT_EVENTS("notice, missed 3, notice");
}

Test(session, notices_that_nobody_collects_are_bounded_and_counted) {
    enum {
        SENT = 100000
    };
    for (uint64_t number = 1; number <= SENT; number++)
        send_notice(A, number);
    ClientEvent event;
    cr_assert(client_core_next(core, &event));
    uint64_t missed = event.count, kept = 0;
    while (client_core_next(core, &event))
        kept++;
    cr_assert_gt(missed, 0);
    cr_assert_eq(missed + kept, SENT);
}
