// The backup file, driven as a replicator drives it.
#include "common/files/backup.h"
#include "tests/unit/files/rig.h"

#include <criterion/criterion.h>

static Rig *rig;
static Backup *backup;

static void end_batch(void) {
    rig->state->batch++;
    rig->deltas.len = 0;
    backup_pass(backup);
}

static void settle(void) {
    end_batch();
    while (!backup_is_idle(backup)) {
        memory_disk_step(rig->memory, 0);
        backup_pass(backup);
    }
}

static uint64_t digest_on_disk(void) {
    const char *problem;
    State *remains = backup_read(backup, &problem);
    cr_assert_null(problem);
    uint64_t digest = handed_over_digest(remains);
    state_free(remains);
    return digest;
}

static void follow_new_state(void) {
    backup_follow(backup, NULL);
    rig_serve(rig, state_new());
    backup_follow(backup, rig->state);
}

static void start(void) {
    rig = rig_new(memory_disk_new());
    backup = backup_new(rig->files, BACKUP_PATH);
    follow_new_state();
}

static void clean_up(void) {
    backup_free(backup);
    rig_free(rig);
}

TestSuite(backup, .init = start, .fini = clean_up, .timeout = 60);

Test(backup, a_hand_over_is_not_reported_before_it_is_synced) {
    settle();
    uint64_t before = rig->state->batch;
    rig_lock(rig, 1);
    rig_hand_over(rig, 1);
    rig->state->batch++;
    cr_assert_eq(backup_durable_batch(backup), before);
    cr_assert_not(backup_is_idle(backup));
    backup_pass(backup);
    end_batch();
    cr_assert_eq(backup_durable_batch(backup), before);
    settle();
    cr_assert_eq(backup_durable_batch(backup), rig->state->batch);
    memory_disk_cut_power(rig->memory, 1);
    cr_assert_neq(digest_on_disk(), 0);
    rig_release(rig, 1);
    settle();
    cr_assert_eq(digest_on_disk(), 0);
}

Test(backup, the_locks_of_a_session_cause_no_disk_traffic) {
    rig_lock(rig, 1000);
    rig_hand_over(rig, 1000);
    settle();
    uint64_t changes = rig->memory->changes;
    for (unsigned number = 0; number < 100; number++) {
        rig_lock(rig, number);
        rig_release(rig, number / 2);
        end_batch();
        cr_assert_eq(backup_durable_batch(backup), rig->state->batch);
    }
    cr_assert_eq(rig->memory->changes, changes);
    cr_assert_eq(rig->memory->job_count, 0);
}

Test(backup, the_state_may_change_at_any_step_of_a_write) {
    rig->memory->disk.compaction_step_bytes = 16;
    rig->memory->disk.compaction_growth_bytes = 64;
    for (unsigned steps = 0; steps < 120; steps++) {
        for (unsigned step = 0; step < steps; step++) {
            rig_lock(rig, step);
            rig_hand_over(rig, step);
            end_batch();
            memory_disk_step(rig->memory, rig_random(rig));
        }
        follow_new_state();
        rig_lock(rig, 1000 + steps);
        rig_hand_over(rig, 1000 + steps);
        for (end_batch(); backup_durable_batch(backup) == 0; end_batch())
            memory_disk_step(rig->memory, rig_random(rig));
        cr_assert_eq(digest_on_disk(), handed_over_digest(rig->state));
        follow_new_state();
    }
}

Test(backup, the_file_outlasts_the_state) {
    rig_lock(rig, 1);
    rig_hand_over(rig, 1);
    settle();
    uint64_t digest = handed_over_digest(rig->state);
    backup_follow(backup, NULL);
    rig_release(rig, 1);
    settle();
    cr_assert_eq(digest_on_disk(), digest);
}
