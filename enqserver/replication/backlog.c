#include "enqserver/replication/backlog.h"

#include "common/state/channel.h"
#include "common/wire/frame.h"

typedef struct {
    uint64_t first; // Its first batch, which may have been dropped.
    Buffer frames;
    Buffer ends; // Where each batch's frame ends.
} Segment;

static size_t segment_count(const Backlog *backlog) {
    return fifo_len(&backlog->segments) / sizeof(Segment);
}

static Segment *segment_at(const Backlog *backlog, size_t index) {
    return fifo_at(&backlog->segments, index * sizeof(Segment));
}

static uint64_t last_batch(const Segment *segment) {
    return segment->first + segment->ends.len / sizeof(size_t) - 1;
}

// Where the frames after `batch` start.
static size_t end_of(const Segment *segment, uint64_t batch) {
    return batch < segment->first ? 0
                                  : ((const size_t *)segment->ends.data)[batch - segment->first];
}

static void drop_segment(Backlog *backlog) {
    buffer_free(&segment_at(backlog, 0)->frames);
    buffer_free(&segment_at(backlog, 0)->ends);
    fifo_drop(&backlog->segments, sizeof(Segment));
}

void backlog_free(Backlog *backlog) {
    while (segment_count(backlog) > 0)
        drop_segment(backlog);
    fifo_free(&backlog->segments);
}

void backlog_restart(Backlog *backlog, const State *state) {
    backlog_free(backlog);
    *backlog = (Backlog){.oldest = state ? state->batch + 1 : 1};
}

void backlog_append(Backlog *backlog, const State *state, Bytes deltas) {
    size_t count = segment_count(backlog);
    if (count == 0 || segment_at(backlog, count - 1)->frames.len >= BATCH_SEAL_BYTES)
        buffer_append(&backlog->segments.buffer, &(Segment){.first = state->batch},
                      sizeof(Segment));
    Segment *segment = segment_at(backlog, segment_count(backlog) - 1);
    Enq__Batch batch = ENQ__BATCH__INIT;
    batch.number = state->batch;
    batch.deltas = deltas;
    batch.checksum = state_checksum(state);
    size_t start = segment->frames.len;
    frame_append(&segment->frames, &PEER_MESSAGE(BATCH, batch, &batch)->base);
    buffer_append(&segment->ends, &segment->frames.len, sizeof(size_t));
    backlog->bytes += segment->frames.len - start;
}

void backlog_drop_through(Backlog *backlog, uint64_t batch) {
    while (backlog->oldest <= batch) {
        Segment *segment = segment_at(backlog, 0);
        uint64_t last = MIN_OF(batch, last_batch(segment));
        backlog->bytes -= end_of(segment, last) - end_of(segment, backlog->oldest - 1);
        backlog->oldest = last + 1;
        if (last < last_batch(segment))
            return;
        if (segment_count(backlog) > 1) {
            drop_segment(backlog);
        } else { // The usual case, which allocates nothing.
            segment->first = backlog->oldest;
            buffer_consume(&segment->frames, segment->frames.len);
            buffer_consume(&segment->ends, segment->ends.len);
        }
    }
}

void backlog_trim(Backlog *backlog, size_t bytes_max) {
    while (backlog->bytes > bytes_max)
        backlog_drop_through(backlog, backlog->oldest);
}

Bytes backlog_frames_after(const Backlog *backlog, uint64_t *batch) {
    size_t index = segment_count(backlog) - 1;
    while (segment_at(backlog, index)->first > *batch + 1)
        index--;
    const Segment *segment = segment_at(backlog, index);
    size_t start = end_of(segment, *batch);
    *batch = last_batch(segment);
    return bytes_of(segment->frames.data + start, segment->frames.len - start);
}
