// Deltas, snapshots, the mirror and indexing.
#include "common/records/deltas.h"
#include "tests/unit/table/copies.h"
#include "tests/unit/table/fixture.h"

TABLE_SUITE(records);

#define BYTES(literal) bytes_of(literal, sizeof(literal) - 1)

// Spelt out from docs/table.md: files with these bytes exist, so they must keep their meaning.
#define OWNER_U "\x03\x05\x01u\x02\x07"
#define NAME_T "\x03\x06\x01T"
#define NO_LABELS "\x03\x07\x00"
#define ROW_AFTER_ID                                                                               \
    "\x28\x00\x04\0\0\0\0\0\0\xE8\x03\0\0\x00\x01\x01\x01\x01\x02"                                 \
    "AB"
#define ROW "\x01\x01" ROW_AFTER_ID

static TableIndexStatus load_and_index(Bytes deltas) {
    Records *records = records_new();
    cr_assert(apply_deltas(records, deltas));
    Table *table = index_fully(records, 1);
    TableIndexStatus status = table ? TABLE_INDEX_DONE : TABLE_INDEX_INCONSISTENT;
    table_free(table);
    records_free(records);
    return status;
}

Test(records, the_encoding_and_the_checksum_are_as_documented) {
    f.caller = (Caller){.session = 2, .identity = 7, .now_s = 1000};
    lock_now(f.table, &f.caller, request_of("u", "E AB"));
    cr_assert(bytes_equal(buffer_bytes(&f.deltas), BYTES(OWNER_U NAME_T NO_LABELS ROW)));
    cr_assert_eq(records_checksum(table_records(f.table)), 0x9E69C6CF54F8DA5A);
}

Test(records, indexing_reports_a_missing_or_repeated_record) {
    cr_assert_eq(load_and_index(BYTES(ROW OWNER_U NAME_T NO_LABELS)), TABLE_INDEX_DONE);
    const Bytes broken[] = {BYTES(ROW NAME_T NO_LABELS), BYTES(ROW OWNER_U NO_LABELS),
                            BYTES(ROW OWNER_U NAME_T),
                            BYTES(ROW OWNER_U NAME_T NO_LABELS "\x01\x02" ROW_AFTER_ID)};
    for (size_t i = 0; i < ARRAY_COUNT(broken); i++)
        cr_assert_eq(load_and_index(broken[i]), TABLE_INDEX_INCONSISTENT, "case %zu", i);
}

Test(records, a_leftover_entry_binds_nobody_and_goes_with_the_next_change) {
    cr_assert(apply_deltas(f.replica, BYTES(OWNER_U NAME_T)));
    uint64_t checksum = records_checksum(f.replica);
    fail_over();
    cr_assert_eq(records_checksum(table_records(f.table)), checksum);
    GRANT("u", "E 1,-E 1");
    cr_assert_eq(recomputed_checksum(f.replica), records_last_token(table_records(f.table)));
}

Test(records, a_cut_delta_is_refused_and_changes_nothing) {
    const Bytes deltas[] = {BYTES(ROW), BYTES(OWNER_U), BYTES("\x06\x01\x02\x08\x01")};
    for (size_t i = 0; i < ARRAY_COUNT(deltas); i++)
        for (size_t len = 1; len < deltas[i].len; len++)
            cr_assert_not(apply_deltas(f.replica, bytes_of(deltas[i].data, len)));
    cr_assert_eq(recomputed_checksum(f.replica), 0);
}

Test(records, ids_and_text_are_checked) {
    const Bytes refused[] = {BYTES("\x01\x00" ROW_AFTER_ID),
                             BYTES("\x01\x80\x80\x80\x40" ROW_AFTER_ID),
                             BYTES("\x03\x06\x01\xFF"),
                             BYTES("\x03\x06\x00"),
                             BYTES("\x03\x02\x01T"),
                             BYTES("\x03\x05\x01u\x81\x80\x04\x00"),
                             BYTES("\x07\x00")};
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
        cr_assert_not(apply_deltas(f.replica, refused[i]), "case %zu", i);
}

Test(records, the_highest_id_costs_one_page) {
    cr_assert(apply_deltas(f.replica,
                           BYTES(OWNER_U NAME_T NO_LABELS "\x01\xFF\xFF\xFF\x3F" ROW_AFTER_ID)));
    fail_over();
    GRANT("b", "E CD");
    IS(rows(), "E AB /u*1; E CD /b*1");
    size_t pages = 0;
    for (uint32_t page = 0; page < table_records(f.table)->rows.page_end; page++)
        pages += table_records(f.table)->rows.pages[page] != NULL;
    cr_assert_eq(pages, 1);
}

Test(records, any_damaged_byte_is_refused_or_leaves_a_table_that_can_be_used) {
    GRANT("d/u", "O3 Ü@,S1 1,S 1");
    GRANT("d/u", "R Ü@,S1 1");
    Buffer whole = {0};
    uint64_t cursor = 0;
    cr_assert(records_snapshot_step(table_records(f.table), &cursor, MIB, &whole));
    // The first two bytes are the token counter, which the rows repeat.
    for (size_t bit = 16; bit < whole.len * 8; bit++) {
        whole.data[bit / 8] ^= 1 << bit % 8;
        Records *records = records_new();
        Table *table = apply_deltas(records, buffer_bytes(&whole)) ? index_fully(records, 1) : NULL;
        if (table) {
            cr_assert_neq(records_checksum(records), records_checksum(table_records(f.table)),
                          "bit %zu", bit);
            table_serve(table, &(TableService){.bytes_max = MIB, .deltas = &f.deltas});
            lock_now(table, &f.caller, request_of("d/u", "E @@,-S 1"));
            table_release_session(table, 1);
            cr_assert_eq(records_checksum(records), recomputed_checksum(records));
        }
        table_free(table);
        records_free(records);
        whole.data[bit / 8] ^= 1 << bit % 8;
    }
    buffer_free(&whole);
}

Test(records, the_order_of_acquisition_survives_reused_ids_and_a_failover) {
    GRANT("a", "S 1,S 2,S 3");
    GRANT("a", "-S 1,-S 2");
    GRANT("b", "S 9,S 8,S 7");
    GRANT("a", "S 3");
    fail_over();
    fail_over();
    IS(rows(), "S 3 /a*2; S 9 /b*1; S 8 /b*1; S 7 /b*1");
}

Test(records, the_mirror_has_no_slot_of_a_session_and_every_prefix_is_a_table) {
    Buffer mirrored = {0};
    records_mirror_durable(f.replica, &mirrored);
    GRANT("d/u", "E3 1,E1 2,S N:3");
    GRANT("b", "E 4,-E 4");
    cr_assert_eq(mirrored.len, 0);
    hand_over("u");
    release("", "u");
    GRANT("d/v", "E M:1,E3 5");
    hand_over("v");

    Reader reader = reader_of(buffer_bytes(&mirrored));
    Records *backup = records_new();
    while (reader.left > 0) {
        cr_assert(records_apply(backup, reader_varint(&reader), &reader));
        cr_assert_eq(load_and_index(bytes_of(mirrored.data, mirrored.len - reader.left)),
                     TABLE_INDEX_DONE);
    }
    Table *indexed = index_fully(backup, 1);
    IS(rows_in(indexed), "E 5 /v*1!");
    cr_assert(records_row_count(backup) == 2 && records_last_token(backup) == 3);
    discard_table(indexed);
    buffer_free(&mirrored);
}

Test(records, a_large_table_is_copied_indexed_and_emptied) {
    for (int i = 0; i < 20000; i++)
        GRANT(text("d%d/u%d", i % 3, i), text("%c3 N%d:%d", "ES"[i % 2], i % 700, i * 7919));
    fail_over();
    cr_assert_eq(table_usage(f.table).owners.now, 20003);
    waiters_release_session(f.waiters, 1);
    settle();
    cr_assert_eq(recomputed_checksum(f.replica), records_last_token(table_records(f.table)));
}

Test(records, a_recount_goes_on_under_changes_and_finds_a_damaged_row) {
    for (unsigned damaged = 0; damaged <= 1; damaged++) {
        for (unsigned i = 0; i < 30000; i++)
            GRANT(text("o%u-%u", damaged, i / 2), text("E %u-%u", damaged, i));
        records_row_at(f.replica, 20000)->key.place[0] ^= damaged;
        Drift drift;
        unsigned steps = 0;
        records_recount_begin(f.replica);
        for (; !records_recount_step(f.replica, &drift); steps++) {
            IS(release(NULL, text("o%u-%u", damaged, steps)), "OK");
            IS(release(NULL, text("o%u-%u", damaged, 14999 - steps)), "OK");
            GRANT(text("new%u", steps), text("E new-%u-%u", damaged, steps));
        }
        cr_assert_gt(steps, 3);
        cr_assert_eq(drift.checksum != 0, damaged);
        cr_assert_eq(drift.row_count, 0);
    }
}
