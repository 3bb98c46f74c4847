// An index from the text of an entry to its id. Each entry is indexed or not by itself. It is a
// linear hash table, which grows one bucket at a time and so never pauses.
#pragma once

#include "common/records/eight.h"
#include "common/records/entries.h"

typedef struct {
    Entries *entries;
    Pool uses; // A count for each indexed entry, apart so that all of them are quick to read.
    Pool buckets;
    uint32_t count; // Of indexed entries.
    uint32_t bucket_count, bucket_mask;
    uint32_t recent_id;
    const Entry *recent; // Requests tend to repeat the text of the one before.
    uint64_t hash_key;
} Dictionary;

void dictionary_init(Dictionary *dictionary, Entries *entries, uint64_t hash_key);
// Leaves the entries.
void dictionary_free(Dictionary *dictionary);

static inline Entry *dictionary_at(const Dictionary *dictionary, uint32_t id) {
    return entries_at(dictionary->entries, id);
}

static inline uint32_t *dictionary_uses(const Dictionary *dictionary, uint32_t id) {
    return POOL_AT(&dictionary->uses, uint32_t, id);
}

// For an entry that was set, and whose text is not indexed yet.
void dictionary_index(Dictionary *dictionary, uint32_t id);

uint32_t dictionary_look_up(Dictionary *dictionary, Bytes text);

// 0 if the text is not indexed.
static inline uint32_t dictionary_find(Dictionary *dictionary, Bytes text) {
    const Entry *recent = dictionary->recent;
    if (recent && recent->len == text.len &&
        common_prefix(recent->text, text.data, text.len) == text.len)
        return dictionary->recent_id;
    return dictionary->count > 0 ? dictionary_look_up(dictionary, text) : 0;
}
// Sets and indexes text that was not found.
uint32_t dictionary_add(Dictionary *dictionary, Bytes text);
// Clears the entry, indexed or not, and frees its id.
void dictionary_remove(Dictionary *dictionary, uint32_t id);

// Finds or adds the text, and counts a use.
uint32_t dictionary_use(Dictionary *dictionary, Bytes text);
// The entry goes with its last use.
void dictionary_unuse(Dictionary *dictionary, uint32_t id);
