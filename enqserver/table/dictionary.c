#include "enqserver/table/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_of_text(const Dictionary *dictionary, Bytes text) {
    return XXH3_64bits_withSeed(text.data, text.len, dictionary->hash_key);
}

static uint64_t hash_of_entry(const void *dictionary, uint32_t id) {
    return hash_of_text(dictionary, entry_text(dictionary_at(dictionary, id)));
}

void dictionary_init(Dictionary *dictionary, Entries *entries, Slabs *slabs, uint64_t hash_key) {
    *dictionary = (Dictionary){entries, .hash_key = hash_key};
    hash_index_init(&dictionary->index, slabs, hash_of_entry, dictionary);
}

void dictionary_free(Dictionary *dictionary) {
    hash_index_free(&dictionary->index);
}

static uint32_t note_recent(Dictionary *dictionary, uint32_t id) {
    dictionary->recent = dictionary_at(dictionary, id);
    return dictionary->recent_id = id;
}

void dictionary_index(Dictionary *dictionary, uint32_t id) {
    dictionary_at(dictionary, id)->indexed = true;
    hash_index_add(&dictionary->index, hash_of_entry(dictionary, id), note_recent(dictionary, id));
}

void dictionary_unindex(Dictionary *dictionary, uint32_t id) {
    hash_index_remove(&dictionary->index, hash_of_entry(dictionary, id), id);
    dictionary_at(dictionary, id)->indexed = false;
    if (dictionary->recent_id == id)
        dictionary->recent = NULL;
}

typedef struct {
    const Dictionary *dictionary;
    Bytes text;
} Sought;

static inline bool is_sought(const void *context, uint32_t id) {
    const Sought *sought = context;
    return entry_has_text(dictionary_at(sought->dictionary, id), sought->text);
}

uint32_t dictionary_look_up(Dictionary *dictionary, Bytes text) {
    const uint32_t *id = hash_index_find(&dictionary->index, hash_of_text(dictionary, text),
                                         is_sought, &(Sought){dictionary, text});
    return id ? note_recent(dictionary, *id) : 0;
}

void dictionary_prefetch(Dictionary *dictionary, Bytes text) {
    if (dictionary_count(dictionary) > 0)
        __builtin_prefetch(hash_index_bucket(&dictionary->index, hash_of_text(dictionary, text)));
}

uint32_t dictionary_add(Dictionary *dictionary, Bytes text) {
    uint32_t id = pool_take(&dictionary->entries->pool);
    entries_set(dictionary->entries, id, text);
    dictionary_index(dictionary, id);
    return id;
}

void text_set_init(TextSet *set, Slabs *slabs, Blobs *blobs, uint64_t hash_key) {
    entries_init(&set->entries, slabs, blobs);
    dictionary_init(&set->dictionary, &set->entries, slabs, hash_key);
}

void text_set_free(TextSet *set) {
    dictionary_free(&set->dictionary);
    entries_free(&set->entries);
}

uint32_t text_set_use(TextSet *set, Bytes text) {
    uint32_t id = text_set_find(set, text);
    if (!id)
        id = dictionary_add(&set->dictionary, text);
    text_set_at(set, id)->uses++;
    return id;
}

void text_set_unuse(TextSet *set, uint32_t id) {
    if (--text_set_at(set, id)->uses > 0)
        return;
    dictionary_unindex(&set->dictionary, id);
    entries_remove(&set->entries, id);
}
