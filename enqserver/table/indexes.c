#include "enqserver/table/indexes.h"

enum {
    FIRST_HOLDING_CAPACITY = 6,
    NEIGHBOUR_TAIL_BYTES = 3,
};

static size_t entry_cost(const Table *table, Kind kind, uint32_t id) {
    size_t text = blob_cost(entry_at(table, kind, id)->len);
    if (kind <= KIND_UPDATE)
        return OWNER_COST_BYTES - blob_cost(0) + text;
    size_t cost = sizeof(Entry) + 3 * sizeof(uint32_t) + text;
    return kind == KIND_LABELS ? 2 * cost : cost; // Labels may bring a user.
}

static inline size_t row_cost(const Row *row) {
    size_t cost = ROW_COST_BYTES + (mode_is_shared(row->key.mode) ? TRIE_UNIT_BYTES : 0);
    return row->key.len > KEY_INLINE_BYTES ? cost + blob_cost(row->key.len) : cost;
}

static inline size_t quota_cost(const Table *table, const Row *row) {
    if (!row->founder)
        return row_cost(row);
    return row_cost(row) + entry_cost(table, KIND_NAME, row->key.name) +
           entry_cost(table, KIND_LABELS, row->labels);
}

static Holding *holding_of(const Table *table, EntryRef owner) {
    return holding_at(table, ref_kind(owner), ref_id(owner));
}

static void index_owner(Table *table, Kind slot, uint32_t owner) {
    Holding *holding = pool_reach(&table->holdings[slot], owner);
    *holding =
        (Holding){.rows = blob_take(&table->records->blobs, FIRST_HOLDING_CAPACITY * sizeof(RowId)),
                  .capacity = FIRST_HOLDING_CAPACITY};
    uint32_t session = entry_at(table, slot, owner)->session;
    if (!session)
        return;
    EntryRef *first = pool_reach(&table->session_owners, session);
    holding->next = *first;
    if (*first)
        holding_of(table, *first)->previous = entry_ref(slot, owner);
    *first = entry_ref(slot, owner);
}

void detach_owner(Table *table, Kind slot, uint32_t owner) {
    Entry *entry = entry_at(table, slot, owner);
    if (!entry->session)
        return;
    const Holding *holding = holding_at(table, slot, owner);
    if (holding->previous)
        holding_of(table, holding->previous)->next = holding->next;
    else
        *POOL_AT(&table->session_owners, EntryRef, entry->session) = holding->next;
    if (holding->next)
        holding_of(table, holding->next)->previous = holding->previous;
    entry->session = 0;
}

void index_entry(Table *table, Kind kind, uint32_t id) {
    table->held_bytes += entry_cost(table, kind, id);
    Entry *entry = entry_at(table, kind, id);
    if (kind <= KIND_UPDATE) {
        index_owner(table, kind, id);
    } else if (kind == KIND_LABELS) {
        Bytes user = label_of(entry_text(entry), LABEL_USER);
        entry->value = dictionary_find(&table->users, user);
        if (!entry->value)
            entry->value = dictionary_add(&table->users, user);
    }
}

void unindex_entry(Table *table, Kind kind, uint32_t id) {
    table->held_bytes -= entry_cost(table, kind, id);
    if (kind > KIND_UPDATE)
        return;
    detach_owner(table, kind, id);
    Holding *holding = holding_at(table, kind, id);
    blob_give(&table->records->blobs, holding->rows, holding->capacity * sizeof(RowId));
    holding->rows = NULL;
}

bool index_row(Table *table, RowId id, const Row *row, const Probe *probe) {
    TrieRef *root = rows_named(table, row->key.name);
    unsigned agreed = trie_insert(&table->trie, root, probe, id);
    table->argument_count += agreed < MODE_POSITION;
    if (probe->generic)
        wildcard_filter_add(&table->wildcard_filter, id, probe);
    ++*entry_uses(table, KIND_NAME, row->key.name);
    ++*entry_uses(table, KIND_LABELS, row->labels);
    ++*dictionary_uses(&table->users, entry_at(table, KIND_LABELS, row->labels)->value);
    return agreed != END_POSITION;
}

void unindex_row(Table *table, RowId id, const Row *row) {
    Probe probe;
    probe_of_key(&probe, &row->key);
    TrieRef *root = rows_named(table, row->key.name);
    table->argument_count -= trie_remove(&table->trie, root, &probe) < MODE_POSITION;
    if (probe.generic)
        wildcard_filter_remove(&table->wildcard_filter, id, &probe);
    --*entry_uses(table, KIND_NAME, row->key.name);
    --*entry_uses(table, KIND_LABELS, row->labels);
    dictionary_unuse(&table->users, entry_at(table, KIND_LABELS, row->labels)->value);
}

static bool are_neighbours(const Key *a, const Key *b) {
    return a->name == b->name && a->len == b->len &&
           common_prefix(key_argument(a).data, key_argument(b).data, a->len) +
                   NEIGHBOUR_TAIL_BYTES >=
               a->len;
}

void prefetch_rows(const Table *table, const RowId *ids) {
    if (are_neighbours(&row_at(table, ids[0])->key,
                       &row_at(table, ids[TRIE_PREFETCH_KEYS - 1])->key))
        return; // They share their way.
    TrieRef roots[TRIE_PREFETCH_KEYS];
    const Key *keys[TRIE_PREFETCH_KEYS];
    for (size_t i = 0; i < TRIE_PREFETCH_KEYS; i++) {
        keys[i] = &row_at(table, ids[i])->key;
        const Entry *name = entries_get(&table->records->entries[KIND_NAME], keys[i]->name);
        roots[i] = name ? name->value : 0;
    }
    trie_prefetch(&table->trie, roots, keys, TRIE_PREFETCH_KEYS);
}

static void resize_holding(Table *table, Holding *holding, uint32_t capacity) {
    holding->rows = blob_resize(&table->records->blobs, holding->rows,
                                holding->capacity * sizeof(RowId), capacity * sizeof(RowId));
    holding->capacity = capacity;
}

static void add_shared_row(Table *table, Holding *holding, RowId id, const Row *row) {
    Probe probe;
    probe_of_key(&probe, &row->key);
    trie_insert(&table->shared_trie, &holding->shared_rows, &probe, id);
}

static void remove_shared_row(Table *table, Holding *holding, const Row *row) {
    Probe probe;
    probe_of_key(&probe, &row->key);
    trie_remove(&table->shared_trie, &holding->shared_rows, &probe);
}

void fill_slot(Table *table, RowId id, Row *row, Kind slot, uint32_t owner) {
    if (!row_slots(row)) {
        table->held_rows++;
        table->held_bytes += row_cost(row);
    }
    Holding *holding = holding_at(table, slot, owner);
    uint32_t place = (*entry_uses(table, slot, owner))++;
    if (place == holding->capacity)
        resize_holding(table, holding, place == FIRST_HOLDING_CAPACITY ? 16 : place * 2);
    holding->rows[place] = id;
    holding->bytes += quota_cost(table, row);
    holding->handed_over += slot_is_handed_over(row, slot);
    row->owner[slot] = owner;
    row->place[slot] = place;
    if (mode_is_shared(row->key.mode))
        add_shared_row(table, holding, id, row);
}

void empty_slot(Table *table, Row *row, Kind slot) {
    Holding *holding = holding_at(table, slot, row->owner[slot]);
    uint32_t left = --*entry_uses(table, slot, row->owner[slot]);
    RowId moved = holding->rows[left];
    holding->rows[row->place[slot]] = moved;
    row_at(table, moved)->place[slot] = row->place[slot];
    if (holding->capacity > 64 && left < holding->capacity / 4)
        resize_holding(table, holding, holding->capacity / 2);
    holding->bytes -= quota_cost(table, row);
    if (slot_is_handed_over(row, slot)) {
        holding->handed_over--;
        row->backup = false;
    }
    if (mode_is_shared(row->key.mode))
        remove_shared_row(table, holding, row);
    row->owner[slot] = 0;
    if (!row_slots(row)) {
        table->held_rows--;
        table->held_bytes -= row_cost(row);
    }
}
