#include "enqserver/table/keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// Key.placement. 0 is a row that is not indexed.
enum {
    PLACEMENT_YOUNG = 1,
    PLACEMENT_IN_TRIE,
    PLACEMENT_LEFT_OUT,
};

enum {
    // In a slice of the usual length: 4,096 young rows, and 16,384 in the trie of any name.
    SLICE_NS_PER_YOUNG_ROW = SLICE_NS / 4096,
    SLICE_NS_PER_TRIE_ROW = SLICE_NS / 16384,
    // A young row is placed once searches have spent twice this on reading it.
    YOUNG_READ_NS_MAX = 2 * TRIE_CHANGE_NS,
};

// A name's Entry.index.
typedef struct __attribute__((may_alias)) {
    TrieRef exact_rows, generic_rows;
    uint32_t in_trie, left_out; // Of its exact rows.
    uint32_t sees_wildcards;
} NameIndex;

static inline NameIndex *name_index(const Table *table, uint32_t name) {
    return (NameIndex *)entry_at(table, KIND_NAME, name)->index;
}

// ---- The hash index ----

static inline uint64_t hash_of(const Keys *keys, uint32_t name, Bytes argument) {
    return XXH3_64bits_withSeed(argument.data, argument.len, keys->hash_key + name);
}

static inline const Key *first_key(const Table *table, TrieRef set) {
    return &row_at(table, trie_first_leaf(&table->trie, set) & ~TRIE_LEAF)->key;
}

static uint64_t hash_of_set(const void *context, TrieRef set) {
    const Table *table = context;
    const Key *key = first_key(table, set);
    return hash_of(&table->keys, key->name, key_argument(key));
}

typedef struct {
    const Table *table;
    const Probe *probe;
} Lookup;

static inline bool has_probes_key(const void *context, TrieRef set) {
    const Lookup *lookup = context;
    const Key *key = first_key(lookup->table, set);
    Bytes argument = lookup->probe->argument.bytes;
    return key->name == lookup->probe->name && key->len == argument.len &&
           common_prefix(key_argument(key).data, argument.data, argument.len) == argument.len;
}

static inline TrieRef *find_set(Table *table, Probe *probe) {
    if (!probe->hash)
        probe->hash = hash_of(&table->keys, probe->name, probe->argument.bytes);
    return hash_index_find(&table->keys.exact, probe->hash, has_probes_key,
                           &(Lookup){table, probe});
}

TrieRef keys_find(Table *table, Probe *probe) {
    const TrieRef *set = probe->name ? find_set(table, probe) : NULL;
    return set ? *set : 0;
}

void keys_prefetch(Table *table, uint32_t name, Bytes argument) {
    __builtin_prefetch(
        hash_index_bucket(&table->keys.exact, hash_of(&table->keys, name, argument)));
}

void keys_init(Table *table, uint64_t hash_key) {
    Keys *keys = &table->keys;
    Slabs *slabs = &table->records->slabs;
    *keys = (Keys){.hash_key = hash_key, .young = id_set_of(slabs)};
    hash_index_init(&keys->exact, slabs, hash_of_set, table);
    hash_index_reserve(&keys->exact, table->records->row_count);
    wildcard_filter_init(&keys->wildcard_filter, slabs);
}

void keys_free(Table *table) {
    hash_index_free(&table->keys.exact);
    wildcard_filter_free(&table->keys.wildcard_filter);
    id_set_free(&table->keys.young);
}

// ---- The tries ----

static void put_in_trie(Table *table, RowId id, Row *row) {
    NameIndex *name = name_index(table, row->key.name);
    Probe probe;
    probe_of_key(&probe, &row->key);
    trie_insert(&table->trie, &name->exact_rows, &probe, id);
    name->in_trie++;
    row->key.placement = PLACEMENT_IN_TRIE;
    budget_spend(&table->budget, TRIE_CHANGE_NS);
}

static void start_backfill(Keys *keys) {
    keys->backfill_again = keys->backfill_cursor != 0;
    keys->backfill_cursor = MAX_OF(keys->backfill_cursor, 1);
}

static void note_wildcard(Table *table, NameIndex *name) {
    if (!name->sees_wildcards && name->left_out > 0)
        start_backfill(&table->keys);
    name->sees_wildcards = true;
}

// An id stays in the list when its row goes, because the next row will most likely take it.
static void place_young_row(Table *table, size_t index) {
    RowId id = id_set_take(&table->keys.young, index);
    Row *row = row_at(table, id);
    budget_spend(&table->budget, ITEM_READ_NS);
    if (row->key.placement != PLACEMENT_YOUNG)
        return;
    NameIndex *name = name_index(table, row->key.name);
    // A takeover does not wait for a large trie.
    bool is_due = name->sees_wildcards && table->index_status == TABLE_INDEX_DONE;
    if (is_due || name->in_trie < table->slice_ns / SLICE_NS_PER_TRIE_ROW) {
        put_in_trie(table, id, row);
        return;
    }
    name->left_out++;
    row->key.placement = PLACEMENT_LEFT_OUT;
    if (name->sees_wildcards)
        start_backfill(&table->keys);
}

// Placing a row that is about to go would only make room for the next.
static void place_if_it_lasts(Table *table, size_t index) {
    const Row *row = row_at(table, ids_at(&table->keys.young.ids, index));
    if (row->key.placement != PLACEMENT_YOUNG ||
        row_first_token(row) <= table->keys.survivors_token)
        place_young_row(table, index);
    else
        budget_spend(&table->budget, ITEM_READ_NS);
}

static void add_young_row(Table *table, RowId id) {
    Keys *keys = &table->keys;
    size_t count = ids_count(&keys->young.ids);
    if (count > table->slice_ns / SLICE_NS_PER_YOUNG_ROW)
        place_young_row(table, keys->next_victim++ % count);
    id_set_add(&keys->young, id);
}

bool keys_add(Table *table, RowId id, Row *row, Probe *probe) {
    Keys *keys = &table->keys;
    TrieRef *set = find_set(table, probe);
    if (!set)
        hash_index_add(&keys->exact, probe->hash, id | TRIE_LEAF);
    else if (!trie_insert(&table->trie, set, probe, id))
        return false;
    if (probe->generic) {
        NameIndex *name = name_index(table, row->key.name);
        trie_insert(&table->trie, &name->generic_rows, probe, id);
        wildcard_filter_add(&keys->wildcard_filter, id, probe);
        note_wildcard(table, name);
    } else if (!id_set_has(&keys->young, id)) {
        add_young_row(table, id);
    }
    row->key.placement = probe->generic ? PLACEMENT_IN_TRIE : PLACEMENT_YOUNG;
    return true;
}

void keys_remove(Table *table, RowId id, Row *row) {
    Probe probe;
    probe_of_key(&probe, &row->key);
    TrieRef *set = find_set(table, &probe);
    if (*set & TRIE_LEAF) {
        hash_index_remove(&table->keys.exact, probe.hash, *set);
    } else {
        trie_remove(&table->trie, set, &probe);
        budget_spend(&table->budget, TRIE_CHANGE_NS);
    }
    NameIndex *name = name_index(table, row->key.name);
    if (row->key.placement == PLACEMENT_IN_TRIE) {
        trie_remove(&table->trie, probe.generic ? &name->generic_rows : &name->exact_rows, &probe);
        budget_spend(&table->budget, TRIE_CHANGE_NS + (probe.generic ? 4 * row->key.len : 0));
        name->in_trie -= !probe.generic;
    }
    if (probe.generic)
        wildcard_filter_remove(&table->keys.wildcard_filter, id, &probe);
    name->left_out -= row->key.placement == PLACEMENT_LEFT_OUT;
    row->key.placement = 0;
}

static void backfill_some_rows(Table *table) {
    Keys *keys = &table->keys;
    RowId ids[TRIE_PREFETCH_KEYS];
    TrieRef roots[TRIE_PREFETCH_KEYS];
    const Key *wanted[TRIE_PREFETCH_KEYS];
    size_t count = 0;
    for (size_t i = 0; i < TRIE_PREFETCH_KEYS; i++, keys->backfill_cursor++) {
        const Row *row = records_row_get(table->records, keys->backfill_cursor);
        if (!row || row->key.placement != PLACEMENT_LEFT_OUT ||
            !name_index(table, row->key.name)->sees_wildcards)
            continue;
        ids[count] = keys->backfill_cursor;
        roots[count] = name_index(table, row->key.name)->exact_rows;
        wanted[count++] = &row->key;
    }
    budget_spend(&table->budget, TRIE_PREFETCH_KEYS * ITEM_READ_NS);
    trie_prefetch(&table->trie, roots, wanted, count);
    for (size_t i = 0; i < count; i++) {
        name_index(table, wanted[i]->name)->left_out--;
        put_in_trie(table, ids[i], row_at(table, ids[i]));
    }
    if (keys->backfill_cursor >= pool_end(&table->records->rows)) {
        keys->backfill_cursor = keys->backfill_again;
        keys->backfill_again = false;
    }
}

void keys_step(Table *table) {
    Keys *keys = &table->keys;
    while (keys_have_work(keys) && !budget_is_spent(&table->budget)) {
        keys->to_place = MIN_OF(keys->to_place, ids_count(&keys->young.ids));
        if (keys->to_place > 0)
            place_if_it_lasts(table, --keys->to_place);
        else if (keys->backfill_cursor != 0)
            backfill_some_rows(table);
    }
}

// ---- Searching ----

static void read_young_rows(Table *table, Query *query) {
    Keys *keys = &table->keys;
    size_t count = ids_count(&keys->young.ids);
    uint64_t before_ns = table->budget.spent_ns;
    query_read_items(query, &table->records->rows, &keys->young.ids, PLACEMENT_YOUNG);
    keys->young_read_ns += table->budget.spent_ns - before_ns;
    if (keys->young_read_ns > count * YOUNG_READ_NS_MAX) {
        keys->young_read_ns = 0;
        keys->to_place = count;
        keys->survivors_token = keys->placed_at_token;
        keys->placed_at_token = table->records->last_token;
    }
}

bool keys_search_overlapping(Table *table, TrieRef same, Query *query) {
    const Probe *probe = query->probe;
    if (!probe->name)
        return true;
    NameIndex *name = name_index(table, probe->name);
    if (!probe->generic)
        trie_search(&table->trie, same, MATCH_ALL, query);
    if (name->generic_rows && wildcards_matter(&table->keys.wildcard_filter, probe))
        trie_search(&table->trie, name->generic_rows, MATCH_OVERLAP, query);
    if (!probe->generic)
        return query->has_enough || !query->is_cut_short;
    trie_search(&table->trie, name->exact_rows, MATCH_OVERLAP, query);
    if (query_goes_on(query))
        read_young_rows(table, query);
    // A trie is of no use to a search that has enough without it, or that it cannot make short.
    if (query_goes_on(query))
        note_wildcard(table, name);
    return query->has_enough || (!query->is_cut_short && name->left_out == 0);
}
