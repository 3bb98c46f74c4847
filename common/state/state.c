#include "common/state/state.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/state/delta_tags.h"

#include <stdlib.h>

State *state_new(void) {
    State *state = allocate_zeroed(sizeof *state);
    state->records = records_new();
    return state;
}

void state_free(State *state) {
    if (!state)
        return;
    records_free(state->records);
    sessions_free(&state->sessions);
    free(state);
}

State *state_found(const State *remains, uint64_t token_floor, uint64_t quarantine_ms) {
    State *state = state_new();
    Buffer deltas = {0};
    uint64_t cursor = 0;
    for (bool done = !remains; !done; deltas.len = 0) {
        done =
            records_snapshot_durable_step(remains->records, &cursor, SNAPSHOT_CHUNK_BYTES, &deltas);
        REQUIRE(state_apply(state, buffer_bytes(&deltas)));
    }
    buffer_free(&deltas);
    uint64_t last_token = remains ? records_last_token(remains->records) : 0;
    records_raise_token(state->records, MAX_OF(token_floor, last_token));
    state->quarantine_ms = quarantine_ms;
    state->batch = 1; // In an acknowledgement, 0 means "none yet".
    return state;
}

bool state_apply(State *state, Bytes deltas) {
    Reader reader = reader_of(deltas);
    bool valid = true;
    while (valid && reader.left > 0 && !reader.failed) {
        uint64_t tag = reader_varint(&reader);
        if (tag < RECORDS_DELTA_TAG_END)
            valid = records_apply(state->records, tag, &reader);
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
        if (!records_snapshot_step(state->records, &cursor->position, bytes, out))
            return false;
        *cursor = (SnapshotCursor){.table_done = true};
        write_quarantine(state, out);
    }
    return sessions_snapshot_step(&state->sessions, &cursor->position, bytes, out);
}

uint64_t state_checksum(const State *state) {
    return records_checksum(state->records) + state->sessions.checksum + state->quarantine_ms;
}

void state_recount_begin(State *state) {
    state->before_recount =
        (StateRecount){state_checksum(state), records_row_count(state->records)};
    records_recount_begin(state->records);
    sessions_recount_reset(&state->sessions);
}

void state_recount_abandon(State *state) {
    records_recount_end(state->records);
    sessions_recount_reset(&state->sessions);
}

// A change moves the incremental and the true totals alike, so their difference holds throughout.
bool state_recount_step(State *state, StateRecount *result) {
    Drift drift;
    uint64_t sessions_drift;
    if (!records_recount_step(state->records, &drift) ||
        !sessions_recount_step(&state->sessions, &sessions_drift))
        return false;
    *result = (StateRecount){state->before_recount.checksum + drift.checksum + sessions_drift,
                             state->before_recount.locks + drift.row_count};
    state_recount_abandon(state);
    return true;
}

uint64_t state_recompute_checksum(State *state) {
    StateRecount result;
    state_recount_begin(state);
    while (!state_recount_step(state, &result))
        continue;
    return result.checksum;
}
