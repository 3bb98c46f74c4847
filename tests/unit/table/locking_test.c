// What a lock is, and when it is granted.
#include "common/records/deltas.h"
#include "tests/unit/table/copies.h"
#include "tests/unit/table/fixture.h"

TABLE_SUITE(input);
TABLE_SUITE(overlap);
TABLE_SUITE(modes);
TABLE_SUITE(promotion);
TABLE_SUITE(several);

static void is_invalid(const Enq__LockRequest *request, const char *cause) {
    IS(submit(request), "INVALID");
    cr_assert(strstr(f.verdict.message, cause), "\"%s\" lacks \"%s\"", f.verdict.message, cause);
}

Test(input, lengths_count_characters) {
    GRANT("a", text("E %s:%s", repeated("Ü", 30), repeated("🔒", 150)));
    is_invalid(request_of("a", text("E %s:1", repeated("N", 31))), "name is longer");
    is_invalid(request_of("a", text("E %s:1", repeated("Ü", 31))), "name is longer");
    is_invalid(request_of("a", text("E %s", repeated("A", 151))), "argument is longer");
    is_invalid(request_of("a", text("E %s", repeated("@", 151))), "argument is longer");
}

Test(input, text_is_utf8_without_nul) {
    is_invalid(request_of("a", "E \xC3"), "argument is not valid UTF-8");
    is_invalid(request_of("a", "E \xED\xA0\x80:1"), "name is not valid UTF-8");
    for (size_t at = 0; at < 20; at++) {
        Enq__LockRequest *request = request_of("a", "E 01234567890123456789");
        request->locks[0]->argument.data[at] = 0;
        is_invalid(request, "NUL");
    }
}

Test(input, names_and_owners_are_not_empty_but_an_argument_may_be) {
    is_invalid(request_of("a", "E :1"), "name is empty");
    is_invalid(request_of("/u", "E 1"), "owner id is empty");
    IS(release("", ""), "INVALID");
    IS(hand_over(""), "INVALID");
    GRANT("a", "E ");
    IS(ask("b", "E    "), "FOREIGN_LOCK");
}

Test(input, owner_ids_are_opaque_and_at_most_64_bytes) {
    GRANT(repeated("\xFF", 64), "E 1");
    is_invalid(request_of(repeated("a", 65), "E 2"), "longer than 64");
    is_invalid(request_of(text("a/%s", repeated("u", 65)), "E 2"), "longer than 64");
    IS(release(repeated("a", 65), ""), "INVALID");
}

Test(input, modes_scopes_and_waits_have_their_ranges) {
    is_invalid(request_of("a", "E4 1"), "scope");
    is_invalid(request_of("a", "-R 1"), "mode of an unlock");
    Enq__LockRequest *request = request_of("a", "E 1");
    request->wait_ms = WAIT_MS_MAX + 1;
    is_invalid(request, "wait");
    request->wait_ms = 0;
    request->locks[0]->mode = (Enq__Mode)-1;
    is_invalid(request, "mode");
}

Test(input, a_session_and_a_request_may_both_bring_the_longest_labels) {
    const char *labels = "";
    for (int field = LABEL_USER; field <= LABEL_PROCESS; field++)
        labels = text("%s%c\x80\x01%s", labels, field << 3 | 2, repeated("L", LABEL_BYTES_MAX));
    f.caller.labels = bytes_of_string(repeated(labels, 2));
    GRANT("a", "E 1");
    fail_over();
    cr_assert_eq(label_of(oldest_row().labels, LABEL_PROCESS).len, LABEL_BYTES_MAX);
}

Test(input, a_request_has_at_most_1000_locks) {
    GRANT("a", repeated("S 1,", 1000));
    IS(ask("a", repeated("S 1,", 1001)), "LIMIT_EXCEEDED");
    IS(ask("a", repeated("-S 1,", 1001)), "LIMIT_EXCEEDED");
    IS(rows(), "S 1 /a*1000");
}

static bool overlaps(const char *a, const char *b) {
    bool refused[2];
    for (int turn = 0; turn < 2; turn++) {
        GRANT("a", text("E %s", turn ? a : b));
        refused[turn] = strcmp(ask("b", text("V %s", turn ? b : a)), "OK") != 0;
        release("", "a");
    }
    cr_assert_eq(refused[0], refused[1]);
    return refused[0];
}

Test(overlap, needs_equal_names_and_respects_case) {
    cr_assert(overlaps("N:AB", "N:AB"));
    cr_assert(!overlaps("N:AB", "M:AB") && !overlaps("N:AB", "n:AB") && !overlaps("AB", "ab"));
}

Test(overlap, an_argument_is_padded_with_blanks) {
    cr_assert(overlaps("AB", "AB  ") && !overlaps("AB", " AB") && !overlaps("AB", "ABC"));
    GRANT("a", "E AB  ,E AB");
    IS(rows(), "E AB /a*2");
}

Test(overlap, a_wildcard_is_exactly_one_character_a_blank_included) {
    cr_assert(overlaps("AB@", "AB") && overlaps("AB@", "ABC") && overlaps("AB@", "ABÜ"));
    cr_assert(overlaps("@B", "🔒B") && overlaps("Ü@D", "Ü D"));
    cr_assert(!overlaps("AB@", "ABCD") && !overlaps("@@B", "ÜB"));
}

Test(overlap, wildcards_meet_on_both_sides) {
    cr_assert(overlaps("@@CD", "AB@@") && overlaps("@", "@@@") && !overlaps("@@CD", "AB@E"));
}

Test(overlap, a_real_at_sign_or_star_is_ordinary) {
    cr_assert(!overlaps("A\\@", "AB") && !overlaps("A*", "AB") && overlaps("A\\@", "A@"));
}

Test(overlap, a_leading_wildcard_finds_the_oldest_of_many_rows) {
    for (int i = 3000; i > 0; i--)
        GRANT("a", text("E %s%04d%c", i % 2 ? "Ü" : "U", i, i % 1000 == 7 ? 'X' : 'Y'));
    IS(ask("b", "S @@@@@X"), "FOREIGN_LOCK");
    IS(holder(), "E Ü2007X /a*1");
    GRANT("b", "E @@@@@Z");
}

Test(overlap, an_exact_lock_is_checked_against_any_number_of_generic_rows) {
    const char *long_tail = repeated("Z", 40);
    for (int count = 0; count < 40000; count++) {
        GRANT("a", text(count % 2 ? "E %05d@%sA" : "E %05dÜ@", count, long_tail));
        if (count % 1000 != 7)
            continue;
        IS(ask("b", text("S %05d🔒%sA", count, long_tail)), "FOREIGN_LOCK");
        IS(ask("b", text("S %05dÜ", count - 1)), "FOREIGN_LOCK");
        GRANT("b", text("V %05dA%sB,V %05dÝ", count, long_tail, count - 1));
    }
    release("", "a");
    GRANT("b", "E 00006Ü");
}

Test(modes, collide_with_foreign_and_own_rows_as_the_matrix_says) {
    const char *held = "SOEX", *asked = "SOEXWVU";
    const char *foreign[] = {"..FF.FF", "..FF.FF", "FFFFFFF", "FFFFFFF"};
    const char *own[] = {"...O..O", "...O..O", "...O..O", "OOOOOOO"};
    for (int h = 0; held[h]; h++) {
        for (int a = 0; asked[a]; a++) {
            GRANT("a", text("%c 1", held[h]));
            IS(ask("b", text("%c 1", asked[a])), foreign[h][a] == '.' ? "OK" : "FOREIGN_LOCK");
            release("", "b");
            IS(ask("a", text("%c 1", asked[a])), own[h][a] == '.' ? "OK" : "OWN_LOCK");
            release("", "a");
        }
    }
}

Test(modes, a_refusal_names_the_oldest_colliding_row_which_decides_the_error) {
    f.caller.labels = bytes_of_string("\012\003ann");
    GRANT("a", "S 9");
    f.caller.labels = bytes_of(NULL, 0);
    GRANT("b", "S 1");
    IS(ask("b", "X @"), "FOREIGN_LOCK");
    IS(holder(), "S 9 /a*1");
    Enq__Row *row = row_message(f.verdict.holder, &f.memory);
    cr_assert(bytes_equal(row->labels->user, bytes_of_string("ann")) && row->granted_at_s == 1000);
    IS(ask("a", "X @"), "OWN_LOCK");
    IS(ask("a", "E @"), "FOREIGN_LOCK");
    IS(holder(), "S 1 /b*1");
}

Test(modes, another_mode_makes_another_row) {
    GRANT("a", "S 1");
    GRANT("a", "E 1");
    IS(rows(), "S 1 /a*1; E 1 /a*1");
}

Test(modes, a_grant_adds_to_the_oldest_own_row_and_rows_never_merge) {
    GRANT("d/u", "S3 1");
    GRANT("d/v", "S3 1");
    release("", "u");
    release("", "v");
    GRANT("d/w", "S1 1");
    IS(rows(), "S 1 d*2/; S 1 d*1/");
}

Test(modes, a_check_changes_nothing_and_takes_no_token) {
    GRANT("a", "O 1");
    GRANT("b", "O 1");
    GRANT("a", "U 2,V 3,W 4,C 1");
    cr_assert(f.verdict.token == 0 && f.delta_bytes == 0 &&
              records_last_token(table_records(f.table)) == 2);
    IS(rows(), "O 1 /a*1; O 1 /b*1");
    IS(events(), "");
    IS(ask("c", "C 1"), "NO_OPTIMISTIC_LOCK");
}

// Four billion requests would take too long, so this edits the replica and lets it take over.
static void fill_oldest_count(void) {
    RowId id = oldest_row().id;
    Row *row = records_row_at(table_records(f.table), id);
    RowNumbers numbers = row_numbers(table_records(f.table), row);
    numbers.count[KIND_UPDATE] = UINT32_MAX;
    row_store_numbers(table_records(f.table), row, numbers);
    write_row(&f.deltas, table_records(f.table), id, row);
    cr_assert(apply_deltas(f.replica, buffer_bytes(&f.deltas)));
    f.deltas.len = 0;
    fail_over();
}

Test(modes, a_count_never_wraps) {
    GRANT("a", "E 1,O 1");
    fill_oldest_count();
    IS(ask("a", "E3 1"), "COUNT_OVERFLOW");
    IS(ask("a", "R 1"), "COUNT_OVERFLOW");
    GRANT("a", "E1 1");
    IS(rows(), "E 1 a*1/a*4294967295; O 1 /a*1");
}

Test(promotion, needs_an_own_o_on_the_same_argument_in_the_addressed_slots) {
    GRANT("b", "O 1");
    GRANT("a", "S 1,O @,O1 2");
    IS(ask("a", "R 1"), "NO_OPTIMISTIC_LOCK");
    IS(ask("a", "R2 2"), "NO_OPTIMISTIC_LOCK");
    IS(ask("a", "R3 2"), "NO_OPTIMISTIC_LOCK");
    GRANT("a", "R1 2");
}

Test(promotion, is_refused_as_e_would_be_and_then_deletes_nothing) {
    GRANT("a", "O 1");
    GRANT("b", "O 1");
    GRANT("c", "S @");
    IS(ask("a", "R 1"), "FOREIGN_LOCK");
    IS(holder(), "S @ /c*1");
    IS(rows(), "O 1 /a*1; O 1 /b*1; S @ /c*1");
}

Test(promotion, deletes_every_overlapping_foreign_o_and_tells_its_holder) {
    GRANT("a", "O 1,O @");
    f.caller.session = 2;
    GRANT("b", "O @,O 2");
    f.caller.session = 1;
    GRANT("a", "R 1");
    IS(rows(), "O @ /a*1; O 2 /b*1; E 1 /a*1");
    IS(events(), "session 2 PROMOTED O @ /b*1");
}

Test(promotion, moves_the_whole_counts_of_the_addressed_slots) {
    GRANT("d/u", "O3 1");
    GRANT("d/u", "R2 1");
    IS(rows(), "O 1 d*1/; E 1 /u*1");
    GRANT("d/u", "O3 1,O3 1,R3 1");
    IS(rows(), "E 1 d*3/u*3");
}

Test(several, each_lock_sees_the_earlier_ones_checks_too) {
    IS(ask("a", "E 2,X 1,E 1"), "OWN_LOCK");
    cr_assert(f.verdict.lock_index == 2 && f.verdict.holder->token == 0);
    IS(holder(), "X 1 /a*1");
    IS(ask("a", "U 1,U 1"), "OWN_LOCK");
    GRANT("a", "O 1,R 1,V 2");
    IS(rows(), "E 1 /a*1");
}

Test(several, a_check_does_not_clear_the_way_for_a_real_lock) {
    GRANT("a", "O 1");
    GRANT("b", "O 1");
    IS(ask("a", "C 1,E 1"), "FOREIGN_LOCK");
}

Test(several, a_refused_request_leaves_no_trace_not_even_a_deleted_o) {
    GRANT("b", "O 1,E 9");
    GRANT("a", "O 1,E 2");
    const char *before = rows();
    TableUsage usage = table_usage(f.table);
    IS(ask("a", "R 1,E3 2,E NEW:3,E 9,-E 2"), "FOREIGN_LOCK");
    IS(rows(), before);
    IS(events(), "");
    TableUsage after = table_usage(f.table);
    cr_assert(f.delta_bytes == 0 && memcmp(&usage, &after, sizeof usage) == 0);
    cr_assert_eq(recomputed_checksum(table_records(f.table)), records_checksum(f.replica));
}

Test(several, unlocks_apply_last) {
    GRANT("a", "X 1");
    IS(ask("a", "-X 1,X 1"), "OWN_LOCK");
    GRANT("a", "-X 1,-E 2,E 2,E 3");
    IS(rows(), "E 3 /a*1");
}

Test(several, errors_rank_invalid_collision_count_quota_full) {
    GRANT("a", "E 1");
    GRANT("b", "E 2");
    fill_oldest_count();
    limit_table(1, 50);
    IS(ask("a", "E 3,E 1,E 2,E9 4"), "INVALID");
    IS(ask("a", "E 3,E 1,E 2"), "FOREIGN_LOCK");
    IS(ask("a", "E 3,E 1"), "COUNT_OVERFLOW");
    IS(ask("a", "E 3"), "QUOTA_EXCEEDED");
    limit_table(1, 100);
    IS(ask("a", "E 3"), "TABLE_FULL");
}
