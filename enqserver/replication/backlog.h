// The latest batches, as frames, kept until the replica has acknowledged them.
#pragma once

#include "common/base/fifo.h"
#include "common/state/state.h"

typedef struct {
    Fifo frames;
    Fifo ends; // Where each batch's frame ends, counted from the first frame ever kept.
    uint64_t dropped_bytes;
    uint64_t oldest; // The first batch that is kept, or the next one if none is.
} Backlog;

void backlog_free(Backlog *backlog);
// Empties it. `state` may be NULL.
void backlog_restart(Backlog *backlog, const State *state);
// The deltas that brought the state to its present batch.
void backlog_append(Backlog *backlog, const State *state, Bytes deltas);
void backlog_drop_through(Backlog *backlog, uint64_t batch);
// A replica that needs what is dropped here gets a snapshot instead.
void backlog_trim(Backlog *backlog, size_t bytes_max);
// False if some of them are not kept.
bool backlog_frames_after(const Backlog *backlog, uint64_t batch, Bytes *frames);
