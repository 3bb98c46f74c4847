// The latest batches, as frames, kept until the replica has acknowledged them. They lie in
// segments, so that no call moves or copies more than one.
#pragma once

#include "common/base/fifo.h"
#include "common/state/state.h"

typedef struct {
    Fifo segments;
    size_t bytes;    // Of the batches that are kept.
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

// Whether every batch after this one is kept.
static inline bool backlog_reaches(const Backlog *backlog, uint64_t batch) {
    return batch + 1 >= backlog->oldest;
}

// Some frames that follow *batch, which it advances. The next batch must be one that is kept.
Bytes backlog_frames_after(const Backlog *backlog, uint64_t *batch);
