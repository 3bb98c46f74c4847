// Ranks the owners, users and names by their rows, for `top` and for the history of overflows. A
// census reads every entry, so in a large table it takes many slices.
#pragma once

#include "enqserver/table/layout.h"

void census_free(Table *table);
// The overflow enters the history when a census has ended.
void census_record_overflow(Table *table, Enq__Result result, Bytes owner, uint64_t now_s);
bool census_is_running(const Table *table);
// Works until the budget is spent.
void census_step(Table *table);
