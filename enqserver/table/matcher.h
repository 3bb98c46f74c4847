// Tells which of many patterns a key may overlap, 64 patterns in one operation.
//
// For each position and each class of character, a bitmap has the patterns that allow it there. A
// few positions nearly always rule out every pattern. The caller compares those that are left.
#pragma once

#include "enqserver/table/probe.h"

enum {
    MATCHER_PATTERNS_MAX = 2048,
    MATCHER_POSITIONS = ARGUMENT_CHARS_MAX + 1, // The last stands for the name.
};

typedef struct {
    uint32_t words; // Of each bitmap.
    uint64_t *bitmaps;
    uint64_t present[MATCHER_PATTERNS_MAX / 64];
    // The positions at which some pattern has a character. Those that rule keys out move forward.
    uint8_t plan[MATCHER_POSITIONS];
    bool is_planned[MATCHER_POSITIONS];
    uint32_t plan_len;
} Matcher;

void matcher_init(Matcher *matcher, uint32_t pattern_count);
void matcher_free(Matcher *matcher);
void matcher_add(Matcher *matcher, uint32_t pattern, Bytes name, const Probe *probe);
void matcher_remove(Matcher *matcher, uint32_t pattern);

uint8_t matcher_class_of_name(Bytes name);
// Sets a bit in `left` for each pattern that may overlap, and returns false if there is none.
// `narrow` is as in a Probe. Adds what it costs to *spent_ns.
bool matcher_match(Matcher *matcher, uint8_t name_class, Bytes narrow, uint64_t *left,
                   uint64_t *spent_ns);
