// Copies of a table, made as replicas and files make them.
#pragma once

#include "enqserver/table/table.h"

Records *table_records(const Table *table);
// False if a delta is malformed.
bool apply_deltas(Records *records, Bytes deltas);
Records *copy_by_snapshot(const Records *records);
Records *copy_durable(const Records *records);
uint64_t recomputed_checksum(Records *records);
// A table over the records; NULL if they are inconsistent.
Table *index_fully(Records *records, uint64_t hash_key);
// Frees the table and its records.
void discard_table(Table *table);

// Makes the attempt as a server does: again and again while it is put off, with the table's work
// in between. It returns false if it was put off.
void until_answered(Table *table, bool (*attempt)(void *context, Search *search), void *context);
// Each of these asks until it has an answer. The lock passes the queue by.
Verdict lock_now(Table *table, const Caller *caller, const Enq__LockRequest *request);
Verdict check_token_now(Table *table, const Enq__TokenCheck *check);
void top_now(Table *table, size_t count, Enq__Overflow *top, Arena *arena);
void each_overlapping_now(Table *table, Bytes name, Bytes argument,
                          void (*visit)(void *context, const RowView *row), void *context);
void finish_work(Table *table);
