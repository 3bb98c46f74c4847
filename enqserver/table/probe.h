// A key as a search reads it: a fixed row of 32-bit words. They are the name's id, one word for
// each of the argument's 150 characters (blanks after its end), the mode, and two for the order. So
// a character has the same position in every key, however long its UTF-8 is. A *digit* is four bits
// of that row.
#pragma once

#include "common/records/key.h"

enum {
    DIGITS_PER_WORD = 8,

    ARGUMENT_WORD = 1,
    MODE_WORD = ARGUMENT_WORD + ARGUMENT_CHARS_MAX,
    ORDER_WORD = MODE_WORD + 1,

    MODE_POSITION = MODE_WORD * DIGITS_PER_WORD,
    ORDER_POSITION = ORDER_WORD * DIGITS_PER_WORD,
    END_POSITION = (ORDER_WORD + 2) * DIGITS_PER_WORD,

    WILDCARD_DIGIT = 0xF, // The first digit of a wildcard's word, and of no character's.
    NARROW_OTHER = 0x80,
    NARROW_WILDCARD = 0xFF,
};

#define WILDCARD_WORD ((uint32_t)WILDCARD_DIGIT << 28)

// A key that is being looked for, with every character at hand. It borrows the argument.
typedef struct {
    uint64_t order;
    uint32_t name;
    uint32_t mode;
    uint64_t hash; // Of the name and argument, once an index has needed it; else 0.
    Text argument;
    bool generic;
    Bytes narrow; // A byte for each character: ASCII, NARROW_WILDCARD or NARROW_OTHER.
    // Both unused for ASCII.
    uint8_t narrow_bytes[ARGUMENT_CHARS_MAX];
    uint32_t words[ARGUMENT_CHARS_MAX];
} Probe;

void probe_decode(Probe *probe);

static inline void probe_init(Probe *probe, uint32_t name, Text argument, uint32_t mode) {
    probe->order = probe->hash = 0;
    probe->name = name;
    probe->mode = mode;
    probe->argument = argument;
    probe->generic = false;
    probe->narrow = argument.bytes;
    if (!argument.ascii)
        probe_decode(probe);
}

static inline void probe_of_key(Probe *probe, const Key *key) {
    probe_init(probe, key->name, key_text(key), key->mode);
    probe->order = key->order;
}

static inline uint32_t probe_word(const Probe *probe, unsigned word) {
    size_t at = (size_t)word - ARGUMENT_WORD;
    if (at < probe->narrow.len)
        return probe->argument.ascii ? probe->narrow.data[at] : probe->words[at];
    if (word < MODE_WORD)
        return word < ARGUMENT_WORD ? probe->name : ' ';
    if (word == MODE_WORD)
        return probe->mode;
    return (uint32_t)(word == ORDER_WORD ? probe->order >> 32 : probe->order);
}

static inline unsigned digit_of(uint32_t word, unsigned position) {
    return word << position % DIGITS_PER_WORD * 4 >> 28;
}

static inline unsigned probe_digit(const Probe *probe, unsigned position) {
    return digit_of(probe_word(probe, position / DIGITS_PER_WORD), position);
}

typedef struct {
    unsigned position; // END_POSITION if there is none.
    unsigned digit;    // The key's.
} Difference;

static inline Difference difference_in(unsigned word, uint32_t stored, uint32_t wanted) {
    unsigned position = word * DIGITS_PER_WORD + __builtin_clz(stored ^ wanted) / 4;
    return (Difference){position, digit_of(stored, position)};
}

Difference key_compare_characters(const Key *key, const Probe *probe, bool overlap);

// The first difference in the name or the argument. With `overlap`, a wildcard equals anything.
static inline Difference key_compare_argument(const Key *key, const Probe *probe, bool overlap) {
    Bytes stored = key_argument(key), wanted = probe->narrow;
    if (!key->ascii || !probe->argument.ascii || stored.len != wanted.len ||
        key->name != probe->name)
        return key_compare_characters(key, probe, overlap);
    size_t at = common_prefix(stored.data, wanted.data, stored.len);
    if (at == stored.len)
        return (Difference){.position = END_POSITION};
    return difference_in(ARGUMENT_WORD + at, stored.data[at], wanted.data[at]);
}

// What one such comparison costs.
static inline unsigned key_compare_ns(const Key *key) {
    return 20 + key->len / (key->ascii ? 4 : 2);
}

// Whether two arguments agree wherever neither has a wildcard.
bool texts_overlap(Text a, Text b);

// The first difference anywhere.
Difference key_compare(const Key *key, const Probe *probe);

// Of eight narrow characters, all the bits of those that are not wildcards.
static inline uint64_t fixed_bits(uint64_t narrow) {
    return ~((narrow >> 7 & narrow & EACH_BYTE(1)) * 0xFF);
}
