// Copies of a table, made as replicas and files make them.
#pragma once

#include "enqserver/table/table.h"

// False if a delta is malformed.
bool apply_deltas(Records *records, Bytes deltas);
Records *copy_by_snapshot(const Records *records);
Records *copy_handed_over(const Records *records);
uint64_t recomputed_checksum(Records *records);
// A table over the records; NULL if they are inconsistent.
Table *index_fully(Records *records, uint64_t hash_key);
// Frees the table and its records.
void discard_table(Table *table);
