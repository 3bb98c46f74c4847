// Byte strings that are stored once and known by id: owners, names, labels.
//
// The index from text to id is optional, entry by entry. It is a linear hash table, which grows one
// bucket at a time and so never pauses.
#pragma once

#include "common/table/blobs.h"
#include "common/table/eight.h"
#include "common/table/pool.h"

typedef struct {
    uint8_t *text; // NULL if there is no entry.
    uint16_t len;
    bool indexed;
    bool published;    // A delta has set it.
    uint32_t session;  // An owner's; 0 if it is detached.
    uint64_t identity; // An owner's.
    uint32_t hash, next;
    uint32_t value; // For the dictionary's user; starts as 0.
} Entry;

typedef struct {
    Pool entries;
    Pool uses; // A count for each indexed entry, apart so that all of them are quick to read.
    Pool buckets;
    uint32_t count; // Of indexed entries.
    uint32_t bucket_count, bucket_mask;
    uint32_t recent_id;
    const Entry *recent; // Requests tend to repeat the text of the one before.
    uint64_t hash_key;
    Blobs *blobs;
} Dictionary;

void dictionary_init(Dictionary *dictionary, uint64_t hash_key, Blobs *blobs);
void dictionary_free(Dictionary *dictionary);

static inline Entry *dictionary_at(const Dictionary *dictionary, uint32_t id) {
    return POOL_AT(&dictionary->entries, Entry, id);
}

// NULL if there is no such entry.
static inline Entry *dictionary_get(const Dictionary *dictionary, uint32_t id) {
    bool exists = pool_has(&dictionary->entries, id) && dictionary_at(dictionary, id)->text;
    return exists ? dictionary_at(dictionary, id) : NULL;
}

static inline uint32_t *dictionary_uses(const Dictionary *dictionary, uint32_t id) {
    return POOL_AT(&dictionary->uses, uint32_t, id);
}

static inline Bytes entry_text(const Entry *entry) {
    return bytes_of(entry->text, entry->len);
}

// Without the index: fills an unused id, and empties a used one.
Entry *dictionary_set(Dictionary *dictionary, uint32_t id, Bytes text);
void dictionary_clear(Dictionary *dictionary, uint32_t id);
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
