#include "deploy/enqctl/drill/worker.h"

#include <inttypes.h>
#include <stdio.h>

#define PREFIX_FORMAT "drill-%08" PRIx32 "-"

void referee_start(Referee *referee, uint32_t run) {
    *referee = (Referee){.run = run, .holders[CONTESTED_KEYS] = 1};
}

void run_prefix(uint32_t run, char prefix[DRILL_TEXT_SIZE]) {
    snprintf(prefix, DRILL_TEXT_SIZE, PREFIX_FORMAT, run);
}

void held_argument(uint32_t run, uint64_t number, char argument[DRILL_TEXT_SIZE]) {
    snprintf(argument, DRILL_TEXT_SIZE, PREFIX_FORMAT "held-%" PRIu64, run, number);
}

void worker_start(Worker *worker, Referee *referee, uint32_t number) {
    *worker = (Worker){.referee = referee, .number = number, .round = WORKER_KEYS};
    snprintf(worker->owner, DRILL_TEXT_SIZE, PREFIX_FORMAT "%" PRIu32, referee->run, number);
}

static void round_argument(const Worker *worker, uint64_t round, char argument[DRILL_TEXT_SIZE]) {
    snprintf(argument, DRILL_TEXT_SIZE, PREFIX_FORMAT "%" PRIu32 "-%" PRIu64, worker->referee->run,
             worker->number, round);
}

// No round has the number 0.
static void tally_argument(const Worker *worker, char argument[DRILL_TEXT_SIZE]) {
    round_argument(worker, 0, argument);
}

static void contested_argument(const Worker *worker, char argument[DRILL_TEXT_SIZE]) {
    uint32_t run = worker->referee->run;
    if (worker->contested_key == CONTESTED_KEYS)
        held_argument(run, 0, argument);
    else
        snprintf(argument, DRILL_TEXT_SIZE, PREFIX_FORMAT "all-%u", run, worker->contested_key);
}

static uint64_t oldest_round(const Worker *worker) {
    return worker->round - (WORKER_KEYS - 1);
}

Move worker_move(Worker *worker) {
    Move move = {.locks = worker->step < STEP_YIELD};
    worker->token_floor = worker->referee->highest_token;
    switch (worker->step) {
    case STEP_TAKE:
        round_argument(worker, worker->round, move.argument);
        break;
    case STEP_CONTEST:
        worker->contested_key = (worker->round + worker->number) % (CONTESTED_KEYS + 1);
        contested_argument(worker, move.argument);
        break;
    case STEP_TALLY:
        tally_argument(worker, move.argument);
        break;
    case STEP_YIELD:
        worker->referee->holders[worker->contested_key]--;
        contested_argument(worker, move.argument);
        break;
    case STEP_RETURN:
        round_argument(worker, oldest_round(worker), move.argument);
        break;
    }
    return move;
}

static void judge_token(Worker *worker, uint64_t token) {
    Referee *referee = worker->referee;
    if (token <= worker->token_floor || token == referee->highest_token)
        referee->findings.tokens_gone_back++;
    if (token > referee->highest_token)
        referee->highest_token = token;
}

static void judge_return(Worker *worker, bool was_held) {
    Findings *findings = &worker->referee->findings;
    uint32_t *count = &worker->counts[oldest_round(worker) % WORKER_KEYS];
    if (*count > 0) {
        findings->lost += !was_held;
        --*count;
    } else {
        findings->repeated += was_held;
        worker->round++;
        worker->step = STEP_TAKE;
    }
}

bool worker_judge(Worker *worker, const enq_reply *answer) {
    Referee *referee = worker->referee;
    if (answer->result == ENQ_FOREIGN_LOCK && worker->step == STEP_CONTEST) {
        referee->findings.refused++;
        worker->step = STEP_TALLY;
        return true;
    }
    if (answer->result != ENQ_OK)
        return false;
    referee->findings.acknowledged++;
    if (worker->step < STEP_YIELD)
        judge_token(worker, answer->token);
    switch (worker->step) {
    case STEP_TAKE:
        if (++worker->counts[worker->round % WORKER_KEYS] > worker->round % 2)
            worker->step = STEP_CONTEST;
        break;
    case STEP_CONTEST:
        referee->findings.granted_twice += referee->holders[worker->contested_key]++ > 0;
        worker->holds_contested = true;
        worker->step = STEP_TALLY;
        break;
    case STEP_TALLY:
        worker->tally++;
        worker->step = worker->holds_contested ? STEP_YIELD : STEP_RETURN;
        break;
    case STEP_YIELD:
        referee->findings.lost += answer->not_held_count;
        worker->holds_contested = false;
        worker->step = STEP_RETURN;
        break;
    case STEP_RETURN:
        judge_return(worker, answer->not_held_count == 0);
        break;
    }
    return true;
}

void worker_holdings(const Worker *worker, Holding holdings[WORKER_HOLDINGS]) {
    Holding *next = holdings;
    for (uint64_t round = oldest_round(worker); round <= worker->round; round++, next++) {
        round_argument(worker, round, next->argument);
        next->count = worker->counts[round % WORKER_KEYS];
    }
    tally_argument(worker, next->argument);
    next++->count = worker->tally;
    contested_argument(worker, next->argument);
    next->count = worker->holds_contested;
}
