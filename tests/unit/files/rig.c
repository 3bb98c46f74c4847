#include "tests/unit/files/rig.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/unit/table/copies.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    OWNER_COUNT = 40,
    SESSION_COUNT = 4,
};

typedef struct {
    char text[32];
} Name;

static uint64_t next_random(Platform *platform) {
    Rig *rig = (Rig *)platform;
    rig->seed++;
    return XXH3_64bits(&rig->seed, sizeof rig->seed);
}

uint64_t rig_random(Rig *rig) {
    return next_random(&rig->platform);
}

static void note_line(Platform *platform, LogTopic topic, LogLevel level, const char *line) {
    (void)topic;
    (void)level;
    Rig *rig = (Rig *)platform;
    snprintf(rig->said, sizeof rig->said, "%s", line);
}

static void fail_process(Platform *platform, const char *line) {
    Rig *rig = (Rig *)platform;
    note_line(platform, LOG_TOPIC_ROLE, LOG_ERROR_LEVEL, line);
    if (rig->on_fail)
        longjmp(*rig->on_fail, 1);
    require_failed(line, __FILE__, __LINE__);
}

Rig *rig_new(MemoryDisk *memory) {
    Rig *rig = allocate_zeroed(sizeof *rig);
    rig->platform = (Platform){.random = next_random, .log = note_line, .fail = fail_process};
    rig->memory = memory;
    rig->files = (Files){&rig->platform, &memory->disk};
    return rig;
}

static void end_process(Rig *rig) {
    rig->memory->job_count = 0;
    store_free(rig->store);
    table_free(rig->table);
    state_free(rig->state);
    buffer_free(&rig->deltas);
    rig->store = NULL;
    rig->table = NULL;
    rig->state = NULL;
}

void rig_free(Rig *rig) {
    end_process(rig);
    memory_disk_free(rig->memory);
    free(rig);
}

static void ignore_taken_away(void *context, uint32_t session, int cause, const RowView *row) {
    (void)context;
    (void)session;
    (void)cause;
    (void)row;
}

void rig_serve(Rig *rig, State *state) {
    table_free(rig->table);
    state_free(rig->state);
    rig->table = index_fully(state->records, 1);
    REQUIRE(rig->table);
    table_serve(rig->table, &(TableService){.bytes_max = 256 * MIB,
                                            .quota_percent = 100,
                                            .deltas = &rig->deltas,
                                            .taken_away = ignore_taken_away});
    rig->state = state;
}

static Store *start_process(Rig *rig) {
    end_process(rig);
    rig->store =
        store_new(rig->files, &(StoreSettings){STORE_PATH, MARKER_PATH, BACKUP_PATH, false});
    return rig->store;
}

static bool serve_from_store(Rig *rig, State *state) {
    if (!state)
        return false;
    rig_serve(rig, state);
    store_follow(rig->store, state);
    return true;
}

bool rig_open(Rig *rig) {
    return serve_from_store(rig, store_open(start_process(rig), RIG_WALL_US, &rig->problem));
}

bool rig_recover(Rig *rig) {
    return serve_from_store(
        rig, store_recover(start_process(rig), RIG_WALL_US, RIG_QUARANTINE_MS, &rig->problem));
}

static const Caller caller = {.session = 1, .is_operator = true, .now_s = 1700000000};

static Name name_of(const char *prefix, unsigned number) {
    Name name;
    snprintf(name.text, sizeof name.text, "%s-%u", prefix, number);
    return name;
}

uint64_t rig_lock(Rig *rig, unsigned number) {
    Name owner = name_of("owner", number), argument = name_of("order", number);
    Enq__Lock lock = ENQ__LOCK__INIT;
    lock.name = bytes_of_string("VBAK");
    lock.argument = bytes_of_string(argument.text);
    Enq__LockRequest request = ENQ__LOCK_REQUEST__INIT;
    request.owner = bytes_of_string(owner.text);
    request.n_locks = 1;
    request.locks = (Enq__Lock *[]){&lock};
    return lock_now(rig->table, &caller, &request).token;
}

void rig_release(Rig *rig, unsigned number) {
    Name owner = name_of("owner", number);
    Enq__Release request = ENQ__RELEASE__INIT;
    request.update_owner = bytes_of_string(owner.text);
    table_release(rig->table, &caller, &request);
}

void rig_hand_over(Rig *rig, unsigned number) {
    Name owner = name_of("owner", number);
    Enq__HandOver request = ENQ__HAND_OVER__INIT;
    request.update_owner = bytes_of_string(owner.text);
    table_hand_over(rig->table, &caller, &request);
}

static void change_session(Rig *rig, uint32_t number) {
    Sessions *sessions = &rig->state->sessions;
    char reply[700];
    memset(reply, 'r', sizeof reply);
    if (!sessions_get(sessions, number))
        sessions_open(sessions, number, &(SessionProfile){.lease_ms = 1000}, &rig->deltas);
    else if (rig_random(rig) % 4 == 0)
        sessions_close(sessions, number, &rig->deltas);
    else
        sessions_cache(sessions, number, LANE_REPLIES, 0, rig->state->batch + 1,
                       bytes_of(reply, 1 + rig_random(rig) % sizeof reply), &rig->deltas);
}

void rig_change_at_random(Rig *rig) {
    unsigned number = rig_random(rig) % OWNER_COUNT;
    uint64_t choice = rig_random(rig) % 8;
    if (choice < 4)
        rig_lock(rig, number);
    else if (choice < 6)
        rig_release(rig, number);
    else if (choice < 7)
        rig_hand_over(rig, number);
    else
        change_session(rig, 1 + number % SESSION_COUNT);
}

void rig_commit(Rig *rig) {
    rig->state->batch++;
    store_append(rig->store, buffer_bytes(&rig->deltas));
    rig->deltas.len = 0;
    store_pass(rig->store);
}

void rig_settle(Rig *rig) {
    rig_commit(rig);
    while (!store_is_idle(rig->store)) {
        memory_disk_step(rig->memory, 0);
        store_pass(rig->store);
    }
}

uint64_t handed_over_digest(const State *state) {
    uint64_t digest = 0;
    for (RowId id = 1; state && id < records_row_id_end(state->records); id++) {
        RowView row;
        if (!records_row(state->records, id, &row) || !row.backup)
            continue;
        uint64_t seed = XXH3_64bits(row.update_owner.data, row.update_owner.len);
        digest +=
            XXH3_64bits_withSeed(row.argument.data, row.argument.len, seed + row.update_count);
    }
    return digest;
}
