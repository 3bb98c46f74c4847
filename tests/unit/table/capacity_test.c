// A full table, quotas, and the figures about them.
#include "tests/unit/table/copies.h"
#include "tests/unit/table/fixture.h"

#include <stdlib.h>

TABLE_SUITE(capacity);

// Takes numbered locks until one is refused. Returns how many it got.
static int fill(const char *owner, const char *suffix, const char *refusal) {
    for (int count = 0;; count++) {
        const char *result = ask(owner, text("E %s%d%s", owner, count, suffix));
        if (strcmp(result, "OK") != 0) {
            IS(result, refusal);
            return count;
        }
    }
}

static const char *tallies_text(Enq__Tally **tallies, size_t count) {
    const char *all = "";
    for (size_t i = 0; i < count; i++)
        all = text("%s%.*s=%lu ", all, (int)tallies[i]->key.len, tallies[i]->key.data,
                   tallies[i]->count);
    return all;
}

static const char *top_text(const Enq__Overflow *top) {
    return text("%s| %s| %s", tallies_text(top->owners, top->n_owners),
                tallies_text(top->users, top->n_users), tallies_text(top->names, top->n_names));
}

static const char *overflow_text(size_t index) {
    Bytes packed = records_overflow(f.replica, index);
    if (packed.len == 0)
        return "none";
    Enq__Overflow *overflow = enq__overflow__unpack(NULL, packed.len, packed.data);
    const char *all = text("%lu %.*s: %s", overflow->at_s, (int)overflow->refused_owner.len,
                           overflow->refused_owner.data, top_text(overflow));
    enq__overflow__free_unpacked(overflow, NULL);
    return all;
}

Test(capacity, a_full_table_refuses_new_rows_and_nothing_else) {
    limit_table(64 * KIB, 100);
    GRANT("a", "O O");
    int count = fill("a", "", "TABLE_FULL");
    TableUsage usage = table_usage(f.table);
    cr_assert(usage.bytes.now <= 64 * KIB && count > 64 * KIB / 112 &&
              usage.locks.max > (size_t)count);
    IS(ask("b", "V new"), "TABLE_FULL");
    GRANT("a", "E3 a0");
    GRANT("a", "R O");
    IS(hand_over("a"), "OK");
    IS(release("a", "a"), "OK");
    GRANT("b", "E new");
}

Test(capacity, long_arguments_count_for_more) {
    limit_table(64 * KIB, 100);
    cr_assert_lt(fill("a", repeated("🔒", 140), "TABLE_FULL"), 64 * KIB / 600);
}

Test(capacity, a_table_above_a_new_limit_keeps_its_rows) {
    GRANT("a", "E 1,E 2");
    f.bytes_max = 1;
    f.quota_percent = 100;
    fail_over();
    IS(ask("a", "E 3"), "TABLE_FULL");
    IS(rows(), "E 1 /a*1; E 2 /a*1");
}

Test(capacity, the_quota_stops_one_job_and_the_history_names_it) {
    limit_table(64 * KIB, 50);
    f.caller.labels = bytes_of_string("\012\005batch");
    int count = fill("job", "", "QUOTA_EXCEEDED");
    cr_assert(abs((int)table_usage(f.table).locks.max / 2 - count) < 10);
    GRANT("job", "E job0");
    f.caller.session = 2;
    GRANT("other", "E 1");
    IS(overflow_text(0), text("1000 job: job=%d | batch=%d | T=%d ", count, count, count));
    waiters_delete_row(f.waiters, oldest_row().id);
    f.caller.session = 1;
    GRANT("job", "E more");
}

Test(capacity, the_quota_also_stops_a_job_with_a_new_name_for_each_lock) {
    limit_table(64 * KIB, 60);
    fill("job", ":1", "QUOTA_EXCEEDED");
    f.caller.session = 2;
    GRANT("other", "E 1");
}

// Takes a lock under each of many owners, until one is refused. Returns the cause.
static const char *leak(const char *prefix) {
    for (int count = 0;; count++)
        if (strcmp(ask(text("%s%d", prefix, count), text("E3 %s%d", prefix, count)), "OK") != 0)
            return f.verdict.message;
}

Test(capacity, the_quota_stops_a_session_with_a_new_owner_for_each_lock) {
    limit_table(64 * KIB, 50);
    IS(leak("a"), "the session has reached its quota of the lock table");
    cr_assert(table_usage(f.table).bytes.now > 31 * KIB &&
              table_usage(f.table).bytes.now < 33 * KIB);
    IS(ask("more", "E3 more"), "QUOTA_EXCEEDED");
    cr_assert(strcmp(overflow_text(0), "none") != 0 && strcmp(overflow_text(1), "none") == 0);
    fail_over();
    IS(ask("more", "E3 more"), "QUOTA_EXCEEDED");
    release("a1", "a1");
    GRANT("more", "E3 more");
    f.caller.session = 2;
    GRANT("other", "E 1");
}

Test(capacity, the_quota_stops_an_identity_across_its_sessions_and_detached_owners) {
    limit_table(64 * KIB, 50);
    f.caller.identity = 7;
    GRANT("first", "E3 1,E3 2,E3 3,E3 4,E3 5");
    f.caller.session = 2;
    f.detached = true;
    IS(leak("a"), "the client identity has reached its quota of the lock table");
    f.caller.identity = 8;
    GRANT("other", "E 9");
}

Test(capacity, what_is_handed_over_no_longer_counts_for_the_session) {
    limit_table(64 * KIB, 40);
    fill("a", "", "QUOTA_EXCEEDED");
    IS(ask("b", "E 1"), "QUOTA_EXCEEDED");
    hand_over("a");
    GRANT("b", "E 1");
}

Test(capacity, a_flood_of_refusals_is_one_overflow) {
    limit_table(16 * KIB, 100);
    fill("a", "", "TABLE_FULL");
    for (int i = 0; i < 100; i++) {
        GRANT("a", "-E a0");
        GRANT("a", "E a0");
        IS(ask(text("b%d", i), "E new"), "TABLE_FULL");
        cr_assert_eq(f.delta_bytes, 0);
    }
    IS(overflow_text(1), "none");
}

Test(capacity, oversized_requests_are_one_overflow_a_minute) {
    limit_table(100, 50);
    for (f.caller.now_s = 0; f.caller.now_s < 100; f.caller.now_s++)
        IS(ask("a", "E 1"), "QUOTA_EXCEEDED");
    IS(overflow_text(0), "60 a: | | ");
    IS(overflow_text(2), "none");
}

Test(capacity, the_last_ten_overflows_are_kept_newest_first) {
    limit_table(4 * KIB, 100);
    for (f.caller.now_s = 1; f.caller.now_s <= 13; f.caller.now_s++) {
        fill("a", "", "TABLE_FULL");
        release("", "a");
    }
    fail_over();
    for (size_t i = 0; i < 10; i++)
        cr_assert(strstr(overflow_text(i), text("%zu a: a=", 13 - i)));
    IS(overflow_text(10), "none");
}

Test(capacity, top_ranks_owners_users_and_names) {
    f.caller.labels = bytes_of_string("\012\003ann\022\001a");
    GRANT("a", "E3 N:1");
    GRANT("b", "E3 N:2,E1 M:1,E1 M:2");
    f.caller.labels = bytes_of_string("\012\003ann\022\001b");
    GRANT("c", "E M:3,E L:1");
    f.caller.labels =
        bytes_of_string("\012\003ann\012\003bob"); // A request's user, after its session's.
    GRANT("c", "E M:4,E M:5");
    Enq__Overflow top = ENQ__OVERFLOW__INIT;
    top_now(f.table, 2, &top, &f.memory);
    IS(top_text(&top), "c=4 b=3 | ann=6 bob=2 | M=5 N=2 ");
}

Test(capacity, usage_counts_locks_arguments_and_owners_and_returns_to_zero) {
    GRANT("a", "S3 1,E 1,S N:1");
    GRANT("b", "S N:1");
    TableUsage usage = table_usage(f.table);
    cr_assert(usage.locks.now == 4 && usage.arguments.now == 2 && usage.owners.now == 3);
    waiters_release_session(f.waiters, 1);
    usage = table_usage(f.table);
    cr_assert(usage.locks.now + usage.arguments.now + usage.owners.now + usage.bytes.now == 0);
    cr_assert(usage.locks.peak == 4 && usage.arguments.peak == 2 && usage.owners.peak == 3);
}
