// Store files. The first byte chooses what the rest is: a file as it lies on disk, or deltas, which
// are wrapped with valid checksums so that the fuzzer gets past those.
#include "common/base/memory.h"
#include "common/files/state_file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/files/rig.h"
#include "tests/unit/table/copies.h"

typedef enum {
    INPUT_STORE,
    INPUT_BACKUP,
    INPUT_DELTAS,
    INPUT_KINDS,
} InputKind;

static void write_as_store(Rig *rig, Bytes deltas) {
    State *state = state_new();
    Buffer body = {0};
    buffer_append(&body, deltas.data, deltas.len);
    stamp_append(&body, state_apply(state, deltas) ? stamp_of(state) : (Stamp){.whole = true});
    BlockWriter writer = files_new_writer(rig->files, FILE_STATE);
    REQUIRE(block_writer_open(&writer, STORE_PATH) == 0);
    REQUIRE(block_writer_append(&writer, buffer_bytes(&body)) == 0);
    block_writer_close(&writer);
    buffer_free(&body);
    state_free(state);
}

// Whatever is accepted must survive being saved, and must not trip the indexing.
static void check_accepted(Rig *rig, State *state) {
    REQUIRE(state_checksum(state) == state_recompute_checksum(state));
    files_write_copy(rig->files, "copy", state);
    State *copy = files_read_copy(rig->files, "copy");
    REQUIRE(copy != NULL);
    state_free(copy);
    table_free(index_fully(state->records, 1));
}

void fuzz_one(Bytes input) {
    if (input.len == 0)
        return;
    InputKind kind = input.data[0] % INPUT_KINDS;
    Bytes content = bytes_of(input.data + 1, input.len - 1);
    Rig *rig = rig_new(memory_disk_new());
    jmp_buf on_fail;
    rig->on_fail = &on_fail;
    if (kind == INPUT_DELTAS)
        write_as_store(rig, content);
    else
        memory_disk_put(rig->memory, STORE_PATH, content);
    if (setjmp(on_fail) == 0) {
        StateFile file = state_file_read(rig->files, STORE_PATH,
                                         kind == INPUT_BACKUP ? FILE_BACKUP : FILE_STATE);
        rig->on_fail = NULL;
        if (file.state)
            check_accepted(rig, file.state);
        state_free(file.state);
    } else {
        REQUIRE(strstr(rig->said, "is in a file format later"));
    }
    rig_free(rig);
}

static void add_seed(InputKind kind, Bytes content) {
    Buffer seed = {0};
    buffer_put_varint(&seed, kind);
    buffer_append(&seed, content.data, content.len);
    fuzz_add_seed(buffer_bytes(&seed));
    buffer_free(&seed);
}

void fuzz_make_seeds(void) {
    Rig *rig = rig_new(memory_disk_new());
    rig_open(rig);
    for (unsigned change = 0; change < 30; change++)
        rig_change_at_random(rig);
    rig_lock(rig, 100);
    rig_hand_over(rig, 100);
    add_seed(INPUT_DELTAS, buffer_bytes(&rig->deltas));
    rig_settle(rig);
    add_seed(INPUT_STORE, memory_disk_content(rig->memory, STORE_PATH));
    add_seed(INPUT_BACKUP, memory_disk_content(rig->memory, BACKUP_PATH));
    rig_free(rig);
}
