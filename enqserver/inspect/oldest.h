// Finds the oldest lock at no cost to requests. It keeps the oldest row of each stretch of row ids
// and rescans the stretches in turn, so in a large table the answer can lag by one round.
#pragma once

#include "common/records/records.h"

// A zeroed Oldest is ready. It may be used with one table after another.
typedef struct {
    RowId *by_stretch;
    size_t stretches;
    size_t next;
} Oldest;

void oldest_free(Oldest *oldest);
// Rescans one stretch.
void oldest_step(Oldest *oldest, const Records *records);
// Rescans about `rows` rows, which makes the answer exact for a table no larger than that.
void oldest_refresh(Oldest *oldest, const Records *records, size_t rows);
// False if it knows of no row.
bool oldest_row(const Oldest *oldest, const Records *records, RowView *row);
