#include "tests/unit/inspect/fixture.h"

INSPECT_SUITE(trace);

enum {
    DELIVERY_MS = 200
};

static Enq__TraceRequest *start_trace(const char *user, bool refusals_only) {
    Enq__TraceRequest *request = NEW(trace_request);
    request->refusals_only = refusals_only;
    request->filter = NEW(filter);
    request->filter->user = user ? pattern(ENQ__PATTERN__KIND__WHOLE, user) : NULL;
    cr_assert(ASK(TRACE, trace, request));
    return request;
}

Test(trace, shows_the_holder_and_the_time_until_the_reply_left) {
    TAKE("ann", .argument = "1");
    start_trace(NULL, false);
    TAKE("bob", .argument = "1");
    pass_ms(1);
    release("ann");
    pass_ms(2);
    inspect_committed(rig.inspector, rig.inspection.now, 1, 0, 3000);
    pass_ms(5);
    inspect_committed(rig.inspector, rig.inspection.now, 1, 0, 7000);
    pass_ms(DELIVERY_MS);
    cr_assert_eq(rig.event_count, 2);
    cr_assert_eq(rig.events[0]->result, ENQ__RESULT__FOREIGN_LOCK);
    IS_TEXT(rig.events[0]->holder->update_owner, "ann");
    cr_assert_eq(rig.events[0]->took_us, 3000);
    cr_assert_eq(rig.events[1]->kind, ENQ__TRACE_EVENT__KIND__RELEASE);
    cr_assert_eq(rig.events[1]->took_us, 7000);
}

Test(trace, filters_and_follows_a_waiter_to_its_end) {
    start_trace("BOB", true);
    TAKE("ann", .argument = "1", .user = "ANN");
    TAKE("bob", .argument = "2", .user = "BOB");
    TAKE("bob", .argument = "1", .user = "BOB", .wait_ms = 60000);
    TAKE("cat", .argument = "1", .user = "CAT", .wait_ms = 500);
    pass_ms(1000);
    release("ann");
    pass_ms(DELIVERY_MS);
    cr_assert_eq(rig.event_count, 2);
    cr_assert(rig.events[0]->queued && !rig.events[1]->queued && rig.events[1]->token > 0);
    IS_TEXT(rig.events[1]->lock->argument, "1");
    cr_assert_geq(rig.events[1]->took_us, 5000);
}

Test(trace, counts_what_a_flood_or_a_slow_reader_loses) {
    start_trace(NULL, false);
    take_many(TRACE_EVENTS_PER_TICK_MAX + 50);
    pass_ms(DELIVERY_MS);
    cr_assert(rig.event_count == TRACE_EVENTS_PER_TICK_MAX && rig.dropped == 50);
    rig.pushes_fail = true;
    take_many(7);
    pass_ms(DELIVERY_MS);
    rig.pushes_fail = false;
    pass_ms(1000);
    cr_assert(rig.event_count == TRACE_EVENTS_PER_TICK_MAX && rig.dropped == 57);
}

Test(trace, an_invalid_request_is_shown_cut_short) {
    start_trace(NULL, false);
    TAKE(text("%02000d", 1), .argument = text("%02000d", 1), .user = text("%02000d", 1),
         .mode = 99);
    pass_ms(DELIVERY_MS);
    cr_assert_eq(rig.events[0]->result, ENQ__RESULT__INVALID);
    cr_assert_leq(enq__trace_event__get_packed_size(rig.events[0]), 3 * PATTERN_BYTES_MAX);
}

Test(trace, shows_signs_of_life_until_its_connection_closes) {
    start_trace(NULL, false);
    pass_ms(1000);
    cr_assert_gt(rig.batch_count, 0);
    rig.batch_count = 0;
    inspect_client_closed(rig.inspector, (Client *)&rig);
    TAKE("ann", .argument = "1");
    pass_ms(1000);
    cr_assert_eq(rig.batch_count, 0);
}

Test(trace, needs_an_operator_and_is_limited_in_number) {
    Enq__TraceRequest *request = start_trace(NULL, false);
    Enq__InspectRequest command = {.command_case = ENQ__INSPECT_REQUEST__COMMAND_TRACE,
                                   .trace = request};
    char others[TRACERS_MAX];
    for (size_t i = 0; i < TRACERS_MAX; i++) {
        inspect_answer(rig.inspector, &rig.inspection, (Client *)&others[i], NULL, true, &command,
                       &rig.reply, &rig.arena);
        cr_assert_eq(rig.reply.result, i + 1 < TRACERS_MAX ? 0 : ENQ__RESULT__LIMIT_EXCEEDED);
    }
    rig.is_operator = false;
    cr_assert_null(ask(command));
    cr_assert_eq(rig.reply.result, ENQ__RESULT__NOT_PERMITTED);
}
