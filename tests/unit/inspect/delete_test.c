#include "tests/unit/inspect/fixture.h"

INSPECT_SUITE(deletion);

#define DELETED ENQ__DELETION__OUTCOME__DELETED
#define GONE ENQ__DELETION__OUTCOME__GONE
#define PROTECTED ENQ__DELETION__OUTCOME__PROTECTED

static Enq__DeleteRequest *deletion_of_all(void) {
    const Enq__ListPage *page = first_page(NULL);
    Enq__DeleteRequest *request = NEW(delete_request);
    request->table_id = page->table_id;
    request->who = bytes_of_string("root on adm");
    request->rows = messages_new(page->n_rows, &rig.arena);
    for (; request->n_rows < page->n_rows; request->n_rows++) {
        Enq__ListedRow *listed = request->rows[request->n_rows] = NEW(listed_row);
        listed->id = page->rows[request->n_rows]->id;
        listed->token = page->rows[request->n_rows]->token;
    }
    return request;
}

static Enq__Deletion__Outcome *carry_out(Enq__DeleteRequest *request) {
    return ASK(DELETION, deletion, request)->deletion->outcomes;
}

Test(deletion, removes_a_detached_row_wakes_its_waiter_and_is_audited) {
    TAKE("ann", "VBAK", "4711", "ANN");
    cr_assert_eq(TAKE("bob", "VBAK", "4711", .wait_ms = 1000), QUEUED);
    cr_assert_eq(carry_out(deletion_of_all())[0], DELETED);
    IS_TEXT(first_page(NULL)->rows[0]->update_owner, "bob");
    const char *parts[] = {"\"admin\"", "\"root on adm\"", "\"ann\"",
                           "\"ANN\"",   "\"VBAK\"",        "\"4711\""};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        cr_assert(strstr((char *)rig.log.data, parts[i]), "%s", rig.log.data);
}

Test(deletion, spares_a_row_that_changed_or_was_replaced_after_the_listing) {
    TAKE("again", .argument = "1");
    TAKE("replaced", .argument = "2");
    Enq__DeleteRequest *request = deletion_of_all();
    request->force = true;
    TAKE("again", .argument = "1");
    release("replaced");
    TAKE("newcomer", .argument = "2");
    cr_assert_eq(first_page(NULL)->rows[1]->id, request->rows[1]->id);
    Enq__Deletion__Outcome *outcomes = carry_out(request);
    cr_assert(outcomes[0] == GONE && outcomes[1] == GONE);
    cr_assert_eq(first_page(NULL)->n_rows, 2);
    cr_assert_eq(rig.log.len, 0);
}

Test(deletion, needs_force_while_a_lease_runs_or_after_a_hand_over) {
    TAKE("alive", .argument = "1", .session = 1);
    TAKE("cut off", .argument = "2", .session = 2);
    TAKE("update", .argument = "3");
    rig.disconnected[2] = true;
    Enq__DeleteRequest *request = deletion_of_all();
    hand_over("update");
    for (size_t i = 0; i < 3; i++)
        cr_assert_eq(carry_out(request)[i], PROTECTED);
    request->force = true;
    carry_out(request);
    cr_assert_eq(first_page(NULL)->n_rows, 0);
    cr_assert_eq(rig.notices, 2);
    cr_assert(memmem(rig.log.data, rig.log.len, "\"forced\":1", strlen("\"forced\":1")));
}

Test(deletion, ids_that_name_nothing_are_gone) {
    take_many(3);
    Enq__DeleteRequest *request = deletion_of_all();
    request->rows[0]->id = 0;
    request->rows[1]->id = UINT32_MAX;
    Enq__Deletion__Outcome *outcomes = carry_out(request);
    cr_assert(outcomes[0] == GONE && outcomes[1] == GONE && outcomes[2] == DELETED);
    cr_assert_eq(carry_out(request)[2], GONE);
}

static void is_refused(Enq__DeleteRequest *request, Enq__Result result) {
    cr_assert_null(ASK(DELETION, deletion, request));
    cr_assert_eq(rig.reply.result, result);
    cr_assert_eq(rig.log.len, 0);
}

Test(deletion, a_bad_request_deletes_nothing) {
    take_many(DELETE_ROWS_MAX + 1);
    Enq__DeleteRequest *request = deletion_of_all();
    is_refused(request, ENQ__RESULT__LIMIT_EXCEEDED);
    request->n_rows = 1;
    request->table_id++;
    is_refused(request, ENQ__RESULT__REFUSED);
    request->table_id--;
    request->who = bytes_of("a\0b", 3);
    is_refused(request, ENQ__RESULT__INVALID);
    request->who.len = 1;
    rig.is_operator = false;
    is_refused(request, ENQ__RESULT__NOT_PERMITTED);
}
