// Ids and slots, retries, timeouts and giving up.
#include "tests/unit/client/script.h"

TestSuite(calls, .init = script_begin_attached, .fini = script_end, .timeout = 20);

static void fail_over_after_ms(unsigned ms) {
    break_connection(A);
    pass_ms(ms);
    take_trace();
    welcome(B, 6);
}

// Leaves the call timed out on connection A, with its UNDO sent.
static enq_call time_out_a_lock(void) {
    enq_call call = start_lock("a", 0);
    pass_ms(TIMEOUT_MS - 1);
    take_trace();
    pass_ms(1);
    EXPECT_TRACE("0<lock a undo");
    cr_assert_eq(result_of(call), ENQ_OUTCOME_UNKNOWN);
    return call;
}

Test(calls, retries_keep_their_order_ids_and_slots) {
    enq_call first = start_lock("a", 0);
    start_lock("b", 0);
    reply_to(A, first, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(first), ENQ_OK);
    start_lock("c", 0);
    const Enq__Request *original = last_sent;
    cr_assert(original->slot == 0 && original->id > first);
    fail_over_after_ms(0);
    EXPECT_TRACE("2<lock b, 2<lock c");
    cr_assert(last_sent->id == original->id && last_sent->slot == original->slot);
}

Test(calls, a_waiter_asks_again_with_the_time_that_is_left) {
    start_lock("a", 5000);
    fail_over_after_ms(1200);
    EXPECT_TRACE("close 1, 2<lock a wait=3800");
    cr_assert_eq(last_sent->lock->waited_us, 1200 * US_PER_MS);
}

Test(calls, tagged_answers_come_in_the_order_of_arrival) {
    enq_call waiter =
        start_lock_with("a", (Enq__LockRequest){.wait_ms = 9}, (CallOptions){.tag = 1});
    enq_call prompt = start_lock_with("b", (Enq__LockRequest){0}, (CallOptions){.tag = 2});
    reply_to(A, prompt, ENQ__RESULT__FOREIGN_LOCK, 0);
    reply_to(A, waiter, ENQ__RESULT__OK, 7);
    reply_to(A, waiter, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(prompt), ENQ_INVALID);
    EXPECT_EVENTS("2 foreign_lock, 1 ok");
}

Test(calls, a_call_past_the_last_slot_is_refused) {
    for (int i = 0; i < REPLY_SLOTS_MAX; i++)
        start_lock("a", 0);
    cr_assert_eq(last_sent->slot, REPLY_SLOTS_MAX - 1);
    enq_call call;
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_HEARTBEAT};
    cr_assert_eq(client_core_start(core, &request, (CallOptions){0}, &call), ENQ_LIMIT_EXCEEDED);
}

Test(calls, a_call_that_was_never_sent_is_unreachable_and_never_will_be) {
    break_connection(A);
    enq_call call = start_lock("a", 0);
    pass_ms(TIMEOUT_MS);
    cr_assert_eq(result_of(call), ENQ_UNREACHABLE);
    take_trace();
    welcome(B, 6);
    EXPECT_TRACE("close 1");
}

Test(calls, a_grant_that_crosses_the_undo_is_undone) {
    enq_call call = time_out_a_lock();
    reply_to(A, call, ENQ__RESULT__OK, 7);
    EXPECT_EVENTS("");
    reply_to(A, call, ENQ__RESULT__CANCELLED, 0);
    EXPECT_EVENTS("late cancelled");
}

Test(calls, the_caller_is_told_what_could_not_be_undone) {
    enq_call call = time_out_a_lock();
    reply_to(A, call, ENQ__RESULT__OK, 7);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    EXPECT_EVENTS("late ok");
}

Test(calls, an_undo_keeps_its_slot_and_is_repeated_after_a_reconnect) {
    enq_call call = time_out_a_lock();
    start_lock("b", 0);
    cr_assert_eq(last_sent->slot, 1);
    fail_over_after_ms(0);
    EXPECT_TRACE("close 1, 2<lock a undo, 2<lock b");
    reply_to(B, call, ENQ__RESULT__CANCELLED, 0);
    start_lock("c", 0);
    cr_assert_eq(last_sent->slot, 0);
}

Test(calls, keep_trying_outlasts_the_timeout) {
    break_connection(A);
    enq_call call = start_lock_with("a", (Enq__LockRequest){0}, (CallOptions){.keep_trying = true});
    pass_ms(TIMEOUT_MS);
    cr_assert_eq(result_of(call), ENQ_OUTCOME_UNKNOWN);
    take_trace();
    welcome(B, 6);
    EXPECT_TRACE("close 1, 2<lock a");
    reply_to(B, call, ENQ__RESULT__OK, 7);
    EXPECT_EVENTS("late ok");
}

Test(calls, one_reply_answers_a_waiter_and_its_cancel) {
    enq_call call = start_lock("a", 5000);
    client_core_cancel(core, call);
    client_core_cancel(core, call);
    EXPECT_TRACE("0<lock a wait=5000, 0<lock a wait=5000 cancel");
    reply_to(A, call, ENQ__RESULT__CANCELLED, 0);
    cr_assert_eq(result_of(call), ENQ_CANCELLED);
}

Test(calls, a_cancel_that_comes_too_late_leaves_the_grant) {
    enq_call call = start_lock("a", 5000);
    client_core_cancel(core, call);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert_eq(result_of(call), ENQ_OK);
}

Test(calls, a_cancel_does_not_wait_out_the_wait_when_nobody_answers) {
    enq_call call = start_lock("a", 3600000);
    client_core_cancel(core, call);
    pass_ms(TIMEOUT_MS);
    cr_assert_eq(result_of(call), ENQ_OUTCOME_UNKNOWN);
}

Test(calls, abandoning_undoes_a_grant_that_was_not_collected) {
    enq_call call = start_lock("a", 0);
    reply_to(A, call, ENQ__RESULT__OK, 7);
    cr_assert(client_core_abandon(core, call));
    EXPECT_TRACE("0<lock a, 0<lock a undo");
    cr_assert(!client_core_abandon(core, call));
    reply_to(A, call, ENQ__RESULT__CANCELLED, 0);
    EXPECT_EVENTS("late cancelled");
}

Test(calls, a_switchover_is_not_repeated_on_the_next_server) {
    Enq__ClusterRequest cluster = ENQ__CLUSTER_REQUEST__INIT;
    cluster.command_case = ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER;
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_CLUSTER, .cluster = &cluster};
    enq_call call = start_call(&request, (CallOptions){0});
    fail_over_after_ms(0);
    EXPECT_TRACE("");
    cr_assert_eq(result_of(call), ENQ_OUTCOME_UNKNOWN);
}
