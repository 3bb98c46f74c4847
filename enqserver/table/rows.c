#include "enqserver/table/rows.h"

#include "enqserver/table/keys.h"
#include "enqserver/table/owners.h"

static size_t entry_cost(const Table *table, Kind kind, uint32_t id) {
    size_t outside = entry_blob_bytes(entry_at(table, kind, id));
    size_t cost = ENTRY_COST_BYTES + (outside > 0 ? blob_cost(outside) : 0);
    return kind == KIND_LABELS ? 2 * cost : cost; // Labels may bring a user.
}

static inline size_t row_cost(const Row *row) {
    size_t cost = ROW_COST_BYTES + (mode_is_shared(row->key.mode) ? SHARED_ROW_EXTRA_BYTES : 0);
    return row->key.len > KEY_INLINE_BYTES ? cost + blob_cost(row->key.len) : cost;
}

static inline size_t quota_cost(const Table *table, const Row *row) {
    if (!row->founder)
        return row_cost(row);
    return row_cost(row) + entry_cost(table, KIND_NAME, row->key.name) +
           entry_cost(table, KIND_LABELS, row->labels);
}

// Its id in Table.users.
static inline uint32_t *user_of(const Table *table, uint32_t labels) {
    return &entry_at(table, KIND_LABELS, labels)->index[0];
}

void index_entry(Table *table, Kind kind, uint32_t id) {
    Entry *entry = entry_at(table, kind, id);
    table->held_bytes += entry_cost(table, kind, id);
    if (kind <= KIND_UPDATE) {
        owners_add(table, kind, id, entry_cost(table, kind, id));
        return;
    }
    memset(entry->index, 0, sizeof entry->index);
    if (kind == KIND_LABELS) {
        Bytes user = label_of(entry_text(entry), LABEL_USER);
        uint32_t known = text_set_find(&table->users, user);
        *user_of(table, id) = known ? known : dictionary_add(&table->users.dictionary, user);
    }
}

void unindex_entry(Table *table, Kind kind, uint32_t id) {
    table->held_bytes -= entry_cost(table, kind, id);
    if (kind <= KIND_UPDATE)
        owners_remove(table, kind, id);
    dictionary_unindex(&table->dictionaries[kind], id);
}

bool index_row(Table *table, RowId id, Row *row, Probe *probe) {
    entry_at(table, KIND_NAME, row->key.name)->uses++;
    entry_at(table, KIND_LABELS, row->labels)->uses++;
    text_set_at(&table->users, *user_of(table, row->labels))->uses++;
    return keys_add(table, id, row, probe);
}

void unindex_row(Table *table, RowId id, Row *row) {
    keys_remove(table, id, row);
    entry_at(table, KIND_NAME, row->key.name)->uses--;
    entry_at(table, KIND_LABELS, row->labels)->uses--;
    text_set_unuse(&table->users, *user_of(table, row->labels));
}

void fill_slot(Table *table, RowId id, Row *row, Kind slot, uint32_t owner) {
    if (!row_slots(row)) {
        table->held_rows++;
        table->held_bytes += row_cost(row);
    }
    owners_add_row(table, id, row, slot, owner, quota_cost(table, row));
}

void empty_slot(Table *table, RowId id, Row *row, Kind slot) {
    owners_remove_row(table, id, row, slot, quota_cost(table, row));
    if (slot == KIND_UPDATE)
        row->backup = false;
    if (!row_slots(row)) {
        table->held_rows--;
        table->held_bytes -= row_cost(row);
    }
}
