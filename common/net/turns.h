// Who is served next, when there is more input than one poll can serve: fair queueing by the time
// that each has cost. Everyone has a rank, which grows by what its last turn took, and the lowest
// goes first. So busy connections get equal time, and one that was quiet or cheap goes before them.
// It reads no clock: the loop says what a turn has cost.
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LIGHT_TURN_US = 30, // Whoever needs no more than this on average need not queue.
    TURN_US = 250,      // A turn from the queue starts no request after this.
    TURN_COST_US_MAX = 2 * TURN_US,
    DEBT_US_MAX = 2 * TURN_COST_US_MAX,
};

typedef struct Turn Turn;
struct Turn {
    void (*run)(Turn *turn);   // It has left the queue, and may join it again.
    void (*waits)(Turn *turn); // Now and then while it is queued. Must leave the queue alone.
    uint64_t rank_us;
    uint64_t last_us;         // What its last turn cost.
    uint64_t debt_us;         // What its recent turns cost beyond LIGHT_TURN_US each.
    uint64_t earlier_debt_us; // That figure before its last turn.
    size_t place;             // In the heap, from 1; 0 unless it is queued.
};

// A zeroed one is empty and ready.
typedef struct {
    Turn **heap;
    size_t count, capacity;
    uint64_t rank_us; // The highest that has had a turn.
} Turns;

void turns_free(Turns *turns);
void turn_init(const Turns *turns, Turn *turn, void (*run)(Turn *), void (*waits)(Turn *));

// Does nothing if it is queued already.
void turns_join(Turns *turns, Turn *turn);
// Does nothing unless it is queued.
void turns_leave(Turns *turns, Turn *turn);
// There must be one.
void turns_run_first(Turns *turns);
void turns_tell_waiting(const Turns *turns);

// NULL if nobody is queued.
static inline const Turn *turns_first(const Turns *turns) {
    return turns->count > 0 ? turns->heap[1] : NULL;
}

// Its last turn has gone on, and cost this much more.
static inline void turn_add_cost(Turn *turn, uint64_t cost_us) {
    turn->last_us += cost_us;
    uint64_t owed_us = turn->earlier_debt_us + turn->last_us;
    turn->debt_us = MIN_OF(owed_us - MIN_OF(owed_us, LIGHT_TURN_US), DEBT_US_MAX);
}

// It has had another turn.
static inline void turn_set_cost(Turn *turn, uint64_t cost_us) {
    turn->earlier_debt_us = turn->debt_us;
    turn->last_us = 0;
    turn_add_cost(turn, cost_us);
}

static inline bool turn_is_queued(const Turn *turn) {
    return turn->place != 0;
}

// One costly turn is forgiven: the kernel may have held it up.
static inline bool turn_is_light(const Turn *turn) {
    return turn->debt_us <= TURN_COST_US_MAX && !turn_is_queued(turn);
}
