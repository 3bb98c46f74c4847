#include "tests/unit/inspect/fixture.h"

INSPECT_SUITE(why);

#define WILD "\xEF\xBF\xBF"
#define WAITS .wait_ms = 60000

static const Enq__Explanation *why(const char *name, const char *argument) {
    Enq__WhyRequest *request = NEW(why_request);
    request->name = bytes_of_string(name);
    request->argument = bytes_of_string(argument);
    pass_ms(1);
    const Enq__InspectReply *body = ASK(WHY, why, request);
    return body ? body->why : NULL;
}

Test(why, follows_the_chain_to_the_holder_that_waits_for_nothing) {
    TAKE("a", .argument = "1");
    TAKE("b", .argument = "2");
    TAKE("c", .argument = "3");
    TAKE("b", .argument = "3", WAITS);
    TAKE("a", .argument = "2", WAITS);
    TAKE("w", .argument = "1", .user = "W", WAITS);
    const Enq__Explanation *found = why("T", "1");
    cr_assert(found->n_rows == 1 && found->n_waiters == 1 && found->n_chain == 2);
    IS_TEXT(found->waiters[0]->labels->user, "W");
    IS_TEXT(found->waiters[0]->blocker->update_owner, "a");
    IS_TEXT(found->chain[0]->owner, "a");
    IS_TEXT(found->chain[0]->blocker->update_owner, "b");
    IS_TEXT(found->chain[1]->lock->argument, "3");
    IS_TEXT(found->chain[1]->blocker->update_owner, "c");
    cr_assert_not(found->cut_short);
}

Test(why, the_whole_queue_is_shown_in_arrival_order_with_its_blockers) {
    TAKE("a", "ONE", "1");
    TAKE("b", "TWO", "2");
    TAKE("first", "TWO", "2", WAITS);
    TAKE("second", "ONE", "1", WAITS);
    Enq__WhyRequest *request = NEW(why_request);
    request->whole_queue = true;
    const Enq__Explanation *found = ASK(WHY, why, request)->why;
    cr_assert(found->n_rows == 0 && found->n_waiters == 2 && found->waiter_count == 2);
    IS_TEXT(found->waiters[0]->owner, "first");
    IS_TEXT(found->waiters[0]->blocker->update_owner, "b");
    IS_TEXT(found->waiters[1]->blocker->update_owner, "a");
}

Test(why, a_wait_counts_from_before_a_failover) {
    TAKE("a", .argument = "1");
    TAKE("b", .argument = "1", WAITS, .waited_ms = 7000);
    const Enq__Explanation *found = why("T", "1");
    cr_assert_eq(found->now_s - found->waiters[0]->since_s, 7);
}

Test(why, finds_generic_holders) {
    TAKE("a", .argument = "A" WILD);
    cr_assert_eq(why("T", "AB")->n_rows, 1);
    cr_assert_eq(why("T", "BB")->n_rows, 0);
    cr_assert_eq(why("T", WILD "B  ")->n_rows, 1);
}

Test(why, a_reader_behind_a_writer_is_blocked_by_no_row) {
    TAKE("reader", .argument = "1", .mode = ENQ__MODE__S);
    TAKE("writer", .argument = "1", WAITS);
    TAKE("late", .argument = "1", .mode = ENQ__MODE__S, WAITS);
    const Enq__Explanation *found = why("T", "1");
    IS_TEXT(found->waiters[0]->blocker->update_owner, "reader");
    cr_assert_null(found->waiters[1]->blocker);
}

Test(why, a_waiters_own_row_is_not_its_blocker) {
    TAKE("a", .argument = "1", .mode = ENQ__MODE__S);
    TAKE("b", .argument = "1", .mode = ENQ__MODE__S);
    TAKE("c", .argument = "1", .mode = ENQ__MODE__S);
    release("b");
    TAKE("a", .argument = "1", WAITS);
    IS_TEXT(why("T", "1")->waiters[0]->blocker->update_owner, "c");
}

Test(why, crowds_are_counted_and_not_listed) {
    for (int i = 0; i < 1000; i++)
        TAKE(text("reader %d", i), .argument = "1", .mode = ENQ__MODE__S);
    for (int i = 0; i < 200; i++)
        TAKE(text("writer %d", i), .argument = "1", WAITS);
    const Enq__Explanation *found = why("T", "1");
    cr_assert(found->row_count == 1000 && found->n_rows == WHY_ENTRIES_MAX);
    cr_assert(found->waiter_count == 200 && found->n_waiters == WHY_ENTRIES_MAX);
    IS_TEXT(found->waiters[0]->owner, "writer 0");
}

Test(why, a_long_chain_is_cut_short) {
    for (int i = 0; i <= 2 * WHY_ENTRIES_MAX; i++)
        TAKE(text("%d", i), .argument = text("%d", i));
    for (int i = 0; i < 2 * WHY_ENTRIES_MAX; i++)
        TAKE(text("%d", i), .argument = text("%d", i + 1), WAITS);
    const Enq__Explanation *found = why("T", "0");
    cr_assert(found->n_chain == WHY_ENTRIES_MAX && found->cut_short);
}

Test(why, every_generic_waiter_is_shown_with_its_blocker) {
    TAKE("holder", .argument = "AB");
    for (int i = 0; i < 10; i++)
        TAKE(text("%d", i), .argument = WILD "B", WAITS);
    const Enq__Explanation *found = why("T", "AB");
    cr_assert(found->waiters[0]->blocker && found->waiters[9]->blocker && !found->cut_short);
}

Test(why, a_bad_key_is_invalid) {
    const char *keys[][2] = {
        {"", "1"}, {text("%31s", "N"), "1"}, {"T", text("%151s", "A")}, {"T", "\xFF"}};
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        cr_assert_null(why(keys[i][0], keys[i][1]));
        cr_assert_eq(rig.reply.result, ENQ__RESULT__INVALID);
    }
}

Test(why, a_report_waits_for_its_turn) {
    Enq__InspectRequest request = {.command_case = ENQ__INSPECT_REQUEST__COMMAND_TOP,
                                   .top = NEW(top_request)};
    rig.reply.detail = NEW(detail);
    cr_assert_not(inspect_answer(rig.inspector, &rig.inspection, NULL, NULL, true, &request,
                                 &rig.reply, &rig.arena));
    for (int i = 0; i < 10; i++)
        cr_assert(ask(request));
}
