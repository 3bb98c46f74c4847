// The checksum: a sum of hashes with fixed seeds, the same on every machine.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "common/records/mirror.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    IDS_PER_RECOUNT_STEP = 8 * KIB
};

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
    RowNumbers own = row_numbers(records, row);
    uint64_t numbers[] = {
        key->order,
        own.history ? history_hash(records, row) : own.token,
        pair(id, key->name),
        pair(row->labels, own.granted_at_s),
        pair(row->owner[KIND_UPDATE], row->owner[KIND_DIALOG]),
        pair(own.count[KIND_UPDATE], own.count[KIND_DIALOG]),
        key->len > KEY_INLINE_BYTES ? text_hash(key_argument(key)) : load_eight(key->place),
        load_eight(key->place + 8),
        load_eight(key->place + 16),
        pair(row_flags(row, &own), key->place[24] | key->place[25] << 8),
    };
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

_Static_assert(KEY_INLINE_BYTES == 26, "stored checksums depend on it");

__attribute__((noinline)) static uint64_t lifetime_hash(const Lifetime *lifetime) {
    uint64_t numbers[] = {lifetime->ends_ms, lifetime->kept_until_ms, lifetime->first_token,
                          lifetime->serial, pair(lifetime->has_lost_lock, lifetime->ttl_ms)};
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

__attribute__((flatten)) uint64_t entry_hash(Kind kind, uint32_t id, const Entry *entry) {
    uint64_t numbers[] = {pair(entry_ref(kind, id), entry->session), entry->identity,
                          text_hash(entry_text(entry))};
    if (entry->has_lifetime)
        numbers[2] += lifetime_hash(entry_lifetime(entry));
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

static uint64_t mark_hash(uint32_t id, const Entry *mark) {
    uint64_t numbers[] = {pair(DELTA_MARK, id), text_hash(entry_text(mark))};
    return hash_of(numbers, ARRAY_COUNT(numbers));
}

void records_set_mark(Records *records, uint32_t id, Bytes packed) {
    if (records->mirror.out)
        mirror_mark(&records->mirror, records, id, packed);
    const Entry *old = entries_get(&records->marks, id);
    if (old) {
        records_add_to_checksum(records, SECTION_MARKS, id, -mark_hash(id, old));
        entries_remove(&records->marks, id);
    }
    if (packed.len > 0)
        records_add_to_checksum(records, SECTION_MARKS, id,
                                mark_hash(id, entries_set(&records->marks, id, packed)));
}

uint64_t records_checksum(const Records *records) {
    return records->checksum + records->last_token + records->clock_ms;
}

void records_recount_begin(Records *records) {
    records->recount = (Recount){.cursor = cursor_of(SECTION_ENTRIES, 0)};
}

void records_recount_end(Records *records) {
    records->recount = (Recount){0};
}

static void recount_record(Records *records, unsigned section, uint32_t id) {
    Recount *recount = &records->recount;
    const Row *row = section == SECTION_ROWS ? records_row_get(records, id) : NULL;
    const Entry *entry =
        section == SECTION_ROWS ? NULL : entries_get(records_entries(records, section), id);
    recount->row_count += row != NULL;
    if (row)
        recount->checksum += row_hash(records, id, row);
    else if (entry && section == SECTION_MARKS)
        recount->checksum += mark_hash(id, entry);
    else if (entry)
        recount->checksum += entry_hash(section - SECTION_ENTRIES, id, entry);
}

bool records_recount_step(Records *records, Drift *drift) {
    Recount *recount = &records->recount;
    unsigned section = recount->cursor >> 32;
    uint32_t id = (uint32_t)recount->cursor;
    for (size_t ids = 0; section < SECTION_END && ids < IDS_PER_RECOUNT_STEP; ids++) {
        id = pool_next(records_pool(records, section), id);
        if (id < pool_end(records_pool(records, section))) {
            recount_record(records, section, id++);
        } else {
            section++;
            id = 0;
        }
    }
    recount->cursor = cursor_of(section, id);
    *drift =
        (Drift){recount->checksum - records->checksum, recount->row_count - records->row_count};
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        drift->checksum += overflow_hash(&records->overflows[i]);
    return section == SECTION_END;
}
