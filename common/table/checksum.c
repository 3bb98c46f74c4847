// The checksum: a sum of hashes with fixed seeds, the same on every machine.
#include "common/table/history.h"
#include "common/table/records.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// Hashes the text under a seed that is the hash of the numbers, which it overwrites.
static inline uint64_t hash_of(uint64_t *numbers, size_t count, Bytes text) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = htole64(numbers[i]);
    return XXH3_64bits_withSeed(text.data, text.len, XXH3_64bits(numbers, count * sizeof *numbers));
}

static inline uint64_t pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static uint64_t history_hash(const Table *table, const Row *row) {
    History history = history_of(table, row);
    uint64_t numbers[sizeof history / sizeof(uint64_t)];
    memcpy(numbers, &history, sizeof numbers);
    return hash_of(numbers, ARRAY_COUNT(numbers), bytes_of(NULL, 0));
}

__attribute__((flatten)) uint64_t row_hash(const Table *table, RowId id, const Row *row) {
    uint64_t tokens = row->has_history ? history_hash(table, row) : row->token;
    uint64_t numbers[] = {
        row->key.order,
        tokens ^ (uint64_t)row_flags(row) << TOKEN_BITS,
        pair(id, row->key.name),
        pair(row->labels, row->granted_at_s),
        pair(row->owner[KIND_DIALOG], row->count[KIND_DIALOG]),
        pair(row->owner[KIND_UPDATE], row->count[KIND_UPDATE]),
    };
    return hash_of(numbers, ARRAY_COUNT(numbers), key_argument(&row->key));
}

uint64_t entry_hash(Kind kind, uint32_t id, const Entry *entry) {
    uint64_t numbers[] = {pair(entry_ref(kind, id), entry->session), entry->identity};
    return hash_of(numbers, ARRAY_COUNT(numbers), entry_text(entry));
}

static uint64_t overflow_hash(const Overflow *overflow) {
    uint64_t number = overflow->number;
    return number ? hash_of(&number, 1, buffer_bytes(&overflow->packed)) : 0;
}

void records_set_overflow(Table *table, uint64_t number, Bytes packed) {
    Overflow *overflow = &table->overflows[number % OVERFLOWS_KEPT];
    table->checksum -= overflow_hash(overflow);
    overflow->number = number;
    overflow->packed.len = 0;
    buffer_append(&overflow->packed, packed.data, packed.len);
    table->checksum += overflow_hash(overflow);
}

uint64_t table_checksum(const Table *table) {
    return table->checksum + table->last_token;
}

uint64_t table_recompute_checksum(const Table *table) {
    uint64_t sum = table->last_token;
    POOL_EACH (&table->rows, id)
        if (row_get(table, id))
            sum += row_hash(table, id, row_at(table, id));
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        POOL_EACH (&table->dictionaries[kind].entries, id)
            if (entry_at(table, kind, id)->text)
                sum += entry_hash(kind, id, entry_at(table, kind, id));
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        sum += overflow_hash(&table->overflows[i]);
    return sum;
}
