// Commits, compaction, disk errors, and what the marker makes of a store.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/files/state_dir.h"
#include "common/files/state_file.h"
#include "proto/replication.pb-c.h"
#include "tests/unit/files/rig.h"

#include <criterion/criterion.h>
#include <errno.h>

static Rig *rig;
static MemoryDisk *earlier;

static void start(void) {
    rig = rig_new(memory_disk_new());
    cr_assert(rig_open(rig));
    rig_lock(rig, 1);
    rig_lock(rig, 2);
    rig_hand_over(rig, 2);
    rig_settle(rig);
    earlier = memory_disk_copy(rig->memory);
}

static void clean_up(void) {
    memory_disk_free(earlier);
    rig_free(rig);
}

TestSuite(store, .init = start, .fini = clean_up, .timeout = 120);

static void put_back(const char *path) {
    memory_disk_put(rig->memory, path, memory_disk_content(earlier, path));
}

static void expect_loss(const char *cause) {
    uint64_t changes = rig->memory->changes;
    cr_assert_not(rig_open(rig));
    cr_assert(strstr(rig->problem, cause), "%s", rig->problem);
    cr_assert_eq(rig->memory->changes, changes);
}

static void expect_file_in_sync(void) {
    StateRecount read = state_file_recount(rig->files.disk, STORE_PATH, UINT64_MAX);
    cr_assert_eq(read.checksum, state_checksum(rig->state));
    cr_assert_eq(store_durable_batch(rig->store), rig->state->batch);
}

static void check_and_settle(void) {
    store_check(rig->store);
    rig_settle(rig);
}

Test(store, each_start_has_the_same_table_in_the_next_epoch) {
    Record before = rig->state->record;
    uint64_t token = rig_lock(rig, 3);
    rig_settle(rig);
    cr_assert_eq(before.epoch, 1);
    cr_assert_gt(token, RIG_WALL_US);
    cr_assert(rig_open(rig));
    cr_assert(record_equal(rig->state->record, (Record){before.table_id, 2, 0}));
    cr_assert_eq(records_row_count(rig->state->records), 3);
    cr_assert_gt(rig_lock(rig, 4), token);
}

Test(store, an_empty_batch_costs_nothing_but_waits_for_those_before_it) {
    uint64_t changes = rig->memory->changes;
    rig_commit(rig);
    cr_assert_eq(store_durable_batch(rig->store), rig->state->batch);
    cr_assert(store_is_idle(rig->store));
    cr_assert_eq(rig->memory->changes, changes);

    rig_lock(rig, 3);
    rig_commit(rig);
    rig_commit(rig);
    cr_assert_eq(store_durable_batch(rig->store), rig->state->batch - 2);
    rig_settle(rig);
    cr_assert_eq(store_durable_batch(rig->store), rig->state->batch);
    cr_assert_eq(rig->memory->changes, changes + 2);
}

Test(store, batches_that_arrive_during_a_write_share_the_next_sync) {
    uint64_t changes = rig->memory->changes;
    for (unsigned number = 10; number < 110; number++) {
        rig_lock(rig, number);
        rig_commit(rig);
    }
    cr_assert_lt(store_durable_batch(rig->store), rig->state->batch);
    rig_settle(rig);
    cr_assert_eq(store_durable_batch(rig->store), rig->state->batch);
    cr_assert_eq(rig->memory->changes, changes + 4);
}

Test(store, compaction_bounds_the_file_and_does_no_io_on_the_loop) {
    rig->memory->disk.compaction_step_bytes = 256;
    rig->memory->disk.compaction_growth_bytes = 16 * KIB;
    rig_open(rig);
    uint64_t loop_changes = rig->memory->loop_changes;
    size_t largest = 0;
    for (unsigned batch = 0; batch < 20000; batch++) {
        rig_change_at_random(rig);
        rig_commit(rig);
        memory_disk_step(rig->memory, rig_random(rig));
        largest = MAX_OF(largest, memory_disk_content(rig->memory, STORE_PATH).len);
        largest = MAX_OF(largest, memory_disk_content(rig->memory, BACKUP_PATH).len);
    }
    rig_settle(rig);
    cr_assert_lt(largest, 48 * KIB);
    cr_assert_eq(rig->memory->loop_changes, loop_changes);
    expect_file_in_sync();
}

Test(store, commits_go_on_while_a_compaction_hangs) {
    rig->memory->disk.compaction_growth_bytes = 1;
    rig_open(rig);
    rig_settle(rig);
    for (unsigned number = 10; memory_disk_content(rig->memory, STORE_PATH ".new").len == 0;) {
        rig_lock(rig, number++);
        rig_commit(rig);
        memory_disk_step(rig->memory, 0);
    }
    // The draft's job is now the first, and never ends.
    for (unsigned number = 1000; number < 1100; number++) {
        rig_lock(rig, number);
        rig_commit(rig);
        while (rig->memory->job_count > 1) {
            memory_disk_step(rig->memory, 1);
            store_pass(rig->store);
        }
        cr_assert_eq(store_durable_batch(rig->store), rig->state->batch);
    }
}

// Returns the rows that were acknowledged.
static uint64_t lock_until_the_store_fails(void) {
    for (uint64_t acknowledged = records_row_count(rig->state->records);; acknowledged++) {
        rig_lock(rig, 100 + acknowledged);
        rig_settle(rig);
        if (store_failure(rig->store)) {
            cr_assert_lt(store_durable_batch(rig->store), rig->state->batch);
            return acknowledged;
        }
    }
}

Test(store, a_full_disk_loses_nothing_and_is_written_again_once_it_has_room) {
    rig->memory->disk.compaction_growth_bytes = 512;
    for (size_t capacity = 4000; capacity < 12000; capacity += 97) {
        rig->memory->capacity_bytes = capacity;
        uint64_t acknowledged = lock_until_the_store_fails();
        cr_assert(strstr(store_failure(rig->store), "No space left on device"));
        rig->memory->capacity_bytes = 0;
        if (capacity % 2) {
            check_and_settle();
            cr_assert_null(store_problem(rig->store));
            expect_file_in_sync();
        }
        cr_assert(rig_open(rig));
        cr_assert_geq(records_row_count(rig->state->records), acknowledged);
        cr_assert_eq(memory_disk_content(rig->memory, STORE_PATH ".new").len, 0);
    }
}

Test(store, a_write_whose_sync_failed_is_not_built_on) {
    rig->memory->sync_error = EIO;
    uint64_t acknowledged = lock_until_the_store_fails();
    cr_assert_str_eq(store_failure(rig->store), "cannot write " STORE_PATH ": Input/output error");
    rig->memory->sync_error = 0;
    cr_assert(rig_open(rig));
    cr_assert_eq(records_row_count(rig->state->records), acknowledged);
}

Test(store, nothing_is_acknowledged_into_a_deleted_file) {
    files_remove(rig->files, STORE_PATH);
    rig_lock(rig, 3);
    rig_commit(rig);
    while (store_durable_batch(rig->store) < rig->state->batch) {
        memory_disk_step(rig->memory, 0);
        store_pass(rig->store);
    }
    expect_file_in_sync();
}

Test(store, files_that_are_deleted_while_it_is_idle_are_written_again) {
    const char *paths[] = {STORE_PATH, BACKUP_PATH, MARKER_PATH};
    for (size_t index = 0; index < ARRAY_COUNT(paths); index++)
        files_remove(rig->files, paths[index]);
    check_and_settle();
    cr_assert_null(store_problem(rig->store));
    expect_file_in_sync();
    for (size_t index = 0; index < ARRAY_COUNT(paths); index++)
        cr_assert_gt(memory_disk_content(rig->memory, paths[index]).len, 0);
}

Test(store, a_file_that_has_taken_its_place_is_not_overwritten) {
    files_remove(rig->files, STORE_PATH);
    memory_disk_put(rig->memory, STORE_PATH, bytes_of_string("another store"));
    lock_until_the_store_fails();
    check_and_settle();
    cr_assert(strstr(store_failure(rig->store), "replaced"));
    cr_assert(bytes_equal(memory_disk_content(rig->memory, STORE_PATH),
                          bytes_of_string("another store")));
    files_remove(rig->files, STORE_PATH);
    check_and_settle();
    expect_file_in_sync();
}

Test(store, a_disk_that_falls_behind_gets_a_snapshot_instead_of_every_change) {
    rig->memory->disk.backlog_bytes_max = 4 * KIB;
    for (unsigned batch = 0; batch < 200000; batch++) { // No job ends meanwhile.
        rig_change_at_random(rig);
        rig_commit(rig);
    }
    rig_settle(rig);
    expect_file_in_sync();
    cr_assert_lt(memory_disk_content(rig->memory, STORE_PATH).len,
                 SNAPSHOT_WINDOW_BYTES + 48 * KIB);
}

Test(store, an_audit_reads_one_batch_back_while_commits_and_compactions_go_on) {
    rig->memory->disk.compaction_growth_bytes = 512;
    rig_open(rig);
    uint64_t checksum = 0;
    for (unsigned audits = 0; audits < 200;) {
        rig_change_at_random(rig);
        rig_commit(rig);
        StateRecount read;
        if (store_take_audit(rig->store, &read)) {
            cr_assert_eq(read.checksum, checksum);
            audits++;
        }
        if (store_begin_audit(rig->store))
            checksum = state_checksum(rig->state);
        memory_disk_step(rig->memory, rig_random(rig));
    }
}

Test(store, a_missing_store_is_a_loss_by_its_marker_or_by_its_backup_file) {
    files_remove(rig->files, STORE_PATH);
    files_remove(rig->files, BACKUP_PATH);
    expect_loss("is missing; it held table");
    put_back(BACKUP_PATH);
    files_remove(rig->files, MARKER_PATH);
    expect_loss("a backup file shows");
}

Test(store, it_opens_on_a_host_without_a_marker_or_with_an_old_one) {
    files_remove(rig->files, MARKER_PATH);
    cr_assert(rig_open(rig));
    put_back(MARKER_PATH);
    cr_assert(rig_open(rig));
    cr_assert_eq(rig->state->record.epoch, 3);
    cr_assert_eq(records_row_count(rig->state->records), 2);
}

Test(store, a_store_from_an_earlier_epoch_is_a_loss) {
    rig_open(rig);
    put_back(STORE_PATH);
    expect_loss("gone back from epoch 2 to 1");
}

Test(store, after_a_clean_stop_so_is_one_that_lacks_a_grant) {
    rig_lock(rig, 3);
    rig_settle(rig);
    store_seal(rig->store);
    put_back(STORE_PATH);
    expect_loss("gone back from token");
}

Test(store, the_store_of_a_stranger_is_a_loss_whatever_its_epoch) {
    Rig *stranger = rig_new(memory_disk_new());
    stranger->seed = 1000;
    for (unsigned start = 0; start < 3; start++) {
        rig_open(stranger);
        memory_disk_put(rig->memory, STORE_PATH, memory_disk_content(stranger->memory, STORE_PATH));
        expect_loss("holds table");
    }
    rig_free(stranger);
}

Test(store, a_directory_last_used_with_a_replicator_is_no_first_start) {
    Enq__Record record = record_message((Record){0xabcdef0000000001, 9, 5});
    Enq__ServerMemory memory = ENQ__SERVER_MEMORY__INIT;
    memory.record = &record;
    memory.token_ceiling = (uint64_t)1 << 50;
    StateDir *dir = state_dir_new(rig->files, (Keepalive){0}, MARKER_PATH, NULL);
    cr_assert(state_dir_write(dir, &memory.base));
    state_dir_free(dir);
    expect_loss("enq/replication = tcp");
    files_remove(rig->files, STORE_PATH);
    files_remove(rig->files, BACKUP_PATH);
    expect_loss("enq/replication = tcp");
    cr_assert(rig_recover(rig));
    cr_assert_gt(rig->state->record.epoch, 9);
    cr_assert_gt(rig_lock(rig, 7), memory.token_ceiling);
}

Test(store, recovery_keeps_hand_overs_and_every_damaged_store) {
    const char *kept[] = {STORE_PATH ".damaged", STORE_PATH ".damaged.2"};
    for (size_t round = 0; round < ARRAY_COUNT(kept); round++) {
        Record lost = rig->state->record;
        uint64_t handed_over = handed_over_digest(rig->state), token = rig_lock(rig, 3);
        rig_settle(rig);
        memory_disk_put(rig->memory, STORE_PATH, bytes_of_string(kept[round]));
        expect_loss("damaged");
        cr_assert(rig_recover(rig));
        cr_assert_neq(rig->state->record.table_id, lost.table_id);
        cr_assert_gt(rig->state->record.epoch, lost.epoch);
        cr_assert_eq(records_row_count(rig->state->records), 1);
        cr_assert_eq(handed_over_digest(rig->state), handed_over);
        cr_assert_gt(records_last_token(rig->state->records), token);
        cr_assert(bytes_equal(memory_disk_content(rig->memory, kept[round]),
                              bytes_of_string(kept[round])));
        cr_assert(rig_open(rig));
        cr_assert_eq(rig->state->quarantine_ms, RIG_QUARANTINE_MS);
    }
}

Test(store, a_loss_accepted_on_one_host_holds_for_the_others) {
    files_remove(rig->files, STORE_PATH);
    files_remove(rig->files, MARKER_PATH);
    cr_assert(rig_recover(rig));
    put_back(MARKER_PATH);
    cr_assert(rig_open(rig), "%s", rig->problem);
}

Test(store, recovery_refuses_a_damaged_backup_file_and_spares_a_store_that_came_back) {
    files_remove(rig->files, STORE_PATH);
    memory_disk_put(rig->memory, BACKUP_PATH, bytes_of_string("rubbish"));
    cr_assert_not(rig_recover(rig));
    cr_assert(strstr(rig->problem, BACKUP_PATH " is damaged"));
    put_back(STORE_PATH);
    cr_assert(rig_recover(rig));
    cr_assert_eq(records_row_count(rig->state->records), 2);
}

Test(store, the_ceiling_stays_above_the_tokens) {
    uint64_t token = records_last_token(rig->state->records) + 3 * TOKEN_HEADROOM;
    records_raise_token(rig->state->records, token);
    rig_lock(rig, 3);
    rig_settle(rig);
    files_remove(rig->files, STORE_PATH);
    files_remove(rig->files, BACKUP_PATH);
    cr_assert(rig_recover(rig));
    cr_assert_gt(rig_lock(rig, 4), token + 1);
}
