// The benchmark's histogram and the drill's timeline.
#include "common/base/histogram.h"
#include "deploy/enqctl/drill/timeline.h"

#include <criterion/criterion.h>

TestSuite(measures, .timeout = 60);

Test(measures, a_quantile_is_never_too_low_and_at_most_one_percent_too_high) {
    static Histogram histogram;
    for (uint64_t value = 0; value < UINT32_MAX; value += value / 3 + 1) {
        histogram = (Histogram){0};
        histogram_add(&histogram, value, 995);
        histogram_add(&histogram, UINT32_MAX, 5);
        uint64_t p99 = histogram_quantile(&histogram, 0.99);
        cr_assert(p99 >= value && p99 <= value + value / 100);
        cr_assert_eq(histogram_quantile(&histogram, 0.999), UINT32_MAX);
    }
}

static Timeline timeline;

static void add_ms(uint64_t sent_ms, uint64_t answered_ms) {
    timeline_add(&timeline, (Span){timeline.start_us + sent_ms * 1000,
                                   timeline.start_us + answered_ms * 1000});
}

Test(measures, requests_held_up_together_are_one_gap) {
    timeline_start(&timeline);
    add_ms(0, 1);
    add_ms(101, 600);
    add_ms(100, 602);
    add_ms(601, 900);
    cr_assert_eq(timeline.gap_count, 2);
    cr_assert_eq(span_us(timeline.gaps[0]), 502000);
    cr_assert_eq(span_us(timeline.gaps[1]), 299000);
    cr_assert_eq(span_us(timeline.longest), 502000);
}

Test(measures, a_day_long_drill_keeps_every_answer_in_fixed_memory) {
    const uint64_t seconds = 24 * 3600;
    timeline_start(&timeline);
    for (uint64_t second = 0; second < seconds; second++)
        add_ms(second * 1000, second * 1000 + 30);
    uint64_t answers = 0;
    for (size_t i = 0; i < timeline.slice_count; i++)
        answers += timeline.slices[i].answers;
    cr_assert_eq(answers, seconds);
    cr_assert_eq(timeline.gap_count + timeline.gaps_left_out, seconds);
}
