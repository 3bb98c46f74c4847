// The checksum: a sum of hashes with fixed seeds, the same on every machine.
#include "common/records/deltas.h"
#include "common/records/history.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_of(uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = htole64(numbers[i]);
    return XXH3_64bits(numbers, count * sizeof *numbers);
}

__attribute__((noinline)) static uint64_t text_hash(Bytes text) {
    return XXH3_64bits(text.data, text.len);
}

static inline uint64_t pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

__attribute__((noinline)) static uint64_t history_hash(const Records *records, const Row *row) {
    History history = history_of(records, row);
    uint64_t numbers[sizeof history / sizeof(uint64_t)];
    memcpy(numbers, &history, sizeof numbers);
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

// A short argument counts with its padding, so that the hash has one fixed length to unroll.
__attribute__((flatten)) uint64_t row_hash(const Records *records, RowId id, const Row *row) {
    const Key *key = &row->key;
    uint64_t numbers[] = {
        key->order,
        row->has_history ? history_hash(records, row) : row->token,
        pair(id, key->name),
        pair(row->labels, row->granted_at_s),
        pair(row->owner[KIND_UPDATE], row->owner[KIND_DIALOG]),
        pair(row->count[KIND_UPDATE], row->count[KIND_DIALOG]),
        key->len > KEY_INLINE_BYTES ? text_hash(key_argument(key)) : load_eight(key->place),
        load_eight(key->place + 8),
        load_eight(key->place + 16),
        pair(row_flags(row), key->place[24] | key->place[25] << 8),
    };
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

_Static_assert(KEY_INLINE_BYTES == 26, "stored checksums depend on it");

__attribute__((flatten)) uint64_t entry_hash(Kind kind, uint32_t id, const Entry *entry) {
    uint64_t numbers[] = {pair(entry_ref(kind, id), entry->session), entry->identity,
                          text_hash(entry_text(entry))};
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

static uint64_t overflow_hash(const Overflow *overflow) {
    uint64_t numbers[] = {overflow->number, text_hash(buffer_bytes(&overflow->packed))};
    return overflow->number ? hash_of(numbers, ARRAY_COUNT(numbers)) : 0;
}

void records_set_overflow(Records *records, uint64_t number, Bytes packed) {
    Overflow *overflow = &records->overflows[number % OVERFLOWS_KEPT];
    records->checksum -= overflow_hash(overflow);
    overflow->number = number;
    overflow->packed.len = 0;
    buffer_append(&overflow->packed, packed.data, packed.len);
    records->checksum += overflow_hash(overflow);
}

uint64_t records_checksum(const Records *records) {
    return records->checksum + records->last_token;
}

uint64_t records_recompute_checksum(const Records *records) {
    uint64_t sum = records->last_token;
    POOL_EACH (&records->rows, id)
        if (records_row_get(records, id))
            sum += row_hash(records, id, records_row_at(records, id));
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        POOL_EACH (&records->entries[kind].pool, id)
            if (records_entry_at(records, kind, id)->text)
                sum += entry_hash(kind, id, records_entry_at(records, kind, id));
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        sum += overflow_hash(&records->overflows[i]);
    return sum;
}
