// An index from the text of an entry to its id. Each entry is indexed or not by itself.
#pragma once

#include "common/records/entries.h"
#include "enqserver/table/hash_index.h"

// It must not move once it is set up.
typedef struct {
    Entries *entries;
    HashIndex index;
    uint32_t recent_id;
    const Entry *recent; // Requests tend to repeat the text of the one before.
    uint64_t hash_key;
} Dictionary;

void dictionary_init(Dictionary *dictionary, Entries *entries, Slabs *slabs, uint64_t hash_key);
// Leaves the entries.
void dictionary_free(Dictionary *dictionary);

static inline Entry *dictionary_at(const Dictionary *dictionary, uint32_t id) {
    return entries_at(dictionary->entries, id);
}

static inline uint32_t dictionary_count(const Dictionary *dictionary) {
    return dictionary->index.count;
}

// For an entry that was set, and whose text is not indexed yet.
void dictionary_index(Dictionary *dictionary, uint32_t id);
// Leaves the entry itself.
void dictionary_unindex(Dictionary *dictionary, uint32_t id);

uint32_t dictionary_look_up(Dictionary *dictionary, Bytes text);
void dictionary_prefetch(Dictionary *dictionary, Bytes text);

static inline bool entry_has_text(const Entry *entry, Bytes text) {
    return entry->len == text.len &&
           common_prefix(entry_text(entry).data, text.data, text.len) == text.len;
}

// 0 if the text is not indexed.
static inline uint32_t dictionary_find(Dictionary *dictionary, Bytes text) {
    if (dictionary->recent && entry_has_text(dictionary->recent, text))
        return dictionary->recent_id;
    return dictionary_count(dictionary) > 0 ? dictionary_look_up(dictionary, text) : 0;
}

// Sets and indexes text that was not found.
uint32_t dictionary_add(Dictionary *dictionary, Bytes text);

// A dictionary with entries of its own, each of which lasts while it is in use.
typedef struct {
    Dictionary dictionary;
    Entries entries;
} TextSet;

void text_set_init(TextSet *set, Slabs *slabs, Blobs *blobs, uint64_t hash_key);
void text_set_free(TextSet *set);
// Finds or adds the text, and counts a use.
uint32_t text_set_use(TextSet *set, Bytes text);
void text_set_unuse(TextSet *set, uint32_t id);

static inline uint32_t text_set_find(TextSet *set, Bytes text) {
    return dictionary_find(&set->dictionary, text);
}

static inline Entry *text_set_at(const TextSet *set, uint32_t id) {
    return entries_at(&set->entries, id);
}
