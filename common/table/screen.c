#include "common/table/screen.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    LANES = 8,
    BLOCK_SEATS = LANES * 64,
    // With this few generic rows the trie is quicker.
    SEATED_MIN = 8,
    WORDS_BETWEEN_TESTS = 3,
};

struct ScreenBlock {
    uint64_t seats[SCREEN_WORDS][SCREEN_CLASSES][LANES];
};

void screen_init(Screen *screen) {
    *screen = (Screen){.seat_of_row.item_size = sizeof(uint16_t), .seat_end = 1};
}

void screen_free(Screen *screen) {
    for (size_t i = 0; i < SCREEN_BLOCKS_MAX; i++)
        free(screen->blocks[i]);
    pool_free(&screen->seat_of_row);
    buffer_free(&screen->free_seats);
}

static inline unsigned class_of(const Probe *probe, unsigned word) {
    uint32_t value = probe_word(probe, word);
    return value == WILDCARD_WORD ? SCREEN_WILDCARD : value % SCREEN_WILDCARD;
}

static void flip_seat(Screen *screen, uint32_t seat, const Probe *probe, int count_change) {
    ScreenBlock **block = &screen->blocks[seat / BLOCK_SEATS];
    if (!*block)
        *block = allocate_zeroed(sizeof **block);
    for (unsigned word = 0; word < SCREEN_WORDS; word++) {
        unsigned word_class = class_of(probe, word);
        (*block)->seats[word][word_class][seat % BLOCK_SEATS / 64] ^= (uint64_t)1 << seat % 64;
        screen->counts[word][word_class] += count_change;
    }
    screen->seated += count_change;
}

void screen_add(Screen *screen, uint32_t row, const Probe *probe) {
    uint16_t *seat = pool_reach(&screen->seat_of_row, row);
    if (screen->free_seats.len > 0)
        *seat = ids_pop(&screen->free_seats);
    else
        *seat = screen->seat_end < SCREEN_BLOCKS_MAX * BLOCK_SEATS ? screen->seat_end++ : 0;
    if (*seat)
        flip_seat(screen, *seat, probe, 1);
    else
        screen->unseated++;
}

void screen_remove(Screen *screen, uint32_t row, const Probe *probe) {
    uint16_t seat = *POOL_AT(&screen->seat_of_row, uint16_t, row);
    if (!seat) {
        screen->unseated--;
        return;
    }
    flip_seat(screen, seat, probe, -1);
    ids_push(&screen->free_seats, seat);
}

// The probe's words, those that rule out the most seats first.
typedef struct {
    uint8_t words[SCREEN_WORDS], classes[SCREEN_WORDS];
} Plan;

static bool block_is_ruled_out(const ScreenBlock *block, const Plan *plan) {
    uint64_t left[LANES];
    memset(left, 0xFF, sizeof left);
    for (unsigned first = 0; first < SCREEN_WORDS; first += WORDS_BETWEEN_TESTS) {
        for (unsigned i = first; i < first + WORDS_BETWEEN_TESTS; i++) {
            const uint64_t(*seats)[LANES] = block->seats[plan->words[i]];
            for (size_t lane = 0; lane < LANES; lane++)
                left[lane] &= seats[plan->classes[i]][lane] | seats[SCREEN_WILDCARD][lane];
        }
        uint64_t any = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            any |= left[lane];
        if (!any)
            return true;
    }
    return false;
}

_Static_assert(SCREEN_WORDS % WORDS_BETWEEN_TESTS == 0, "a plan is read in whole groups");

bool screen_rules_out(const Screen *screen, const Probe *probe) {
    if (screen->seated < SEATED_MIN)
        return false;
    Plan plan;
    unsigned front = 0, back = SCREEN_WORDS;
    for (unsigned word = 0; word < SCREEN_WORDS; word++) {
        unsigned word_class = class_of(probe, word);
        unsigned kept = screen->counts[word][word_class] + screen->counts[word][SCREEN_WILDCARD];
        if (kept == 0)
            return true;
        unsigned place = kept < screen->seated / 2 ? front++ : --back;
        plan.words[place] = word;
        plan.classes[place] = word_class;
    }
    for (size_t i = 0; i < SCREEN_BLOCKS_MAX && screen->blocks[i]; i++)
        if (!block_is_ruled_out(screen->blocks[i], &plan))
            return false;
    return true;
}
