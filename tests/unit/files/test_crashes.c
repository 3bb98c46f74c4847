// After every call that changes the disk, a copy of it is killed, or loses power, and is opened.
#include "common/base/memory.h"
#include "common/files/backup.h"
#include "tests/unit/files/rig.h"

#include <criterion/criterion.h>

TestSuite(crashes, .timeout = 120);

enum {
    SEEDS = 6,
    LIVES = 6,
    BATCHES_PER_LIFE = 60,
    POWER_CUTS_PER_CHANGE = 2,
};

typedef struct {
    uint64_t checksum;
    uint64_t handed_over;
} Version;

// What one process did, by batch since it opened the store.
typedef struct {
    Rig *rig;
    Version versions[BATCHES_PER_LIFE + 1];
    uint64_t first_batch;
    size_t latest, acknowledged, backed_up;
    bool backup_is_known; // Until it is first replaced, it may be that of an earlier life.
    Record record;
    unsigned checks;
} History;

static void check_backup(const History *history, Rig *survivor) {
    const char *problem;
    Backup *backup = backup_new(survivor->files, BACKUP_PATH);
    State *remains = backup_read(backup, &problem);
    REQUIRE(!problem);
    bool found = !history->backup_is_known;
    for (size_t index = history->backed_up; index <= history->latest; index++)
        found |= history->versions[index].handed_over == handed_over_digest(remains);
    REQUIRE(found);
    state_free(remains);
    backup_free(backup);
}

static void check_survivor(History *history, MemoryDisk *memory) {
    Rig *survivor = rig_new(memory);
    check_backup(history, survivor);
    if (!rig_open(survivor))
        cr_assert_fail("%s", survivor->problem);
    State *state = survivor->state;
    bool found = history->record.epoch == 0;
    for (size_t index = history->acknowledged; index <= history->latest; index++)
        found |= history->versions[index].checksum == state_recompute_checksum(state);
    REQUIRE(found);
    REQUIRE(history->record.epoch == 0 || state->record.table_id == history->record.table_id);
    REQUIRE(state->record.epoch > history->record.epoch);
    history->checks++;
    rig_free(survivor);
}

static void crash_a_copy(MemoryDisk *memory, void *context) {
    History *history = context;
    for (unsigned cut = 0; cut <= POWER_CUTS_PER_CHANGE; cut++) {
        MemoryDisk *copy = memory_disk_copy(memory);
        if (cut > 0)
            memory_disk_cut_power(copy, history->checks);
        check_survivor(history, copy);
    }
}

static Version version_of(const State *state) {
    return (Version){state_checksum(state), handed_over_digest(state)};
}

static void note_acknowledgements(History *history) {
    const Store *store = history->rig->store;
    size_t acknowledged = store_durable_batch(store) - history->first_batch;
    REQUIRE(acknowledged >= history->acknowledged && acknowledged <= history->latest);
    history->acknowledged = acknowledged;
    if (store_backed_up_batch(store) > history->first_batch) {
        history->backup_is_known = true;
        history->backed_up = store_backed_up_batch(store) - history->first_batch;
    }
    crash_a_copy(history->rig->memory, history);
}

static void live_once(History *history) {
    Rig *rig = history->rig;
    cr_assert(rig_open(rig), "%s", rig->problem);
    *history = (History){.rig = rig,
                         .versions = {version_of(rig->state)},
                         .first_batch = rig->state->batch,
                         .record = rig->state->record,
                         .checks = history->checks};
    while (history->latest < BATCHES_PER_LIFE) {
        for (uint64_t count = rig_random(rig) % 5; count > 0; count--)
            rig_change_at_random(rig);
        history->versions[++history->latest] = version_of(rig->state);
        rig_commit(rig);
        for (uint64_t count = rig_random(rig) % 6; count > 0; count--)
            memory_disk_step(rig->memory, rig_random(rig));
        note_acknowledgements(history);
    }
    REQUIRE(history->acknowledged > 0);
}

static bool always(Disk *disk, const DiskFile *file) {
    (void)disk;
    (void)file;
    return true;
}

Test(crashes, nothing_acknowledged_is_lost_at_any_write_boundary) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        History history = {.rig = rig_new(memory_disk_new())};
        MemoryDisk *memory = history.rig->memory;
        history.rig->seed = seed << 32;
        memory->disk.compaction_step_bytes = 32 << seed;
        memory->disk.compaction_growth_bytes = 512;
        memory->disk.is_in_memory = seed % 3 == 2 ? always : NULL;
        memory->on_change = crash_a_copy;
        memory->context = &history;
        for (unsigned life = 0; life < LIVES; life++) {
            live_once(&history);
            if (life % 2)
                memory_disk_cut_power(memory, life);
        }
        cr_assert_gt(history.checks, 1000);
        rig_free(history.rig);
    }
}

static void crash_in_recovery(MemoryDisk *memory, void *context) {
    Rig *survivor = rig_new(memory_disk_copy(memory));
    memory_disk_cut_power(survivor->memory, memory->changes);
    cr_assert(rig_open(survivor) || rig_recover(survivor));
    cr_assert_eq(survivor->state->quarantine_ms, RIG_QUARANTINE_MS);
    cr_assert_eq(handed_over_digest(survivor->state), *(uint64_t *)context);
    rig_free(survivor);
}

Test(crashes, a_crash_during_recovery_skips_no_quarantine_and_keeps_the_backup) {
    for (int has_backup = 0; has_backup <= 1; has_backup++) {
        Rig *rig = rig_new(memory_disk_new());
        rig_open(rig);
        rig_lock(rig, 1);
        rig_hand_over(rig, 1);
        rig_settle(rig);
        uint64_t digest = has_backup ? handed_over_digest(rig->state) : 0;
        memory_disk_put(rig->memory, STORE_PATH, bytes_of_string("rubbish"));
        files_remove(rig->files, MARKER_PATH);
        if (!has_backup)
            files_remove(rig->files, BACKUP_PATH);
        rig->memory->on_change = crash_in_recovery;
        rig->memory->context = &digest;
        cr_assert(rig_recover(rig));
        rig_settle(rig);
        rig_free(rig);
    }
}

static void kill_before_the_sync(MemoryDisk *memory, void *context) {
    *(MemoryDisk **)context = memory_disk_copy(memory);
    memory->on_change = NULL;
}

static void cut_power_in_many_ways(MemoryDisk *memory, void *context) {
    (void)context;
    for (uint64_t seed = 0; seed < 50; seed++) {
        Rig *survivor = rig_new(memory_disk_copy(memory));
        memory_disk_cut_power(survivor->memory, seed);
        cr_assert(rig_open(survivor), "%s", survivor->problem);
        rig_free(survivor);
    }
}

Test(crashes, a_killed_process_leaves_a_write_unsynced_and_the_next_loses_power) {
    Rig *first = rig_new(memory_disk_new());
    rig_open(first);
    rig_settle(first);
    for (unsigned number = 0; number < 100; number++)
        rig_lock(first, number);
    MemoryDisk *left = NULL;
    first->memory->on_change = kill_before_the_sync;
    first->memory->context = &left;
    rig_settle(first);

    Rig *next = rig_new(left);
    left->on_change = cut_power_in_many_ways;
    cr_assert(rig_open(next));
    rig_free(next);
    rig_free(first);
}
