// Builds the indexes from the records, a step at a time: first the rows with the entries that they
// name, then the free ids and the entries that no row names.
#include "enqserver/table/indexes.h"

enum {
    IDS_PER_STEP = 16 * KIB,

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

static void prefetch_from(const Table *table, RowId first) {
    RowId ids[TRIE_PREFETCH_KEYS];
    for (uint32_t i = 0; i < TRIE_PREFETCH_KEYS; i++)
        ids[i] = first + i;
    prefetch_rows(table, ids);
}

static bool adopt_row(Table *table, RowId id) {
    if (id % TRIE_PREFETCH_KEYS == 0)
        prefetch_from(table, id);
    Row *row = records_row_get(table->records, id);
    if (!row) {
        pool_give(&table->records->rows, id);
        return true;
    }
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

// A leftover stays a record, as in every other copy, until a later change deletes it with a delta.
static void sort_out_entry(Table *table, Kind kind, uint32_t id) {
    const Entry *entry = entry_at(table, kind, id);
    if (!entry->text)
        pool_give(&table->records->entries[kind].pool, id);
    else if (!entry->indexed)
        ids_push(&table->leftovers, entry_ref(kind, id));
}

TableIndexStatus table_index_step(Table *table) {
    unsigned section = table->index_cursor >> 32;
    uint32_t id = (uint32_t)table->index_cursor;
    for (size_t ids = 0; ids < IDS_PER_STEP && table->index_status == TABLE_INDEX_MORE; ids++) {
        Kind kind = section - STAGE_ENTRIES;
        Pool *pool =
            section == STAGE_ROWS ? &table->records->rows : &table->records->entries[kind].pool;
        id = pool_next(pool, id + 1);
        if (id >= pool_end(pool)) {
            id = 0;
            if (++section == STAGE_END)
                table->index_status = TABLE_INDEX_DONE;
        } else if (section != STAGE_ROWS) {
            sort_out_entry(table, kind, id);
        } else if (!adopt_row(table, id)) {
            table->index_status = TABLE_INDEX_INCONSISTENT;
        }
    }
    table->index_cursor = cursor_of(section, id);
    usage_changed(table);
    return table->index_status;
}
