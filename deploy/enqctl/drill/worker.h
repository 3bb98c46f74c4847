// One client of the checked load: what it asks next, and what each answer must be. No I/O.
//
// A worker repeats a round in which every lost or repeated request leaves a trace:
// - it locks a fresh key, at times twice, and holds it for some rounds. It then unlocks it as often
//   as it locked it, which must find the lock each time, and once more, which must not;
// - it locks its tally, which it never unlocks, so that the tally's count is the number of rounds;
// - it tries one of a few keys that all workers want, or one that is held throughout.
// A grant's token must be above every token that any worker had seen when it asked.
#pragma once

#include "proto/libenq/enq.h"

#include <stdbool.h>

#define DRILL_LOCK_NAME "ENQ_DRILL"

enum {
    DRILL_TEXT_SIZE = 48, // Of an owner or an argument.
    WORKER_KEYS = 16,
    WORKER_HOLDINGS = WORKER_KEYS + 2,
    CONTESTED_KEYS = 4,
};

typedef struct {
    uint64_t acknowledged; // Locks and unlocks.
    uint64_t refused;      // Collisions, as they should be.
    uint64_t lost;         // Counts that are missing.
    uint64_t repeated;     // Counts too many: a lock ran twice, or an unlock was lost.
    uint64_t granted_twice;
    uint64_t tokens_gone_back;
    uint64_t sessions_lost;
} Findings;

// What the workers of one drill share.
typedef struct {
    uint32_t run; // Random; part of every owner and argument.
    uint64_t highest_token;
    // How many hold each contested key for certain: from the grant's arrival to the unlock's
    // sending. One more key is the first of the held locks.
    unsigned holders[CONTESTED_KEYS + 1];
    Findings findings;
} Referee;

typedef enum {
    STEP_TAKE,
    STEP_CONTEST,
    STEP_TALLY,
    STEP_YIELD,
    STEP_RETURN,
} Step;

typedef struct {
    Referee *referee;
    uint32_t number;
    char owner[DRILL_TEXT_SIZE];
    uint64_t round, tally, token_floor;
    Step step;
    uint32_t counts[WORKER_KEYS]; // Of the keys of the latest rounds.
    unsigned contested_key;
    bool holds_contested;
} Worker;

typedef struct {
    bool locks; // Otherwise it unlocks.
    char argument[DRILL_TEXT_SIZE];
} Move;

typedef struct {
    char argument[DRILL_TEXT_SIZE];
    uint64_t count;
} Holding;

void referee_start(Referee *referee, uint32_t run);
// Every owner and argument of the run starts with this.
void run_prefix(uint32_t run, char prefix[DRILL_TEXT_SIZE]);
// The argument of one of the locks that are held throughout.
void held_argument(uint32_t run, uint64_t number, char argument[DRILL_TEXT_SIZE]);

void worker_start(Worker *worker, Referee *referee, uint32_t number);
// Call it just before sending; then worker_judge, before the next.
Move worker_move(Worker *worker);
// False if the answer is a failure that the round cannot go on from.
bool worker_judge(Worker *worker, const enq_reply *answer);
// What the table must hold for it between two moves. Some counts are 0.
void worker_holdings(const Worker *worker, Holding holdings[WORKER_HOLDINGS]);
