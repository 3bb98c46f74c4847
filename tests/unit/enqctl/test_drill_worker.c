// The drill's checks, against a toy lock server that misbehaves exactly once.
#include "common/base/memory.h"
#include "deploy/enqctl/drill/worker.h"

#include <criterion/criterion.h>
#include <stdio.h>

TestSuite(drill_worker, .timeout = 60);

enum {
    WORKERS = 3,
    MOVES = 500,
    ROWS_MAX = 128,
};

typedef enum {
    BEHAVE,
    FORGET, // Acknowledges a request, and does not apply it.
    REPEAT,
    IGNORE_HOLDER,
    REUSE_TOKEN,
} Misdeed;

typedef struct {
    char argument[DRILL_TEXT_SIZE];
    unsigned counts[WORKERS + 1]; // The last is the keeper's.
} ToyRow;

typedef struct {
    ToyRow rows[ROWS_MAX];
    uint64_t token;
    bool did_harm;
} Toy;

static unsigned total_count(const ToyRow *row) {
    unsigned total = 0;
    for (size_t i = 0; i <= WORKERS; i++)
        total += row->counts[i];
    return total;
}

static ToyRow *find_row(Toy *toy, const char *argument) {
    ToyRow *unused = NULL;
    for (ToyRow *row = toy->rows; row < toy->rows + ROWS_MAX; row++) {
        if (strcmp(row->argument, argument) == 0)
            return row;
        if (total_count(row) == 0)
            unused = row;
    }
    REQUIRE(unused != NULL);
    snprintf(unused->argument, sizeof unused->argument, "%s", argument);
    return unused;
}

static enq_reply answer(Toy *toy, size_t worker, Move move, Misdeed misdeed) {
    ToyRow *row = find_row(toy, move.argument);
    unsigned *count = &row->counts[worker];
    unsigned times = misdeed == FORGET ? 0 : misdeed == REPEAT ? 2 : 1;
    if (!move.locks) {
        enq_reply reply = {.not_held_count = *count == 0};
        toy->did_harm |= MIN_OF(*count, times) != MIN_OF(*count, 1);
        *count -= MIN_OF(*count, times);
        return reply;
    }
    bool collides = total_count(row) > *count;
    if (collides && misdeed != IGNORE_HOLDER)
        return (enq_reply){.result = ENQ_FOREIGN_LOCK};
    toy->did_harm |= collides || times != 1 || misdeed == REUSE_TOKEN;
    *count += times;
    toy->token += misdeed != REUSE_TOKEN;
    return (enq_reply){.token = toy->token};
}

// What the drill's audit does with the real table.
static void audit(Toy *toy, const Worker *worker, Findings *findings) {
    Holding holdings[WORKER_HOLDINGS];
    worker_holdings(worker, holdings);
    for (size_t i = 0; i < WORKER_HOLDINGS; i++) {
        unsigned *count = &find_row(toy, holdings[i].argument)->counts[worker->number];
        unsigned matched = (unsigned)MIN_OF(*count, holdings[i].count);
        findings->lost += holdings[i].count - matched;
        *count -= matched;
    }
    for (size_t i = 0; i < ROWS_MAX; i++)
        findings->repeated += toy->rows[i].counts[worker->number];
}

static Findings play(Toy *toy, Misdeed misdeed, size_t bad_move) {
    Referee referee;
    Worker workers[WORKERS];
    referee_start(&referee, 7);
    for (uint32_t i = 0; i < WORKERS; i++)
        worker_start(&workers[i], &referee, i);
    char held[DRILL_TEXT_SIZE];
    held_argument(7, 0, held);
    find_row(toy, held)->counts[WORKERS] = 1;

    for (size_t i = 0; i < MOVES; i++) {
        Worker *worker = &workers[(i * i / 7) % WORKERS];
        enq_reply reply =
            answer(toy, worker->number, worker_move(worker), i == bad_move ? misdeed : BEHAVE);
        REQUIRE(worker_judge(worker, &reply));
    }
    for (size_t i = 0; i < WORKERS; i++)
        audit(toy, &workers[i], &referee.findings);
    return referee.findings;
}

static uint64_t faults_in(Findings findings) {
    return findings.lost + findings.repeated + findings.granted_twice + findings.tokens_gone_back;
}

// Tries the misdeed at every move, and returns the findings of all runs together.
static Findings expect_caught_whenever_harmful(Misdeed misdeed) {
    Findings sum = {0};
    for (size_t bad_move = 0; bad_move < MOVES; bad_move++) {
        Toy toy = {0};
        Findings findings = play(&toy, misdeed, bad_move);
        cr_assert_eq(faults_in(findings) > 0, toy.did_harm, "at move %zu", bad_move);
        sum.lost += findings.lost;
        sum.repeated += findings.repeated;
        sum.granted_twice += findings.granted_twice;
        sum.tokens_gone_back += findings.tokens_gone_back;
    }
    return sum;
}

Test(drill_worker, an_honest_server_passes) {
    Findings findings = play(&(Toy){0}, BEHAVE, 0);
    cr_assert_eq(faults_in(findings), 0);
    cr_assert_gt(findings.refused, 0);
    cr_assert_eq(findings.acknowledged + findings.refused, MOVES);
}

Test(drill_worker, any_forgotten_lock_or_unlock_is_caught) {
    Findings sum = expect_caught_whenever_harmful(FORGET);
    cr_assert(sum.lost > 0 && sum.repeated > 0);
}

Test(drill_worker, any_repeated_lock_or_unlock_is_caught) {
    Findings sum = expect_caught_whenever_harmful(REPEAT);
    cr_assert(sum.lost > 0 && sum.repeated > 0);
}

Test(drill_worker, any_double_grant_is_caught) {
    cr_assert_gt(expect_caught_whenever_harmful(IGNORE_HOLDER).granted_twice, 0);
}

Test(drill_worker, any_token_that_does_not_rise_is_caught) {
    cr_assert_gt(expect_caught_whenever_harmful(REUSE_TOKEN).tokens_gone_back, 0);
}
