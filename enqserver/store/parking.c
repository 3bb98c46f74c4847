#include "enqserver/store/parking.h"

#include "enqserver/store/marker.h"
#include "proto/replication.pb-c.h"

#include <inttypes.h>

typedef struct {
    Files files;
    Path saved_copy;
    StateDir *dir;
    Enq__ServerMemory *memory; // NULL if there is none.
    Arena arena;
} Parking;

static Parking parking_open(Files files, const char *state_dir) {
    Parking parking = {files, .saved_copy = path_with(files, state_dir, "/saved-copy")};
    parking.dir =
        state_dir_new(files, (Keepalive){0}, path_with(files, state_dir, "/record").text, NULL);
    parking.memory = state_dir_read(parking.dir, &enq__server_memory__descriptor, &parking.arena);
    return parking;
}

static void parking_close(Parking *parking) {
    state_dir_free(parking->dir);
    arena_free(&parking->arena);
}

static void write_memory(Parking *parking, const State *state, bool has_store) {
    parking->memory->store = has_store;
    parking->memory->adopting = NULL;
    parking->memory->token_ceiling = records_last_token(state->records) + TOKEN_HEADROOM;
    if (!state_dir_write(parking->dir, &parking->memory->base))
        platform_fail(parking->files.platform, "%s", state_dir_problem(parking->dir));
}

// The marker changes last, so no replicator gets the table while the store could still serve.
void store_park(Files files, const char *state_dir, const char *store_path, const State *state) {
    Parking parking = parking_open(files, state_dir);
    if (!parking.memory)
        platform_fail(files.platform, "cannot park the table: %s has lost its marker", state_dir);
    files_write_copy(files, parking.saved_copy.text, state);
    files_remove(files, store_path);
    write_memory(&parking, state, false);
    platform_log(files.platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL,
                 "parked the table in %s: %" PRIu64 " locks", state_dir,
                 records_row_count(state->records));
    parking_close(&parking);
}

// The marker changes first, for the same reason. A store that is there already is never replaced.
static void move_into_store(Parking *parking, const char *store_path, const State *state) {
    Files files = parking->files;
    StateFile found = state_file_read(files, store_path, FILE_STATE);
    bool is_moved = parking->memory->store && found.state &&
                    found.stamp.record.table_id == state->record.table_id &&
                    found.stamp.record.epoch >= state->record.epoch;
    state_free(found.state);
    if (found.exists && !is_moved)
        return;
    if (!is_moved) {
        write_memory(parking, state, true);
        files_write_copy(files, store_path, state);
    }
    files_remove(files, parking->saved_copy.text);
    platform_log(files.platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL,
                 "moved the parked table into the store %s", store_path);
}

void store_unpark(Files files, const char *state_dir, const char *store_path) {
    if (!files_exist(files, path_with(files, state_dir, "/saved-copy").text))
        return;
    Parking parking = parking_open(files, state_dir);
    const Enq__ServerMemory *memory = parking.memory;
    State *state = state_file_read(files, parking.saved_copy.text, FILE_STATE).state;
    if (state && memory) {
        Record record = record_from(memory->record), unfinished = record_from(memory->adopting);
        if (record_is_parked(state->record, record, unfinished))
            move_into_store(&parking, store_path, state);
    }
    state_free(state);
    parking_close(&parking);
}
