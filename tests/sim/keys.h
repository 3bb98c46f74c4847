// The arguments that owners lock, and when two of them overlap by docs/locks.md.
#pragma once

#include "common/base/buffer.h"

enum {
    NUMBERED_KEYS_MAX = 512
};

// No two of them overlap.
typedef struct {
    const char *const *arguments;
    unsigned count;
} Keys;

#define KEYS(...)                                                                                  \
    { (const char *const[]){__VA_ARGS__}, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *) }

typedef enum {
    SERIES_CONTENDED, // M000, M001 and so on.
    SERIES_BURST,     // N000.
    SERIES_HOARD,     // HOARD000, which is longer than any wildcard of the workers.
    SERIES_COUNT,
} Series;

Keys numbered_keys(Series series, unsigned first, unsigned count);

static inline Keys some_keys(Keys keys, unsigned first, unsigned count) {
    return (Keys){keys.arguments + first, count};
}

bool keys_overlap_argument(Keys keys, const char *argument);
bool keys_overlap(Keys one, Keys other);
// The one of `keys` that is exactly `argument`, or NULL.
const char *keys_spelling(Keys keys, Bytes argument);
