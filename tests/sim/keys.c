#include "tests/sim/keys.h"

#include "common/base/memory.h"
#include "proto/libenq/enq.h"

#include <stdio.h>

Keys numbered_keys(Series series, unsigned first, unsigned count) {
    static const char *const PREFIXES[SERIES_COUNT] = {"M", "N", "HOARD"};
    static char texts[SERIES_COUNT][NUMBERED_KEYS_MAX][sizeof "HOARD000"];
    static const char *arguments[SERIES_COUNT][NUMBERED_KEYS_MAX];
    REQUIRE(first + count <= NUMBERED_KEYS_MAX);
    for (unsigned index = first; index < first + count; index++) {
        if (arguments[series][index])
            continue;
        snprintf(texts[series][index], sizeof texts[0][0], "%.5s%03u", PREFIXES[series],
                 index % NUMBERED_KEYS_MAX);
        arguments[series][index] = texts[series][index];
    }
    return (Keys){&arguments[series][first], count};
}

// The simulator's arguments are ASCII but for the wildcard, and go on with blanks for ever.
static char take_character(const char **text) {
    char character = **text;
    if (character == '\0')
        return ' ';
    *text += character == ENQ_WILDCARD[0] ? strlen(ENQ_WILDCARD) : 1;
    return character;
}

static bool arguments_overlap(const char *one, const char *other) {
    while (*one || *other) {
        char left = take_character(&one), right = take_character(&other);
        if (left != right && left != ENQ_WILDCARD[0] && right != ENQ_WILDCARD[0])
            return false;
    }
    return true;
}

bool keys_overlap_argument(Keys keys, const char *argument) {
    for (unsigned index = 0; index < keys.count; index++)
        if (arguments_overlap(keys.arguments[index], argument))
            return true;
    return false;
}

bool keys_overlap(Keys one, Keys other) {
    for (unsigned index = 0; index < one.count; index++)
        if (keys_overlap_argument(other, one.arguments[index]))
            return true;
    return false;
}

const char *keys_spelling(Keys keys, Bytes argument) {
    for (unsigned index = 0; index < keys.count; index++)
        if (bytes_equal(argument, bytes_of_string(keys.arguments[index])))
            return keys.arguments[index];
    return NULL;
}
