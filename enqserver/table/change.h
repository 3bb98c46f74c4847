// A change to a serving table. Its edits take effect at once, so that each lock of a request sees
// the ones before it. It then either commits, which writes the deltas, or leaves no trace.
#pragma once

#include "enqserver/table/layout.h"

// Makes an entry that was not found. It lasts only if a row names it when the change commits.
uint32_t change_add_entry(Table *table, Kind kind, Bytes text);
// `lifetime` may be NULL.
uint32_t change_add_owner(Table *table, Kind slot, Bytes id, uint32_t session, uint64_t identity,
                          const Lifetime *lifetime);
// Makes a row with the probe's key and no slot.
RowId change_add_row(Table *table, Probe *probe, uint32_t labels, bool founder, uint64_t now_s);
// Call it before anything of an existing row changes.
Row *change_edit(Table *table, RowId id);

// For a row that is added or being edited.
void change_raise_count(Table *table, RowId id, Kind slot, uint32_t owner, uint32_t by);
// Both edit the row. A count stops at 0, which empties its slot.
void change_lower_count(Table *table, RowId id, Kind slot, uint32_t by);
void change_clear_slots(Table *table, RowId id, unsigned slots);
// Takes effect at once, and is not undone by a rollback.
void change_detach_owner(Table *table, Kind slot, uint32_t owner);

// The rows that it has added or edited.
size_t change_edit_count(const Table *table);
RowId change_edited_row(const Table *table, size_t index);
// The row's token before this change; 0 if the change added it.
uint64_t change_token_before(const Table *table, RowId id);

void change_commit(Table *table);
void change_roll_back(Table *table);

// Tells the sessions of these slots, but for `except_session`, that they are losing the row.
// Unless it is `in_full`, they only count it.
void tell_sessions(Table *table, RowId id, unsigned slots, int notice_cause,
                   uint32_t except_session, bool in_full);
