// Tells quickly that an exact lock overlaps no generic row. In the trie it would have to follow a
// branch for each shape of generic argument; here the shapes make no difference.
//
// Each generic row has a bit. For the name and each of the first characters, and for each value of
// their last digit, a bitmap has the bits whose row has that digit there. Another has those with a
// wildcard. A few of these bitmaps are enough to rule out every bit.
#pragma once

#include "common/records/pool.h"
#include "enqserver/table/probe.h"

enum {
    FILTER_WORDS = ARGUMENT_WORD + 32,
    FILTER_WILDCARD = 16,
    FILTER_CLASSES,
    FILTER_BLOCKS_MAX = 64,
};

typedef struct FilterBlock FilterBlock;

typedef struct {
    FilterBlock *blocks[FILTER_BLOCKS_MAX];
    Pool bit_of_row; // 0 for a row that found no bit.
    IdList free_bits;
    uint32_t bit_end;
    uint32_t rows, left_out;
    uint16_t counts[FILTER_WORDS][FILTER_CLASSES];
} WildcardFilter;

void wildcard_filter_init(WildcardFilter *filter, Slabs *slabs);
void wildcard_filter_free(WildcardFilter *filter);

// `probe` is the key of a generic row.
void wildcard_filter_add(WildcardFilter *filter, uint32_t row, const Probe *probe);
void wildcard_filter_remove(WildcardFilter *filter, uint32_t row, const Probe *probe);

bool wildcard_filter_rules_out(const WildcardFilter *filter, const Probe *probe);

// False only if neither the probe nor any row that overlaps it has a wildcard.
static inline bool wildcards_matter(const WildcardFilter *filter, const Probe *probe) {
    if (probe->generic || filter->left_out > 0)
        return true;
    return filter->rows > 0 && !wildcard_filter_rules_out(filter, probe);
}
