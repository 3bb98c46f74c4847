// Ends the owners whose time is up, and keeps the table's clock.
//
// The owners stand in a timing wheel, so a million cost no more each than ten. A renewal leaves an
// owner where it is: it moves when its bucket comes up.
#pragma once

#include "enqserver/table/layout.h"

// For an indexed owner with a lifetime.
void expiry_add(Table *table, uint32_t owner);
void expiry_remove(Table *table, uint32_t owner);

// Goes on from the recorded clock.
void expiry_begin(Table *table);
// Records the clock, unless it was recorded lately.
void expiry_record_clock(Table *table);
bool expiry_has_work(const Table *table);
void expiry_step(Table *table);
