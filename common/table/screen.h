// Tells quickly that an exact lock overlaps no generic row. In the trie it would have to follow a
// branch for each shape of generic argument; here the shapes make no difference.
//
// Each generic row has a seat. For the name and each of the first characters, and for each value of
// their last digit, a bitmap has the seats whose row has that digit there. Another has those with a
// wildcard. A few of these bitmaps are enough to rule out every seat.
#pragma once

#include "common/table/key.h"
#include "common/table/pool.h"

enum {
    SCREEN_WORDS = ARGUMENT_WORD + 32,
    SCREEN_WILDCARD = 16,
    SCREEN_CLASSES,
    SCREEN_BLOCKS_MAX = 64,
};

typedef struct ScreenBlock ScreenBlock;

typedef struct {
    ScreenBlock *blocks[SCREEN_BLOCKS_MAX];
    Pool seat_of_row; // 0 for a row that found no seat.
    IdList free_seats;
    uint32_t seat_end;
    uint32_t seated, unseated;
    uint16_t counts[SCREEN_WORDS][SCREEN_CLASSES];
} Screen;

void screen_init(Screen *screen);
void screen_free(Screen *screen);

// `probe` is the key of a generic row.
void screen_add(Screen *screen, uint32_t row, const Probe *probe);
void screen_remove(Screen *screen, uint32_t row, const Probe *probe);

bool screen_rules_out(const Screen *screen, const Probe *probe);

// False only if neither the probe nor any row that overlaps it has a wildcard.
static inline bool wildcards_matter(const Screen *screen, const Probe *probe) {
    if (probe->generic || screen->unseated > 0)
        return true;
    return screen->seated > 0 && !screen_rules_out(screen, probe);
}
