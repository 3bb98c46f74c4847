// The benchmark's keys and owners. They depend only on the seed, so the load generator for another
// system can send the very same ones.
#pragma once

#include "proto/libenq/enq.h"

#include <stdbool.h>

enum {
    OWNER_CHARS = 24,
    OWNER_SIZE = OWNER_CHARS + 1,
    HELD_LOCKS_PER_OWNER = 4,
    HELD_STREAM = 99999, // The locks that stay. Each connection's stream has its own number.
    UNIQUE_DIGITS = 20,  // A run of this many scattered digits never repeats.
    TRAILING_WILDCARDS = 4,
};

typedef struct {
    // Of the arguments. A run of ? is scattered digits, a run of # counts up, and the % tell seeds
    // and streams apart.
    const char *pattern;
    uint32_t seed;
    uint32_t generic_every; // One key in this many ends in wildcards; 0 for none.
} Workload;

typedef struct {
    size_t start, length;
} Span;

// One stream of keys, at its current key.
typedef struct {
    uint64_t serial; // Differs for each seed, stream and key.
    uint32_t generic_every;
    size_t length; // Without wildcards.
    Span counted, scattered;
    char text[ENQ_ARGUMENT_SIZE + 2 * TRAILING_WILDCARDS];
} Key;

// The pattern of the keys "scattered", "prefixed" or "ascending"; otherwise NULL.
const char *workload_pattern(const char *keys);
// Whether wildcards can replace the end of a key, and overlap no other key.
bool workload_allows_generic(const char *pattern);

void key_start(Key *key, const Workload *workload, uint32_t stream);
void key_advance(Key *key);
// An owner of its own for each serial. It adds no NUL.
void owner_write(char owner[OWNER_CHARS], uint64_t serial);
