#include "enqserver/replication/backlog.h"

#include "common/state/channel.h"
#include "common/wire/frame.h"

static uint64_t batch_count(const Backlog *backlog) {
    return fifo_len(&backlog->ends) / sizeof(uint64_t);
}

// Where the batch's frame ends in `frames`.
static size_t end_of(const Backlog *backlog, uint64_t batch) {
    const uint64_t *end = fifo_at(&backlog->ends, (batch - backlog->oldest) * sizeof *end);
    return *end - backlog->dropped_bytes;
}

void backlog_free(Backlog *backlog) {
    fifo_free(&backlog->frames);
    fifo_free(&backlog->ends);
}

void backlog_restart(Backlog *backlog, const State *state) {
    backlog_free(backlog);
    *backlog = (Backlog){.oldest = state ? state->batch + 1 : 1};
}

void backlog_append(Backlog *backlog, const State *state, Bytes deltas) {
    Enq__Batch batch = ENQ__BATCH__INIT;
    batch.number = state->batch;
    batch.deltas = deltas;
    batch.checksum = state_checksum(state);
    frame_append(&backlog->frames.buffer, &PEER_MESSAGE(BATCH, batch, &batch)->base);
    uint64_t end = backlog->dropped_bytes + fifo_len(&backlog->frames);
    buffer_append(&backlog->ends.buffer, &end, sizeof end);
}

void backlog_drop_through(Backlog *backlog, uint64_t batch) {
    if (batch < backlog->oldest)
        return;
    size_t bytes = end_of(backlog, batch);
    fifo_drop(&backlog->frames, bytes);
    fifo_drop(&backlog->ends, (batch + 1 - backlog->oldest) * sizeof(uint64_t));
    backlog->dropped_bytes += bytes;
    backlog->oldest = batch + 1;
}

void backlog_trim(Backlog *backlog, size_t bytes_max) {
    while (fifo_len(&backlog->frames) > bytes_max)
        backlog_drop_through(backlog, backlog->oldest);
}

bool backlog_frames_after(const Backlog *backlog, uint64_t batch, Bytes *frames) {
    if (batch + 1 < backlog->oldest || batch >= backlog->oldest + batch_count(backlog))
        return false;
    size_t start = batch < backlog->oldest ? 0 : end_of(backlog, batch);
    size_t len = fifo_len(&backlog->frames) - start;
    *frames = bytes_of(len > 0 ? fifo_at(&backlog->frames, start) : NULL, len);
    return true;
}
