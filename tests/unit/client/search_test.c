// Finding the serving server, and staying with it.
#include "tests/unit/client/script.h"

TestSuite(first_search, .fini = script_end, .timeout = 20);
TestSuite(search, .init = script_begin_attached, .fini = script_end, .timeout = 20);

Test(first_search, greets_all_hosts_and_sends_calls_only_after_a_welcome) {
    script_begin((ClientSettings){.host_count = 2});
    start_lock("a", 0);
    EXPECT_TRACE("dial 0, 0<hello, dial 2, 2<hello");
    answer_hello(A, ENQ__RESULT__NOT_SERVING);
    welcome(B, 1);
    EXPECT_TRACE("close 0, 2<lock a");
    EXPECT_EVENTS("safe");
}

Test(first_search, a_server_gets_no_request_that_it_is_too_old_to_understand) {
    script_begin((ClientSettings){.host_count = 1});
    enq_call early = start_lock_with("a", (Enq__LockRequest){.ttl_ms = 1000}, (CallOptions){0});
    start_lock("b", 0);
    EXPECT_TRACE("dial 0, 0<hello");
    welcome_at_revision(A, 1, 0);
    EXPECT_TRACE("0<lock b");
    cr_assert_eq(result_of(early), ENQ_INVALID);

    cr_assert_eq(result_of(start_lock_with("c", (Enq__LockRequest){.token = 7}, (CallOptions){0})),
                 ENQ_INVALID);
    Enq__Release releases[] = {{.serial = 7}, {.after_ms = 1000}};
    for (size_t i = 0; i < sizeof releases / sizeof *releases; i++) {
        releases[i].base = ((Enq__Release)ENQ__RELEASE__INIT).base;
        releases[i].owner = bytes_of_string("d");
        Enq__Request request = {.body_case = ENQ__REQUEST__BODY_RELEASE, .release = &releases[i]};
        cr_assert_eq(result_of(start_call(&request, (CallOptions){0})), ENQ_INVALID);
    }
    EXPECT_TRACE("");
}

Test(first_search, a_refused_hello_fails_the_calls_at_once) {
    script_begin((ClientSettings){.host_count = 2});
    enq_call call = start_lock("a", 0);
    pass_ms(0);
    answer_hello(A, ENQ__RESULT__INVALID);
    cr_assert_eq(result_of(call), ENQ_INVALID);
}

Test(first_search, fail_fast_waits_for_the_last_host) {
    script_begin((ClientSettings){.host_count = 2, .fail_fast = true});
    enq_call call = start_lock("a", 0);
    pass_ms(0);
    break_connection(A);
    cr_assert_eq(result_of(call), ENQ_PENDING);
    break_connection(B);
    cr_assert_eq(result_of(call), ENQ_UNREACHABLE);
}

Test(first_search, an_observer_sends_no_heartbeats_and_gets_not_serving_as_an_answer) {
    script_begin((ClientSettings){.host_count = 1, .observe = true, .unasked = true});
    pass_ms(0);
    answer_hello(A, ENQ__RESULT__OK);
    pass_ms(60000);
    enq_call call =
        start_call(&(Enq__Request){.body_case = ENQ__REQUEST__BODY_INSPECT}, (CallOptions){0});
    EXPECT_TRACE("dial 0, 0<hello, 0<inspect");
    reply_to(A, call, ENQ__RESULT__NOT_SERVING, 0);
    cr_assert_eq(result_of(call), ENQ_NOT_SERVING);
    deliver(A, (Enq__Reply){0}, &(Enq__Detail){.message = "a trace line"});
    EXPECT_EVENTS("0 ok");
}

Test(first_search, a_host_that_never_answers_gets_more_and_more_patience) {
    script_begin((ClientSettings){.host_count = 1});
    pass_ms(999);
    EXPECT_TRACE("dial 0, 0<hello");
    pass_ms(1 + 1999);
    EXPECT_TRACE("close 0, dial 0, 0<hello");
    pass_ms(1);
    EXPECT_TRACE("close 0, dial 0, 0<hello");
}

Test(search, a_crash_is_followed_by_a_hello_the_moment_the_standby_serves) {
    start_lock("a", 0);
    break_connection(A);
    EXPECT_TRACE("0<lock a, dial 2, 2<hello again");
    answer_hello(B, ENQ__RESULT__NOT_SERVING);
    announce_serving(B);
    welcome(B, 6);
    EXPECT_TRACE("2<hello again, 2<lock a");
}

Test(search, silence_starts_a_search_beside_the_connection) {
    enq_call call = start_lock("a", 0);
    pass_ms(99);
    EXPECT_TRACE("0<lock a");
    pass_ms(1);
    EXPECT_TRACE("0<heartbeat, dial 2, 2<hello again");
    welcome(B, 6);
    EXPECT_TRACE("close 0, 2<lock a");
    reply_to(B, call, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(call), ENQ_OK);
}

Test(search, a_server_that_was_only_slow_is_kept) {
    start_lock("a", 0);
    pass_ms(100);
    take_trace();
    answer_heartbeat(A);
    EXPECT_TRACE("close 2");
}

Test(search, a_long_silent_server_is_dialled_afresh) {
    start_lock("a", 0);
    pass_ms(100);
    break_connection(B);
    pass_ms(2);
    answer_hello(B, ENQ__RESULT__NOT_SERVING);
    take_trace();
    pass_ms(998);
    EXPECT_TRACE("dial 1, 1<hello again");
    welcome(A + 1, 5);
    EXPECT_TRACE("close 0, close 2, 1<lock a");
}

Test(search, a_welcome_from_a_lower_epoch_is_ignored) {
    start_lock("a", 0);
    pass_ms(100);
    take_trace();
    welcome(B, 4);
    EXPECT_TRACE("close 2");
    cr_assert_eq(client_core_status(core).connection, A);
}

Test(search, a_waiter_notices_a_frozen_server) {
    start_lock("a", 60000);
    pass_ms(599);
    EXPECT_TRACE("0<lock a wait=60000, 0<heartbeat");
    pass_ms(1);
    EXPECT_TRACE("dial 2, 2<hello again");
}

Test(search, an_idle_client_notices_a_frozen_server_well_within_its_lease) {
    pass_ms(2100);
    EXPECT_TRACE("0<heartbeat, dial 2, 2<hello again");
    cr_assert_eq(client_core_status(core).state, ENQ_SAFE);
}

Test(search, not_serving_moves_the_call_to_another_server) {
    enq_call call = start_lock("a", 0);
    reply_to(A, call, ENQ__RESULT__NOT_SERVING, 0);
    pass_ms(0);
    welcome(B, 6);
    EXPECT_TRACE("0<lock a, close 0, dial 2, 2<hello again, 2<lock a");
    cr_assert_eq(result_of(call), ENQ_PENDING);
}

Test(search, bytes_that_are_no_reply_close_the_connection) {
    client_core_received(core, A, bytes_of_string("\x02\xff\xff\x01\x08"));
    EXPECT_TRACE("close 0, dial 2, 2<hello again");
}

Test(search, a_partial_frame_is_left_for_later) {
    cr_assert_eq(client_core_received(core, A, bytes_of_string("\x02\x08\x01\x05\x08")), 3);
    EXPECT_TRACE("");
}
