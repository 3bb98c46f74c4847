// The mirror: deltas for a table of only the durable slots, which are those of detached owners.
// The backup file holds that table.
#pragma once

#include "common/records/layout.h"

// A row that is still being copied may lack an owner. The snapshot then sets the row again.
static inline unsigned row_durable_slots(const Records *records, const Row *row) {
    unsigned slots = 0;
    EACH_SLOT (slot, row_slots(row)) {
        const Entry *owner = entries_get(&records->entries[slot], row->owner[slot]);
        slots |= (unsigned)(owner && !owner->session) << slot;
    }
    return slots;
}

void mirror_entry(const Mirror *mirror, Kind kind, uint32_t id, const Entry *entry);
// For a row that is or was durable. `row` is NULL if it is gone.
void mirror_row(Mirror *mirror, const Records *records, RowId id, const Row *row);
// Call before the mark changes. Empty bytes delete it.
void mirror_mark(Mirror *mirror, const Records *records, uint32_t id, Bytes packed);
