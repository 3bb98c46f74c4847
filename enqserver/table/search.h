// A caller's place in a search that takes more than one slice.
#pragma once

#include "common/records/records.h"

#include <sys/queue.h>

typedef struct Row Row;
typedef struct Table Table;
typedef struct Search Search;

// What the table searches for. It borrows the locks until the search ends.
typedef struct {
    Enq__Lock *const *locks;
    uint32_t lock_count;
    // Whether a row that overlaps that lock is a hit.
    bool (*accept)(Table *table, const Search *search, uint32_t lock, const Row *row);
    // Whether two of the locks are a hit if they overlap. May be NULL.
    bool (*collide)(const Search *search, uint32_t earlier, uint32_t later);
    const void *subject;
    uint32_t enough; // It reports as soon as it has that many hits.
    bool goes_on;    // After such a report.
} Sought;

// Only `resume` and `context` are the caller's to set; the rest starts as zero.
struct Search {
    // The search has ended. Ask the table again from within this call, with the same Search.
    void (*resume)(void *context);
    void *context;

    bool is_running;
    bool is_in_round;
    TAILQ_ENTRY(Search) place;
    Sought sought;
    Enq__Lock *key; // Its own, if it looks for a single key.
    uint32_t first_pattern;
    Buffer hits;
    uint64_t awaited_census;
};

// Ends it, if it runs, without a call. It is then ready for another request, or to be freed.
void search_reset(Table *table, Search *search);
