#include "deploy/enqctl/drill/timeline.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#include <string.h>

enum {
    FIRST_SLICE_US = 10000
};

void timeline_start(Timeline *timeline) {
    timeline->start_us = steady_us();
    timeline->start_unix_us = wall_us();
    timeline->slice_us = FIRST_SLICE_US;
    timeline->longest = (Span){timeline->start_us, timeline->start_us};
}

static void halve_resolution(Timeline *timeline) {
    Slice *slices = timeline->slices;
    for (size_t i = 0; i < TIMELINE_SLICES / 2; i++) {
        Slice first = slices[2 * i], second = slices[2 * i + 1];
        slices[i] = (Slice){first.answers + second.answers,
                            MAX_OF(first.longest_wait_us, second.longest_wait_us)};
    }
    memset(slices + TIMELINE_SLICES / 2, 0, sizeof timeline->slices / 2);
    timeline->slice_us *= 2;
}

static void add_gap(Timeline *timeline, Span wait) {
    Span *last = timeline->gap_count ? &timeline->gaps[timeline->gap_count - 1] : NULL;
    if (last && wait.start_us < last->start_us + span_us(*last) / 2) {
        *last = longer_span(*last, wait);
    } else if (timeline->gap_count < TIMELINE_GAPS_MAX) {
        timeline->gaps[timeline->gap_count++] = wait;
    } else {
        timeline->gaps_left_out++;
    }
}

void timeline_add_unanswered(Timeline *timeline, Span wait) {
    size_t index = 0;
    while ((index = (wait.end_us - timeline->start_us) / timeline->slice_us) >= TIMELINE_SLICES)
        halve_resolution(timeline);
    Slice *slice = &timeline->slices[index];
    slice->longest_wait_us = MAX_OF(slice->longest_wait_us, span_us(wait));
    timeline->slice_count = index + 1;
    timeline->longest = longer_span(timeline->longest, wait);
    if (span_us(wait) >= GAP_US_MIN)
        add_gap(timeline, wait);
}

void timeline_add(Timeline *timeline, Span wait) {
    timeline_add_unanswered(timeline, wait);
    timeline->slices[timeline->slice_count - 1].answers++;
}

uint64_t timeline_unix_ms(const Timeline *timeline, uint64_t at_us) {
    return (timeline->start_unix_us + at_us - timeline->start_us) / US_PER_MS;
}
