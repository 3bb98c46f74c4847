#include "enqserver/table/matcher.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    CLASSES = 64,
    WILDCARD_CLASS = CLASSES,
    NAME_POSITION = MATCHER_POSITIONS - 1,
};

static inline uint64_t *bitmap_of(const Matcher *matcher, unsigned position, unsigned class) {
    return matcher->bitmaps + (size_t)(position * (CLASSES + 1) + class) * matcher->words;
}

static inline unsigned class_at(unsigned position, uint8_t name_class, Bytes narrow) {
    if (position == NAME_POSITION)
        return name_class;
    uint8_t character = position < narrow.len ? narrow.data[position] : ' ';
    return character == NARROW_WILDCARD ? WILDCARD_CLASS : character % CLASSES;
}

void matcher_init(Matcher *matcher, uint32_t pattern_count) {
    *matcher =
        (Matcher){.words = (pattern_count + 63) / 64, .plan = {NAME_POSITION}, .plan_len = 1};
    matcher->bitmaps =
        allocate_zeroed(sizeof(uint64_t) * MATCHER_POSITIONS * (CLASSES + 1) * matcher->words);
}

void matcher_free(Matcher *matcher) {
    free(matcher->bitmaps);
    matcher->bitmaps = NULL;
}

uint8_t matcher_class_of_name(Bytes name) {
    unsigned hash = 0;
    for (size_t i = 0; i < name.len; i++)
        hash = hash * 37 + name.data[i];
    return hash % CLASSES;
}

void matcher_add(Matcher *matcher, uint32_t pattern, Bytes name, const Probe *probe) {
    uint64_t bit = (uint64_t)1 << pattern % 64;
    uint8_t name_class = matcher_class_of_name(name);
    matcher->present[pattern / 64] |= bit;
    for (unsigned position = 0; position < MATCHER_POSITIONS; position++) {
        unsigned class = class_at(position, name_class, probe->narrow);
        bitmap_of(matcher, position, class)[pattern / 64] |= bit;
        // One blank after the end tells the pattern from longer keys.
        if (class != WILDCARD_CLASS && position <= probe->narrow.len && position != NAME_POSITION &&
            !matcher->is_planned[position]) {
            matcher->is_planned[position] = true;
            matcher->plan[matcher->plan_len++] = position;
        }
    }
}

void matcher_remove(Matcher *matcher, uint32_t pattern) {
    matcher->present[pattern / 64] &= ~((uint64_t)1 << pattern % 64);
}

bool matcher_match(Matcher *matcher, uint8_t name_class, Bytes narrow, uint64_t *left,
                   uint64_t *spent_ns) {
    uint32_t words = matcher->words;
    const uint64_t *before = matcher->present;
    for (uint32_t step = 0; step < matcher->plan_len; step++) {
        uint8_t position = matcher->plan[step];
        unsigned class = class_at(position, name_class, narrow);
        if (class == WILDCARD_CLASS)
            continue;
        const uint64_t *equal = bitmap_of(matcher, position, class);
        const uint64_t *loose = bitmap_of(matcher, position, WILDCARD_CLASS);
        uint64_t any = 0;
        for (uint32_t word = 0; word < words; word++)
            any |= left[word] = before[word] & (equal[word] | loose[word]);
        before = left;
        *spent_ns += 2 + words / 2;
        if (any)
            continue;
        matcher->plan[step] = matcher->plan[step - (step > 0)];
        matcher->plan[step - (step > 0)] = position;
        return false;
    }
    return true;
}
