#include "common/listing/list.h"
#include "common/wire/frame.h"
#include "tests/unit/inspect/fixture.h"

INSPECT_SUITE(list);

#define MATCHES(field, KIND, wanted)                                                               \
    first_page(&(Enq__Filter){.field = pattern(ENQ__PATTERN__KIND__##KIND, wanted)})->n_rows

Test(list, patterns_match_the_whole_the_start_the_end_or_a_part) {
    TAKE("ann", "VBAK", "1004711", "ANN");
    TAKE("bob", "VBAP", "2004711", "BOB");
    cr_assert_eq(MATCHES(name, WHOLE, "VBA"), 0);
    cr_assert_eq(MATCHES(name, WHOLE, "VBAK"), 1);
    cr_assert_eq(MATCHES(name, PREFIX, "VBA"), 2);
    cr_assert_eq(MATCHES(name, PREFIX, "VBAKX"), 0);
    cr_assert_eq(MATCHES(argument, SUFFIX, "4711"), 2);
    cr_assert_eq(MATCHES(argument, SUFFIX, "100"), 0);
    cr_assert_eq(MATCHES(argument, PART, "1004"), 1);
    cr_assert_eq(MATCHES(owner, WHOLE, "bob"), 1);
    cr_assert_eq(MATCHES(user, WHOLE, "bob"), 0);
    cr_assert_eq(MATCHES(user, WHOLE, "BOB"), 1);
    cr_assert_eq(MATCHES(host, WHOLE, "BOB"), 0);
}

static Enq__Filter *words(Enq__Pattern__Kind kind, size_t count, const char *const *texts) {
    Enq__Filter *filter = NEW(filter);
    filter->anywhere = messages_new(count, &rig.arena);
    while (filter->n_anywhere < count)
        filter->anywhere[filter->n_anywhere++] = pattern(kind, *texts++);
    return filter;
}

#define WORDS(KIND, ...)                                                                           \
    words(ENQ__PATTERN__KIND__##KIND, ARRAY_COUNT(((const char *[]){__VA_ARGS__})),                \
          (const char *[]){__VA_ARGS__})

Test(list, each_word_must_match_some_field) {
    TAKE("a", "VBAK", "4711", "ann");
    TAKE("b", "VBAP", "4711", "joanna");
    cr_assert_eq(first_page(WORDS(WHOLE, "4711"))->n_rows, 2);
    cr_assert_eq(first_page(WORDS(WHOLE, "4711", "VBAK", "a"))->n_rows, 1);
    cr_assert_eq(first_page(WORDS(WHOLE, "VBAP", "ann"))->n_rows, 0);
    cr_assert_eq(first_page(WORDS(PART, "VBAP", "ann"))->n_rows, 1);
    cr_assert_null(first_page(WORDS(PART, "1", "2", "3", "4", "5", "6", "7", "8", "9")));
    cr_assert_null(first_page(WORDS(PART, "1", "\xC3")));
}

Test(list, a_pass_scans_fewer_rows_the_more_words_it_seeks) {
    take_many(INSPECT_ROWS_PER_PASS_MAX);
    uint64_t one = first_page(WORDS(PART, "absent"))->cursor;
    uint64_t four = first_page(WORDS(PART, "absent", "2", "3", "4"))->cursor;
    cr_assert(four > 0 && four < one / 3 && one < INSPECT_ROWS_PER_PASS_MAX / 3);
}

Test(list, an_empty_owner_does_not_match_an_empty_slot) {
    TAKE("ann", .argument = "1");
    cr_assert_eq(MATCHES(owner, WHOLE, ""), 0);
}

Test(list, an_argument_counts_as_padded) {
    TAKE("ann", .argument = "AB");
    TAKE("ann", .argument = "ABC");
    TAKE("ann", .argument = "AB C");
    cr_assert_eq(MATCHES(argument, WHOLE, "AB  "), 1);
    cr_assert_eq(MATCHES(argument, PREFIX, "AB "), 2);
}

Test(list, a_bad_pattern_is_invalid) {
    Enq__Pattern *bad[] = {pattern(9, "A"), pattern(0, "\xC3"), pattern(0, text("%601s", "A"))};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++) {
        cr_assert_null(first_page(&(Enq__Filter){.user = bad[i]}));
        cr_assert_eq(rig.reply.result, ENQ__RESULT__INVALID);
    }
}

Test(list, holders_are_told_apart) {
    TAKE("alive", .argument = "0", .session = 1);
    TAKE("cut off", .argument = "1", .session = 2);
    TAKE("frozen", .argument = "2", .session = 3);
    TAKE("detached", .argument = "3");
    TAKE("update", .argument = "4");
    hand_over("update");
    rig.disconnected[2] = true;
    rig.silent_ms[2] = 1000;
    rig.silent_ms[3] = LEASE_MS / 2 + 1;
    Enq__Holder **holders = first_page(NULL)->holders;
    cr_assert_eq(holders[0]->state, ENQ__HOLDER__STATE__ALIVE);
    cr_assert_eq(holders[1]->state, ENQ__HOLDER__STATE__SILENT);
    cr_assert_eq(holders[1]->expires_in_ms, LEASE_MS - 1000);
    cr_assert_eq(holders[2]->state, ENQ__HOLDER__STATE__SILENT);
    cr_assert_eq(holders[3]->state, ENQ__HOLDER__STATE__DETACHED);
    cr_assert_eq(holders[4]->state, ENQ__HOLDER__STATE__HANDED_OVER);
    cr_assert_eq(first_page(&(Enq__Filter){.orphan = true})->n_rows, 3);
    cr_assert_eq(first_page(&(Enq__Filter){.backup = true})->n_rows, 1);
}

Test(list, filters_by_age) {
    TAKE("old", .argument = "1");
    pass_ms(10000);
    TAKE("new", .argument = "2");
    cr_assert_eq(first_page(&(Enq__Filter){.older_than_s = 10})->n_rows, 1);
    cr_assert_eq(first_page(&(Enq__Filter){.older_than_s = 11})->n_rows, 0);
}

Test(list, a_row_held_throughout_appears_once_while_others_come_and_go) {
    enum {
        ROWS = 5000
    };
    TAKE("fickle", .argument = "0");
    take_many(ROWS);
    unsigned char seen[ROWS] = {0};
    Enq__ListRequest *request = NEW(list_request);
    request->limit = 7;
    do {
        pass_ms(1);
        const Enq__ListPage *page = ASK(LIST, list, request)->list;
        cr_assert_leq(page->n_rows, 7);
        for (size_t i = 0; i < page->n_rows; i++) {
            Bytes argument = page->rows[i]->argument;
            if (page->rows[i]->name.len > 1)
                seen[strtoul(text("%.*s", (int)argument.len, argument.data), NULL, 10)]++;
        }
        request->cursor = page->cursor;
        release("fickle");
        TAKE("fickle", .argument = text("%llu", (unsigned long long)page->cursor));
    } while (request->cursor);
    for (size_t i = 0; i < ROWS; i++)
        cr_assert_eq(seen[i], 1);
}

Test(list, one_pass_scans_a_bounded_number_of_rows_however_many_ask) {
    take_many(3 * INSPECT_ROWS_PER_PASS_MAX);
    Enq__ListRequest *request = NEW(list_request);
    request->filter = &(Enq__Filter){.backup = true};
    uint64_t first = ASK(LIST, list, request)->list->cursor;
    cr_assert_eq(first, INSPECT_ROWS_PER_PASS_MAX + 1);
    uint64_t second = ASK(LIST, list, request)->list->cursor;
    cr_assert(second > 1 && second < 100);
    pass_ms(1);
    cr_assert_eq(ASK(LIST, list, request)->list->cursor, first);
}

Test(list, a_page_is_bounded_in_rows_and_bytes) {
    for (int i = 0; i < 2000; i++)
        TAKE(text("%064d", 1), .argument = text("%0150d", i), .user = text("%0128d", 1));
    const Enq__ListPage *page = first_page(NULL);
    cr_assert(page->cursor != 0 &&
              enq__list_page__get_packed_size(page) < LIST_PAGE_BYTES_MAX + KIB);
}

Test(list, a_cursor_past_the_end_gives_the_last_page) {
    take_many(3);
    Enq__ListRequest *request = NEW(list_request);
    request->cursor = ((uint64_t)1 << 32) + 1;
    const Enq__ListPage *page = ASK(LIST, list, request)->list;
    cr_assert(page->n_rows == 0 && page->cursor == 0 && page->locks == 3);
}

static const Enq__Reply *ask_copy(const State *copy) {
    Enq__Request *request = NEW(request);
    request->id = 5;
    request->body_case = ENQ__REQUEST__BODY_INSPECT;
    request->inspect = NEW(inspect_request);
    request->inspect->command_case = ENQ__INSPECT_REQUEST__COMMAND_LIST;
    request->inspect->list = NEW(list_request);
    Buffer in = {0}, out = {0};
    message_append(&in, &request->base);
    cr_assert(list_copy(copy, rig.inspection.now, buffer_bytes(&in), &out));
    Bytes frames = buffer_bytes(&out), payload;
    cr_assert_eq(frame_next(&frames, MIB, &payload), FRAME_WHOLE);
    const Enq__Reply *reply = frame_decode(&enq__reply__descriptor, payload, &rig.arena);
    buffer_free(&in);
    buffer_free(&out);
    cr_assert_eq(reply->id, 5);
    return reply;
}

Test(list, an_unindexed_copy_is_listed_and_a_missing_one_is_not_empty) {
    TAKE("ann", .argument = "1", .session = 1);
    State *copy = state_new();
    Buffer snapshot = {0};
    for (SnapshotCursor at = {0}; !state_snapshot_step(rig.inspection.state, &at, MIB, &snapshot);)
        continue;
    cr_assert(state_apply(copy, buffer_bytes(&snapshot)));
    const Enq__ListPage *page = ask_copy(copy)->detail->inspect->list;
    cr_assert_eq(page->n_rows, 1);
    IS_TEXT(page->rows[0]->update_owner, "ann");
    cr_assert_eq(page->holders[0]->state, ENQ__HOLDER__STATE__UNKNOWN);
    cr_assert_eq(ask_copy(NULL)->result, ENQ__RESULT__NOT_SERVING);
    state_free(copy);
    buffer_free(&snapshot);
}
