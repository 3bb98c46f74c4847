// Finds what the indexes cannot find within a slice, by reading every row in memory order.
//
// One *round* serves many searches at once. The table changes between its slices, so the rows that
// change behind its cursor are read again. A search is resumed only at a moment when nothing is
// left to read for it, and what it has found is then exact.
#pragma once

#include "enqserver/table/id_set.h"
#include "enqserver/table/matcher.h"
#include "enqserver/table/search.h"

typedef struct {
    uint32_t lock;
    RowId row; // 0 if an earlier lock of the same search collides with it.
} Hit;

typedef struct Pattern Pattern;

typedef struct {
    TAILQ_HEAD(Searches, Search) waiting, in_round;
    Pattern *patterns; // NULL between rounds.
    uint32_t pattern_count;
    uint32_t built, compared; // The patterns that are in the matcher, and checked against it.
    Matcher matcher;
    RowId cursor;
    IdSet changed;
    bool has_enough; // One of the searches has.

    const Search *reporting;
    Buffer report;
    bool is_last_report;
} Scanner;

void scanner_init(Scanner *scanner, Slabs *slabs);
void scanner_free(Scanner *scanner);

void scanner_start(Scanner *scanner, Search *search, Sought sought);
// Sets the locks of `sought` to this one.
void scanner_start_for_key(Scanner *scanner, Search *search, Bytes name, Bytes argument,
                           Sought sought);
// Works until the budget is spent.
void scanner_step(Table *table);

static inline bool scanner_is_busy(const Scanner *scanner) {
    return scanner->patterns || !TAILQ_EMPTY(&scanner->waiting);
}

static inline void scanner_note_change(Scanner *scanner, RowId id) {
    if (id < scanner->cursor)
        id_set_add(&scanner->changed, id);
}

typedef struct {
    const Hit *hits; // By lock, and then oldest first. Valid until the table changes.
    size_t count;
} Findings;

// False unless this search is being resumed.
static inline bool scanner_findings(const Scanner *scanner, const Search *search,
                                    Findings *findings) {
    *findings = (Findings){(const Hit *)scanner->report.data, scanner->report.len / sizeof(Hit)};
    return search && scanner->reporting == search;
}
