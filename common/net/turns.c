#include "common/net/turns.h"

#include <stdlib.h>

enum {
    // How far ahead of the busy a quiet connection can get.
    HEAD_START_US_MAX = 1000,
    // Less than a turn, or a stream of new connections could stay ahead of the others for ever.
    FIRST_HEAD_START_US = TURN_US / 2,
    FIRST_CAPACITY = 64,
};

static uint64_t ahead_by(const Turns *turns, uint64_t head_start_us) {
    return turns->rank_us - MIN_OF(turns->rank_us, head_start_us);
}

void turns_free(Turns *turns) {
    free(turns->heap);
    *turns = (Turns){0};
}

void turn_init(const Turns *turns, Turn *turn, void (*run)(Turn *), void (*waits)(Turn *)) {
    *turn = (Turn){.run = run, .waits = waits, .rank_us = ahead_by(turns, FIRST_HEAD_START_US)};
}

static void put(Turns *turns, Turn *turn, size_t place) {
    turns->heap[place] = turn;
    turn->place = place;
}

// Moves the hole at `place` up or down to where `turn` belongs.
static void settle(Turns *turns, Turn *turn, size_t place) {
    Turn **heap = turns->heap;
    for (; place > 1 && heap[place / 2]->rank_us > turn->rank_us; place /= 2)
        put(turns, heap[place / 2], place);
    for (size_t child; (child = 2 * place) <= turns->count; place = child) {
        child += child < turns->count && heap[child + 1]->rank_us < heap[child]->rank_us;
        if (heap[child]->rank_us >= turn->rank_us)
            break;
        put(turns, heap[child], place);
    }
    put(turns, turn, place);
}

void turns_join(Turns *turns, Turn *turn) {
    if (turn_is_queued(turn))
        return;
    if (++turns->count >= turns->capacity) {
        turns->capacity = MAX_OF(2 * turns->capacity, FIRST_CAPACITY);
        turns->heap = reallocate(turns->heap, turns->capacity * sizeof(Turn *));
    }
    turn->rank_us =
        MAX_OF(turn->rank_us, ahead_by(turns, HEAD_START_US_MAX)) + MAX_OF(turn->last_us, 1);
    settle(turns, turn, turns->count);
}

void turns_leave(Turns *turns, Turn *turn) {
    if (!turn_is_queued(turn))
        return;
    Turn *last = turns->heap[turns->count--];
    if (last != turn)
        settle(turns, last, turn->place);
    turn->place = 0;
}

void turns_run_first(Turns *turns) {
    Turn *turn = turns->heap[1];
    turns_leave(turns, turn);
    turns->rank_us = MAX_OF(turns->rank_us, turn->rank_us);
    turn->run(turn);
}

void turns_tell_waiting(const Turns *turns) {
    for (size_t place = 1; place <= turns->count; place++)
        turns->heap[place]->waits(turns->heap[place]);
}
