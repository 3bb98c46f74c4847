#include "enqserver/table/wildcard_filter.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    LANES = 8,
    BLOCK_BITS = LANES * 64,
    // With this few generic rows the trie is quicker.
    ROWS_MIN = 8,
    WORDS_BETWEEN_TESTS = 3,
};

struct FilterBlock {
    uint64_t bits[FILTER_WORDS][FILTER_CLASSES][LANES];
};

void wildcard_filter_init(WildcardFilter *filter, Slabs *slabs) {
    *filter = (WildcardFilter){.bit_of_row = pool_of(sizeof(uint16_t), slabs), .bit_end = 1};
}

void wildcard_filter_free(WildcardFilter *filter) {
    for (size_t i = 0; i < FILTER_BLOCKS_MAX; i++)
        free(filter->blocks[i]);
    pool_free(&filter->bit_of_row);
    buffer_free(&filter->free_bits);
}

static inline unsigned class_of(const Probe *probe, unsigned word) {
    uint32_t value = probe_word(probe, word);
    return value == WILDCARD_WORD ? FILTER_WILDCARD : value % FILTER_WILDCARD;
}

static void flip_bit(WildcardFilter *filter, uint32_t bit, const Probe *probe, int count_change) {
    FilterBlock **block = &filter->blocks[bit / BLOCK_BITS];
    if (!*block)
        *block = allocate_zeroed(sizeof **block);
    for (unsigned word = 0; word < FILTER_WORDS; word++) {
        unsigned word_class = class_of(probe, word);
        (*block)->bits[word][word_class][bit % BLOCK_BITS / 64] ^= (uint64_t)1 << bit % 64;
        filter->counts[word][word_class] += count_change;
    }
    filter->rows += count_change;
}

void wildcard_filter_add(WildcardFilter *filter, uint32_t row, const Probe *probe) {
    uint16_t *bit = pool_reach(&filter->bit_of_row, row);
    if (filter->free_bits.len > 0)
        *bit = ids_pop(&filter->free_bits);
    else
        *bit = filter->bit_end < FILTER_BLOCKS_MAX * BLOCK_BITS ? filter->bit_end++ : 0;
    if (*bit)
        flip_bit(filter, *bit, probe, 1);
    else
        filter->left_out++;
}

void wildcard_filter_remove(WildcardFilter *filter, uint32_t row, const Probe *probe) {
    uint16_t bit = *POOL_AT(&filter->bit_of_row, uint16_t, row);
    if (!bit) {
        filter->left_out--;
        return;
    }
    flip_bit(filter, bit, probe, -1);
    ids_push(&filter->free_bits, bit);
}

// The probe's words, those that rule out the most bits first.
typedef struct {
    uint8_t words[FILTER_WORDS], classes[FILTER_WORDS];
} Plan;

static bool block_is_ruled_out(const FilterBlock *block, const Plan *plan) {
    uint64_t left[LANES];
    memset(left, 0xFF, sizeof left);
    for (unsigned first = 0; first < FILTER_WORDS; first += WORDS_BETWEEN_TESTS) {
        for (unsigned i = first; i < first + WORDS_BETWEEN_TESTS; i++) {
            const uint64_t(*bits)[LANES] = block->bits[plan->words[i]];
            for (size_t lane = 0; lane < LANES; lane++)
                left[lane] &= bits[plan->classes[i]][lane] | bits[FILTER_WILDCARD][lane];
        }
        uint64_t any = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            any |= left[lane];
        if (!any)
            return true;
    }
    return false;
}

_Static_assert(FILTER_WORDS % WORDS_BETWEEN_TESTS == 0, "a plan is read in whole groups");

bool wildcard_filter_rules_out(const WildcardFilter *filter, const Probe *probe) {
    if (filter->rows < ROWS_MIN)
        return false;
    Plan plan;
    unsigned front = 0, back = FILTER_WORDS;
    for (unsigned word = 0; word < FILTER_WORDS; word++) {
        unsigned word_class = class_of(probe, word);
        unsigned kept = filter->counts[word][word_class] + filter->counts[word][FILTER_WILDCARD];
        if (kept == 0)
            return true;
        unsigned place = kept < filter->rows / 2 ? front++ : --back;
        plan.words[place] = word;
        plan.classes[place] = word_class;
    }
    for (size_t i = 0; i < FILTER_BLOCKS_MAX && filter->blocks[i]; i++)
        if (!block_is_ruled_out(filter->blocks[i], &plan))
            return false;
    return true;
}
