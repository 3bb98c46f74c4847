// Changes to more rows than a slice can take: a release, a session's end, a hand-over, a promotion.
//
// A replicated Mark makes the whole change take effect at once, and the rows are swept afterwards.
// Until then, requests see through what the sweep is yet to take away. Only a request that presents
// one of the marked owners, or asks for one of its own rows that the sweep will change, is put off.
#pragma once

#include "common/records/mark.h"
#include "enqserver/table/layout.h"

// Takes up the marks that the records hold, in place of any that it knew.
void sweeps_load(Table *table);
void sweeps_unload(Table *table);
// Records the mark, which is in force from now on.
void sweeps_add(Table *table, const Mark *mark);
// Sweeps until the budget is spent.
void sweeps_step(Table *table);
bool sweeps_have_work(const Sweeps *sweeps);

// Whether a request that presents this owner must wait for a sweep.
bool owner_is_marked(Table *table, Kind slot, Bytes id);
bool row_is_marked_handed_over(Table *table, const Row *row);
// The row's slots that no release or session's end has emptied.
unsigned row_unreleased_slots(Table *table, const Row *row);
unsigned sweeps_live_slots(Table *table, const Row *row);

// Whether a promotion may yet sweep some of its rows. Says so, too, when the budget runs out.
bool may_have_promoted_rows(Table *table, Kind slot, const Entry *owner);

// The slots that the row has for clients.
static inline unsigned row_live_slots(Table *table, const Row *row) {
    return table->sweeps.count > 0 ? sweeps_live_slots(table, row) : row_slots(row);
}

static inline bool owners_are_marked(Table *table, const Bytes *ids) {
    return table->sweeps.count > 0 && (owner_is_marked(table, KIND_DIALOG, ids[KIND_DIALOG]) ||
                                       owner_is_marked(table, KIND_UPDATE, ids[KIND_UPDATE]));
}
