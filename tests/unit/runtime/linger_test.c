#include "common/net/linger.h"

#include <criterion/criterion.h>

TestSuite(linger, .timeout = 60);

static unsigned lingers_in(Linger *linger, unsigned writes, uint64_t answer_us) {
    static uint64_t now_us = 1;
    unsigned count = 0;
    for (unsigned write = 0; write < writes; write++) {
        count += linger_pass(linger, now_us, false, true);
        now_us += answer_us;
        linger_pass(linger, now_us, false, false);
        cr_assert(!linger_pass(linger, now_us, true, false));
    }
    return count;
}

Test(linger, goes_on_while_answers_are_quick) {
    cr_assert_eq(lingers_in(&(Linger){0}, 1000, LINGER_US / 2), 1000);
}

Test(linger, all_but_stops_while_answers_are_slow_and_comes_back) {
    Linger linger = {0};
    cr_assert_lt(lingers_in(&linger, 10000, 2 * LINGER_US), 100);
    cr_assert_geq(lingers_in(&linger, 1000, LINGER_US / 2), 1000 - LINGERS_SKIPPED_MAX);
}
