// Copies of a table, made as replicas and files make them.
#pragma once

#include "common/table/table.h"

// False if a delta is malformed.
bool apply_deltas(Table *table, Bytes deltas);
// Neither is indexed.
Table *copy_by_snapshot(const Table *table, uint64_t hash_key);
Table *copy_handed_over(const Table *table, uint64_t hash_key);
TableIndexStatus index_fully(Table *table);
