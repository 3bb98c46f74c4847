// A table's life.
#include "enqserver/table/layout.h"

#include <stdlib.h>

Table *table_new(Records *records, uint64_t hash_key) {
    REQUIRE(!records->is_indexed);
    records->is_indexed = true;
    Table *table = allocate_zeroed(sizeof *table);
    table->records = records;
    table->session_owners.item_size = sizeof(EntryRef);
    EACH_SLOT (slot, BOTH_SLOTS)
        table->holdings[slot].item_size = sizeof(Holding);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_init(&table->dictionaries[kind], &records->entries[kind], hash_key);
    entries_init(&table->user_entries, &records->blobs);
    dictionary_init(&table->users, &table->user_entries, hash_key);
    wildcard_filter_init(&table->wildcard_filter);
    trie_init(&table->trie, &records->rows);
    trie_init(&table->shared_trie, &records->rows);
    return table;
}

void table_free(Table *table) {
    if (!table)
        return;
    EACH_SLOT (slot, BOTH_SLOTS) {
        POOL_EACH (&table->holdings[slot], owner)
            if (holding_at(table, slot, owner)->rows)
                free(holding_at(table, slot, owner)->rows);
        pool_free(&table->holdings[slot]);
    }
    wildcard_filter_free(&table->wildcard_filter);
    trie_free(&table->trie);
    trie_free(&table->shared_trie);
    pool_free(&table->session_owners);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_free(&table->dictionaries[kind]);
    dictionary_free(&table->users);
    entries_free(&table->user_entries);
    buffer_free(&table->leftovers);
    buffer_free(&table->change.edits);
    buffer_free(&table->change.histories);
    buffer_free(&table->change.idle_owners);
    buffer_free(&table->change.promoted_away);
    buffer_free(&table->found);
    buffer_free(&table->parsed_locks);
    arena_free(&table->scratch);
    free(table);
}

Records *table_records(const Table *table) {
    return table->records;
}
