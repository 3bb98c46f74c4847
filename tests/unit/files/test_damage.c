// Files that were cut, torn or changed.
#include "common/files/blocks.h"
#include "proto/replication.pb-c.h"
#include "tests/unit/files/rig.h"

#include <criterion/criterion.h>
#include <xxhash.h>

enum {
    COMMITS = 12,
    SECTOR_BYTES = 512,
};

static Rig *rig;
static Buffer store;
static size_t ends[COMMITS + 1];
static uint64_t checksums[COMMITS + 1];

static Buffer copy_of(const char *path) {
    Buffer copy = {0};
    Bytes content = memory_disk_content(rig->memory, path);
    buffer_append(&copy, content.data, content.len);
    return copy;
}

static void write_store(void) {
    rig = rig_new(memory_disk_new());
    rig_open(rig);
    for (unsigned commit = 0; commit <= COMMITS; commit++) {
        for (unsigned count = commit == COMMITS ? 40 : commit; count > 0; count--)
            rig_lock(rig, commit * 100 + count);
        rig_settle(rig);
        ends[commit] = memory_disk_content(rig->memory, STORE_PATH).len;
        checksums[commit] = state_checksum(rig->state);
    }
    store = copy_of(STORE_PATH);
}

static void clean_up(void) {
    buffer_free(&store);
    rig_free(rig);
}

TestSuite(damage, .init = write_store, .fini = clean_up, .timeout = 120);

static Rig *rig_with(const char *path, Bytes content) {
    Rig *other = rig_new(memory_disk_copy(rig->memory));
    memory_disk_put(other->memory, path, content);
    return other;
}

static void expect_commit(Bytes content, unsigned commit) {
    Rig *other = rig_with(STORE_PATH, content);
    if (!rig_open(other) || state_checksum(other->state) != checksums[commit])
        cr_assert_fail("%zu bytes: %s", content.len, other->problem ? other->problem : "wrong");
    // What is written next must not end up behind the torn bytes.
    rig_lock(other, 9999);
    rig_settle(other);
    uint64_t checksum = state_checksum(other->state);
    if (!rig_open(other) || state_checksum(other->state) != checksum)
        cr_assert_fail("%zu bytes: the second start is wrong", content.len);
    rig_free(other);
}

static void expect_loss(Bytes content, size_t where) {
    Rig *other = rig_with(STORE_PATH, content);
    if (rig_open(other) || !strstr(other->problem, STORE_PATH) || other->memory->changes > 0)
        cr_assert_fail("damage at byte %zu went unnoticed, or a file was changed", where);
    rig_free(other);
}

Test(damage, a_store_cut_at_any_byte_keeps_every_whole_commit) {
    for (size_t len = 0; len < ends[0]; len++)
        expect_loss(bytes_of(store.data, len), len);
    unsigned commit = 0;
    for (size_t len = ends[0]; len <= store.len; len++) {
        commit += commit < COMMITS && len == ends[commit + 1];
        expect_commit(bytes_of(store.data, len), commit);
    }
    cr_assert_eq(commit, COMMITS);
}

Test(damage, a_flip_of_any_byte_is_a_loss_even_in_the_last_commit) {
    for (size_t at = 0; at < store.len; at++) {
        const uint8_t masks[] = {1 << at % 8, 0xff};
        for (size_t index = 0; index < sizeof masks; index++) {
            store.data[at] ^= masks[index];
            expect_loss(buffer_bytes(&store), at);
            store.data[at] ^= masks[index];
        }
    }
}

Test(damage, a_sector_of_zeros_is_a_torn_write_only_in_the_last_commit) {
    unsigned torn = 0;
    for (size_t at = 0; at + SECTOR_BYTES <= store.len; at += SECTOR_BYTES) {
        Buffer holed = copy_of(STORE_PATH);
        memset(holed.data + at, 0, SECTOR_BYTES);
        if (at >= ends[COMMITS - 1]) {
            expect_commit(buffer_bytes(&holed), COMMITS - 1);
            torn++;
        } else if (at + SECTOR_BYTES <= ends[COMMITS - 1]) {
            expect_loss(buffer_bytes(&holed), at);
        }
        buffer_free(&holed);
    }
    cr_assert_gt(torn, 0);
}

Test(damage, rubbish_after_the_end_is_dropped) {
    for (unsigned count = 0; count < 100; count++) {
        buffer_put_fixed64(&store, rig_random(rig));
        expect_commit(buffer_bytes(&store), COMMITS);
    }
}

Test(damage, a_byte_or_a_whole_commit_missing_from_the_middle_is_a_loss) {
    for (size_t at = ends[2]; at <= ends[3]; at++) {
        size_t gap = at == ends[3] ? ends[4] - ends[3] : 1;
        Buffer shifted = {0};
        buffer_append(&shifted, store.data, at);
        buffer_append(&shifted, store.data + at + gap, store.len - at - gap);
        expect_loss(buffer_bytes(&shifted), at);
        buffer_free(&shifted);
    }
}

static bool fails_to_open(Rig *other) {
    jmp_buf on_fail;
    other->on_fail = &on_fail;
    if (setjmp(on_fail))
        return true;
    rig_open(other);
    return false;
}

Test(damage, a_damaged_marker_stops_the_process) {
    Buffer marker = copy_of(MARKER_PATH);
    for (size_t at = 0; at < 2 * marker.len; at++) {
        marker.data[at / 2] ^= at % 2;
        Rig *other = rig_with(MARKER_PATH, bytes_of(marker.data, at % 2 ? marker.len : at / 2));
        marker.data[at / 2] ^= at % 2;
        cr_assert(fails_to_open(other));
        cr_assert(strstr(other->said, MARKER_PATH " is damaged"), "%s", other->said);
        rig_free(other);
    }
    buffer_free(&marker);
}

Test(damage, another_version_is_not_taken_for_damage) {
    size_t len = store.len;
    store.data[8] = FILE_FORMAT_VERSION + 1;
    store.len = 24;
    buffer_put_fixed64(&store, XXH3_64bits(store.data, 24) | 0x8100000000000081);
    Rig *other = rig_with(STORE_PATH, bytes_of(store.data, len));
    cr_assert(fails_to_open(other));
    cr_assert(strstr(other->said, "run the version of enq that wrote it"));
    cr_assert_eq(other->memory->changes, 0);
    rig_free(other);
}

Test(damage, a_backup_file_does_not_pass_for_a_store) {
    expect_loss(memory_disk_content(rig->memory, BACKUP_PATH), 0);
}

Test(damage, a_saved_copy_is_whole_or_set_aside) {
    rig->state->record.replica = 77;
    files_write_copy(rig->files, "copy", rig->state);
    State *read = files_read_copy(rig->files, "copy");
    cr_assert_eq(state_recompute_checksum(read), checksums[COMMITS]);
    cr_assert(record_equal(read->record, rig->state->record));
    cr_assert_eq(read->batch, rig->state->batch);
    state_free(read);

    Buffer saved = copy_of("copy");
    for (size_t len = 0; len < saved.len; len += 7) {
        Rig *other = rig_with("copy", bytes_of(saved.data, len));
        cr_assert_null(files_read_copy(other->files, "copy"));
        cr_assert_eq(memory_disk_content(other->memory, "copy.damaged").len, len);
        cr_assert(strstr(other->said, "copy.damaged"));
        rig_free(other);
    }
    buffer_free(&saved);
    cr_assert_null(files_read_copy(rig->files, "absent"));
}
