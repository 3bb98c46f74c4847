// The queue alone, with made-up costs.
#include "common/net/turns.h"

#include <criterion/criterion.h>

enum {
    BUSY_COUNT = 100
};

// It wants another turn after each.
typedef struct {
    Turn turn;
    uint64_t cost_us, total_us;
} Busy;

static Turns turns;
static Busy busy[BUSY_COUNT];

static void finish(void) {
    turns_free(&turns);
}

TestSuite(turns, .timeout = 60, .fini = finish);

static void run_busy(Turn *turn) {
    Busy *self = (Busy *)turn;
    self->total_us += self->cost_us;
    turn_set_cost(turn, self->cost_us);
    turns_join(&turns, turn);
}

static void run_once(Turn *turn) {
    (void)turn;
}

static void run_turns(int count) {
    while (count-- > 0)
        turns_run_first(&turns);
}

// Their turns cost from 250 us to 5.2 ms.
static void start_busy(void) {
    for (size_t i = 0; i < BUSY_COUNT; i++) {
        busy[i].cost_us = TURN_US + 50 * i;
        turn_init(&turns, &busy[i].turn, run_busy, NULL);
        turns_join(&turns, &busy[i].turn);
    }
}

Test(turns, the_busy_get_equal_time_whatever_a_turn_costs) {
    start_busy();
    run_turns(100 * BUSY_COUNT);
    for (size_t i = 0; i < BUSY_COUNT; i++) {
        cr_assert_geq(busy[i].total_us + busy[0].cost_us, busy[0].total_us);
        cr_assert_leq(busy[i].total_us, busy[0].total_us + busy[i].cost_us);
    }
}

Test(turns, a_quiet_one_goes_first_but_cannot_save_up_for_long) {
    Busy quiet = {.cost_us = TURN_US};
    turn_init(&turns, &quiet.turn, run_busy, NULL);
    start_busy();
    run_turns(100 * BUSY_COUNT);
    turns_join(&turns, &quiet.turn);
    int in_a_row = 0;
    for (; turns_first(&turns) == &quiet.turn; in_a_row++)
        run_turns(1);
    cr_assert(in_a_row >= 1 && in_a_row <= 5, "%d", in_a_row);
}

Test(turns, a_stream_of_newcomers_does_not_shut_the_others_out) {
    start_busy();
    run_turns(10 * BUSY_COUNT);
    uint64_t before_us = busy[BUSY_COUNT - 1].total_us;
    for (int count = 0; count < 100; count++) {
        Turn newcomer;
        turn_init(&turns, &newcomer, run_once, NULL);
        turn_set_cost(&newcomer, TURN_US);
        turns_join(&turns, &newcomer);
        while (turn_is_queued(&newcomer))
            run_turns(1);
    }
    cr_assert_gt(busy[BUSY_COUNT - 1].total_us, before_us);
}

Test(turns, the_order_holds_when_some_leave) {
    start_busy();
    run_turns(10 * BUSY_COUNT);
    for (size_t i = 0; i < BUSY_COUNT; i += 2)
        turns_leave(&turns, &busy[i].turn);
    size_t count = 0;
    uint64_t rank_us = 0;
    for (const Turn *first; (first = turns_first(&turns)); count++) {
        ptrdiff_t index = (const Busy *)first - busy;
        cr_assert(index % 2 == 1 && first->rank_us >= rank_us);
        rank_us = first->rank_us;
        turns_leave(&turns, &busy[index].turn);
    }
    cr_assert_eq(count, BUSY_COUNT / 2);
}

Test(turns, one_held_up_turn_does_not_make_a_connection_heavy) {
    Turn turn = {0};
    turn_set_cost(&turn, TURN_COST_US_MAX);
    cr_assert(turn_is_light(&turn));
    turn_set_cost(&turn, TURN_US);
    cr_assert_not(turn_is_light(&turn));
}

Test(turns, it_takes_many_cheap_turns_to_become_light_again) {
    Turn turn = {0};
    turn_set_cost(&turn, 1000);
    turn_set_cost(&turn, 1);
    cr_assert_not(turn_is_light(&turn));
    for (int count = 0; count < 20; count++)
        turn_set_cost(&turn, 1);
    cr_assert(turn_is_light(&turn));
}

Test(turns, a_turn_in_parts_costs_what_it_does_in_one_piece) {
    Turn whole = {0}, in_parts = {0};
    turn_set_cost(&whole, 100);
    turn_set_cost(&in_parts, 100);
    turn_set_cost(&whole, 200);
    turn_set_cost(&in_parts, 10);
    for (int count = 1; count < 20; count++)
        turn_add_cost(&in_parts, 10);
    cr_assert_eq(in_parts.last_us, whole.last_us);
    cr_assert_eq(in_parts.debt_us, whole.debt_us);
    cr_assert(turn_is_light(&in_parts));
}
