#include "common/state/state.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/state/delta_tags.h"

#include <stdlib.h>

State *state_new(uint64_t hash_key) {
    State *state = allocate_zeroed(sizeof *state);
    state->table = table_new(hash_key);
    return state;
}

void state_free(State *state) {
    if (!state)
        return;
    table_free(state->table);
    sessions_free(&state->sessions);
    free(state);
}

State *state_found(uint64_t hash_key, const State *remains, uint64_t token_floor,
                   uint64_t quarantine_ms) {
    State *state = state_new(hash_key);
    Buffer deltas = {0};
    uint64_t cursor = 0;
    for (bool done = !remains; !done; deltas.len = 0) {
        done =
            table_snapshot_handed_over_step(remains->table, &cursor, SNAPSHOT_CHUNK_BYTES, &deltas);
        REQUIRE(state_apply(state, buffer_bytes(&deltas)));
    }
    buffer_free(&deltas);
    uint64_t last_token = remains ? table_last_token(remains->table) : 0;
    table_raise_token(state->table, MAX_OF(token_floor, last_token));
    state->quarantine_ms = quarantine_ms;
    state->batch = 1; // In an acknowledgement, 0 means "none yet".
    return state;
}

bool state_apply(State *state, Bytes deltas) {
    Reader reader = reader_of(deltas);
    bool valid = true;
    while (valid && reader.left > 0 && !reader.failed) {
        uint64_t tag = reader_varint(&reader);
        if (tag < TABLE_DELTA_TAG_END)
            valid = table_apply(state->table, tag, &reader);
        else if (tag == DELTA_QUARANTINE)
            state->quarantine_ms = (uint32_t)reader_varint(&reader);
        else
            valid = sessions_apply(&state->sessions, tag, &reader);
    }
    return valid && !reader.failed;
}

static void write_quarantine(const State *state, Buffer *out) {
    buffer_put_varint(out, DELTA_QUARANTINE);
    buffer_put_varint(out, state->quarantine_ms);
}

void state_end_quarantine(State *state, Buffer *deltas) {
    state->quarantine_ms = 0;
    write_quarantine(state, deltas);
}

bool state_snapshot_step(const State *state, SnapshotCursor *cursor, size_t bytes, Buffer *out) {
    if (!cursor->table_done) {
        if (!table_snapshot_step(state->table, &cursor->position, bytes, out))
            return false;
        *cursor = (SnapshotCursor){.table_done = true};
        write_quarantine(state, out);
    }
    return sessions_snapshot_step(&state->sessions, &cursor->position, bytes, out);
}

uint64_t state_checksum(const State *state) {
    return table_checksum(state->table) + state->sessions.checksum + state->quarantine_ms;
}

uint64_t state_recompute_checksum(const State *state) {
    return table_recompute_checksum(state->table) + sessions_recompute_checksum(&state->sessions) +
           state->quarantine_ms;
}
