// First come the rows with the entries that they name, then the entries that no row names. A row
// that a delta changes leaves the indexes, and comes back with the next step. Most rows live for a
// moment and pass their id on, so following a stream costs little more than applying it.
#include "enqserver/table/indexing.h"

#include "enqserver/table/keys.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/rows.h"
#include "enqserver/table/usage.h"

enum {
    SLICES_PER_STEP = 4, // No client waits for a server that is indexing.
    ROWS_AHEAD = 8,

    STAGE_ROWS = 0,
    STAGE_ENTRIES, // One for each kind.
    STAGE_END = STAGE_ENTRIES + KIND_COUNT,
};

static inline bool adopt_entry(Table *table, Kind kind, uint32_t id) {
    Dictionary *dictionary = &table->dictionaries[kind];
    const Entry *entry = entries_get(dictionary->entries, id);
    if (!entry || entry->indexed)
        return entry != NULL;
    if (dictionary_find(dictionary, entry_text(entry)))
        return false;
    dictionary_index(dictionary, id);
    index_entry(table, kind, id);
    return true;
}

static bool adopt_row(Table *table, RowId id) {
    Row *row = records_row_get(table->records, id);
    budget_spend(&table->budget, ITEM_READ_NS);
    if (!row || row->key.placement)
        return true;
    budget_spend(&table->budget, ROW_CHANGE_NS);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        if (row_entry(row, kind) && !adopt_entry(table, kind, row_entry(row, kind)))
            return false;
    if (row->backup && entry_at(table, KIND_UPDATE, row->owner[KIND_UPDATE])->session)
        return false;
    Probe probe;
    probe_of_key(&probe, &row->key);
    if (!index_row(table, id, row, &probe))
        return false;
    const uint32_t owner[SLOT_COUNT] = {row->owner[KIND_DIALOG], row->owner[KIND_UPDATE]};
    unsigned slots = row_slots(row);
    row->owner[KIND_DIALOG] = row->owner[KIND_UPDATE] = 0;
    EACH_SLOT (slot, slots)
        fill_slot(table, id, row, slot, owner[slot]);
    return true;
}

static void disown_row(Table *table, RowId id, Row *row) {
    Row whole = *row;
    EACH_SLOT (slot, row_slots(&whole))
        empty_slot(table, id, row, slot);
    unindex_row(table, id, row);
    whole.key.placement = 0;
    *row = whole;
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        if (row_entry(row, kind) && entry_at(table, kind, row_entry(row, kind))->uses == 0)
            unindex_entry(table, kind, row_entry(row, kind));
}

static void row_changes(RecordsWatcher *watcher, RowId id) {
    Table *table = (Table *)watcher;
    Row *row = records_row_get(table->records, id);
    if (row && row->key.placement)
        disown_row(table, id, row);
    id_set_add(&table->unindexed, id);
}

static void owner_detaches(RecordsWatcher *watcher, Kind slot, uint32_t owner) {
    owners_detach((Table *)watcher, slot, owner);
}

const RecordsWatcher indexing_watcher = {row_changes, owner_detaches};

// A leftover stays a record, as in every other copy, until a later change deletes it with a delta.
static void note_if_leftover(Table *table, Kind kind, uint32_t id) {
    const Entry *entry = entry_at(table, kind, id);
    budget_spend(&table->budget, ITEM_READ_NS);
    if (entry->exists && !entry->indexed)
        ids_push(&table->leftovers, entry_ref(kind, id));
}

// Returns false if the records are inconsistent.
static bool advance_cursor(Table *table) {
    unsigned stage = table->index_cursor >> 32;
    Kind kind = stage - STAGE_ENTRIES;
    const Records *records = table->records;
    const Pool *pool = stage == STAGE_ROWS ? &records->rows : &records->entries[kind].pool;
    uint32_t id = pool_next(pool, (uint32_t)table->index_cursor + 1);
    if (id >= pool_end(pool)) {
        table->index_cursor = cursor_of(stage + 1, 0);
        return true;
    }
    table->index_cursor = cursor_of(stage, id);
    if (stage != STAGE_ROWS) {
        note_if_leftover(table, kind, id);
        return true;
    }
    const Row *ahead = records_row_get(records, id + ROWS_AHEAD);
    if (ahead)
        keys_prefetch_row(table, ahead);
    return adopt_row(table, id);
}

TableIndexStatus table_index_step(Table *table) {
    budget_allow(&table->budget, SLICES_PER_STEP * (uint64_t)table->slice_ns);
    while (table->index_status != TABLE_INDEX_INCONSISTENT) {
        bool is_through = table->index_cursor == cursor_of(STAGE_END, 0);
        if (is_through && table->unindexed.ids.len == 0) {
            table->index_status = TABLE_INDEX_DONE;
            break;
        }
        if (budget_is_spent(&table->budget))
            return TABLE_INDEX_MORE;
        if (!(is_through ? adopt_row(table, id_set_pop(&table->unindexed)) : advance_cursor(table)))
            table->index_status = TABLE_INDEX_INCONSISTENT;
    }
    usage_changed(table);
    return table->index_status;
}
