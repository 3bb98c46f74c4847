// A table's life, and the work that it does between requests.
#include "enqserver/table/census.h"
#include "enqserver/table/expiry.h"
#include "enqserver/table/indexing.h"
#include "enqserver/table/keys.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/rows.h"
#include "enqserver/table/sweeps.h"

#include <stdlib.h>

Table *table_new(Records *records, uint64_t hash_key) {
    REQUIRE(!records->watcher);
    Slabs *slabs = &records->slabs;
    Table *table = allocate_zeroed(sizeof *table);
    table->watcher = indexing_watcher;
    records->watcher = &table->watcher;
    table->records = records;
    table->slice_ns = SLICE_NS;
    table->unindexed = id_set_of(slabs);
    table->holdings = pool_of(sizeof(Holding), slabs);
    table->sessions = pool_of(sizeof(SessionOwners), slabs);
    table->identity_accounts = pool_of(sizeof(Account), slabs);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_init(&table->dictionaries[kind], &records->entries[kind], slabs, hash_key);
    text_set_init(&table->identities, slabs, &records->blobs, hash_key);
    text_set_init(&table->users, slabs, &records->blobs, hash_key);
    EACH_SLOT (slot, BOTH_SLOTS)
        text_set_init(&table->sweeps.owners[slot], slabs, &records->blobs, hash_key);
    TAILQ_INIT(&table->sweeps.all);
    TAILQ_INIT(&table->sweeps.promotions);
    trie_init(&table->trie, &records->rows, slabs);
    keys_init(table, hash_key);
    scanner_init(&table->scanner, slabs);
    return table;
}

void table_free(Table *table) {
    if (!table)
        return;
    sweeps_unload(table);
    EACH_SLOT (slot, BOTH_SLOTS)
        text_set_free(&table->sweeps.owners[slot]);
    scanner_free(&table->scanner);
    census_free(table);
    keys_free(table);
    owners_free(table);
    trie_free(&table->trie);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_free(&table->dictionaries[kind]);
    text_set_free(&table->users);
    id_set_free(&table->unindexed);
    Buffer *buffers[] = {&table->leftovers,          &table->change.edits, &table->change.histories,
                         &table->change.idle_owners, &table->found,        &table->parsed_locks};
    for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
        buffer_free(buffers[i]);
    arena_free(&table->taking_memory);
    arena_free(&table->scratch);
    free(table);
}

void table_resize(Table *table, size_t bytes_max, unsigned quota_percent) {
    // Ids must not run out, even while a request that will be refused is being tried.
    uint64_t rows_max = TABLE_ID_END - 2 * LOCKS_PER_REQUEST_MAX;
    table->service.bytes_max = MIN_OF(bytes_max, rows_max * ROW_COST_BYTES);
    table->service.quota_percent = quota_percent;
    table->quota_bytes = quota_percent > 0 && quota_percent < 100
                             ? (uint64_t)table->service.bytes_max * quota_percent / 100
                             : SIZE_MAX;
    table->full = (Episode){0}; // An overflow of the new size is news.
}

void table_serve(Table *table, const TableService *service) {
    REQUIRE(table->index_status == TABLE_INDEX_DONE && table->unindexed.ids.len == 0);
    REQUIRE(service->deltas);
    table->service = *service;
    table_resize(table, service->bytes_max, service->quota_percent);
    table->slice_ns = service->slice_ns ? service->slice_ns : SLICE_NS;
    static const uint64_t no_batch;
    if (!service->last_batch)
        table->service.last_batch = table->service.backed_up_batch = &no_batch;
    table->inherited_batch = *table->service.last_batch;
    sweeps_load(table);
    expiry_begin(table);
}

bool table_has_work(const Table *table) {
    return sweeps_have_work(&table->sweeps) || scanner_is_busy(&table->scanner) ||
           census_is_running(table) || keys_have_work(&table->keys) || expiry_has_work(table);
}

void table_work(Table *table) {
    void (*const steps[])(Table *) = {sweeps_step, scanner_step, census_step, keys_step,
                                      expiry_step};
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        budget_allow(&table->budget, table->slice_ns);
        steps[i](table);
    }
}

uint64_t table_progress(const Table *table) {
    return table->progress;
}

uint64_t table_durable_changes(const Table *table) {
    return table->durable_changes;
}

uint32_t table_slice_ns(const Table *table) {
    return table->slice_ns;
}
