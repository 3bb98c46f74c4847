// Finds rows by their key.
//
// Every row is in a hash index by name and argument, which is all that an exact lock needs. For
// wildcards, each name has a trie of its generic rows and one of its exact rows. Most exact rows
// never enter theirs: they start *young*, in a short list that searches read, and are gone before
// they are placed. And a large name that has seen no wildcard leaves its further rows out, until
// one is searched for and the *backfill* puts them in.
#pragma once

#include "enqserver/table/layout.h"

void keys_init(Table *table, uint64_t hash_key);
void keys_free(Table *table);

// `probe` is the row's key. False if another row has the same key, its order included.
bool keys_add(Table *table, RowId id, Row *row, Probe *probe);
void keys_remove(Table *table, RowId id, Row *row);

// The set of the rows with the probe's name and argument; 0 if there is none.
TrieRef keys_find(Table *table, Probe *probe);
// Readies the cache for finding, adding or removing a row.
void keys_prefetch(Table *table, uint32_t name, Bytes argument);

static inline void keys_prefetch_row(Table *table, const Row *row) {
    keys_prefetch(table, row->key.name, key_argument(&row->key));
}

// Runs the query over the rows that overlap its probe; `same` is what keys_find says of that.
// Returns false if it has neither seen them all nor enough.
bool keys_search_overlapping(Table *table, TrieRef same, Query *query);

// Places young rows and backfills, until the budget is spent.
void keys_step(Table *table);

static inline bool keys_have_work(const Keys *keys) {
    return keys->to_place > 0 || keys->backfill_cursor != 0;
}
