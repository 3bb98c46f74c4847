// When requests were answered and how long they waited, in fixed memory however long a drill runs.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TIMELINE_SLICES = 1024,
    TIMELINE_GAPS_MAX = 20000,
    GAP_US_MIN = 20000,
};

// In steady time.
typedef struct {
    uint64_t start_us, end_us;
} Span;

typedef struct {
    uint64_t answers, longest_wait_us;
} Slice;

typedef struct {
    uint64_t start_us, start_unix_us;
    uint64_t slice_us; // Doubles whenever the slices run out.
    Slice slices[TIMELINE_SLICES];
    size_t slice_count;
    // A gap is the longest wait among requests that were held up together.
    Span gaps[TIMELINE_GAPS_MAX];
    size_t gap_count;
    uint64_t gaps_left_out;
    Span longest;
} Timeline;

static inline uint64_t span_us(Span span) {
    return span.end_us - span.start_us;
}

static inline Span longer_span(Span one, Span other) {
    return span_us(other) > span_us(one) ? other : one;
}

// The timeline must be zeroed.
void timeline_start(Timeline *timeline);
// A request was sent and answered at the ends of `wait`.
void timeline_add(Timeline *timeline, Span wait);
void timeline_add_unanswered(Timeline *timeline, Span wait);
uint64_t timeline_unix_ms(const Timeline *timeline, uint64_t at_us);
