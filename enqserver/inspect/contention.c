#include "enqserver/inspect/contention.h"

#include "common/listing/filter.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    SETS = 256,
    WAYS = 4,
    PERIOD_S = 300,
};

typedef struct {
    uint64_t hash;
    uint64_t weight; // 0 if the place is free.
    uint64_t this_period, last_period;
    Buffer key; // The name, then the argument.
    size_t name_len;
} Entry;

struct Contention {
    uint64_t last_period_us, this_period_us; // When each began.
    Entry entries[SETS * WAYS];
};

Contention *contention_new(Instant now) {
    Contention *contention = allocate_zeroed(sizeof *contention);
    contention->last_period_us = contention->this_period_us = now.steady_us;
    return contention;
}

void contention_free(Contention *contention) {
    for (size_t i = 0; i < ARRAY_COUNT(contention->entries); i++)
        buffer_free(&contention->entries[i].key);
    free(contention);
}

static void admit(Entry *entry, uint64_t hash, Bytes name, Bytes argument) {
    *entry = (Entry){hash, .weight = 1, .this_period = 1, .key = entry->key, .name_len = name.len};
    entry->key.len = 0;
    buffer_append(&entry->key, name.data, name.len);
    buffer_append(&entry->key, argument.data, argument.len);
}

void contention_count(Contention *contention, Bytes name, Bytes argument) {
    argument = without_padding(argument);
    uint64_t hash =
        XXH3_64bits_withSeed(argument.data, argument.len, XXH3_64bits(name.data, name.len));
    Entry *set = &contention->entries[hash % SETS * WAYS];
    Entry *lightest = set;
    for (Entry *entry = set; entry < set + WAYS; entry++) {
        if (entry->weight > 0 && entry->hash == hash) {
            entry->weight++;
            entry->this_period++;
            return;
        }
        if (entry->weight < lightest->weight)
            lightest = entry;
    }
    if (lightest->weight > 1)
        lightest->weight--;
    else
        admit(lightest, hash, name, argument);
}

void contention_tick(Contention *contention, Instant now) {
    if (now.steady_us < contention->this_period_us + PERIOD_S * US_PER_SECOND)
        return;
    contention->last_period_us = contention->this_period_us;
    contention->this_period_us = now.steady_us;
    for (size_t i = 0; i < ARRAY_COUNT(contention->entries); i++) {
        Entry *entry = &contention->entries[i];
        entry->weight = entry->last_period = entry->this_period;
        entry->this_period = 0;
    }
}

static uint64_t collisions(const Entry *entry) {
    return entry->this_period + entry->last_period;
}

static int most_first(const void *left, const void *right) {
    const Entry *a = *(const Entry *const *)left, *b = *(const Entry *const *)right;
    if (collisions(a) != collisions(b))
        return collisions(a) > collisions(b) ? -1 : 1;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static Enq__ContendedKey *key_message(const Entry *entry, Arena *arena) {
    Enq__ContendedKey *key = message_new(&enq__contended_key__descriptor, arena);
    Bytes both = arena_copy(arena, buffer_bytes(&entry->key));
    key->name = bytes_of(both.data, entry->name_len);
    key->argument = bytes_of(both.data + entry->name_len, both.len - entry->name_len);
    key->collisions = collisions(entry);
    return key;
}

void contention_report(const Contention *contention, Instant now, size_t count, Enq__Top *top,
                       Arena *arena) {
    const Entry *used[SETS * WAYS];
    size_t used_count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(contention->entries); i++)
        if (contention->entries[i].weight > 0)
            used[used_count++] = &contention->entries[i];
    qsort(used, used_count, sizeof *used, most_first);
    top->n_contended = MIN_OF(count, used_count);
    top->contended = messages_new(top->n_contended, arena);
    for (size_t i = 0; i < top->n_contended; i++)
        top->contended[i] = key_message(used[i], arena);
    top->contended_span_s = (now.steady_us - contention->last_period_us) / US_PER_SECOND;
}
