#include "enqserver/table/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BUCKETS_PER_ENTRY = 2
};

void dictionary_init(Dictionary *dictionary, Entries *entries, uint64_t hash_key) {
    *dictionary = (Dictionary){
        .entries = entries,
        .uses.item_size = sizeof(uint32_t),
        .buckets.item_size = sizeof(uint32_t),
        .bucket_count = 1,
        .hash_key = hash_key,
    };
}

void dictionary_free(Dictionary *dictionary) {
    pool_free(&dictionary->uses);
    pool_free(&dictionary->buckets);
}

static uint32_t hash_of(const Dictionary *dictionary, Bytes text) {
    return (uint32_t)XXH3_64bits_withSeed(text.data, text.len, dictionary->hash_key);
}

static uint32_t *bucket_of(Dictionary *dictionary, uint32_t hash) {
    uint32_t bucket = hash & dictionary->bucket_mask;
    if (bucket >= dictionary->bucket_count)
        bucket &= dictionary->bucket_mask >> 1;
    return pool_reach(&dictionary->buckets, bucket);
}

static void link_entry(Dictionary *dictionary, uint32_t id) {
    Entry *entry = dictionary_at(dictionary, id);
    uint32_t *bucket = bucket_of(dictionary, entry->hash);
    entry->next = *bucket;
    *bucket = id;
}

static void split_a_bucket(Dictionary *dictionary) {
    uint32_t added = dictionary->bucket_count++;
    if (added > dictionary->bucket_mask)
        dictionary->bucket_mask = dictionary->bucket_mask * 2 + 1;
    uint32_t *source = pool_reach(&dictionary->buckets, added & dictionary->bucket_mask >> 1);
    uint32_t id = *source;
    *source = 0;
    while (id) {
        uint32_t next = dictionary_at(dictionary, id)->next;
        link_entry(dictionary, id);
        id = next;
    }
}

void dictionary_index(Dictionary *dictionary, uint32_t id) {
    dictionary->count++;
    while (dictionary->bucket_count < dictionary->count * BUCKETS_PER_ENTRY)
        split_a_bucket(dictionary);
    Entry *entry = dictionary_at(dictionary, id);
    entry->hash = hash_of(dictionary, entry_text(entry));
    entry->indexed = true;
    link_entry(dictionary, id);
    pool_reach(&dictionary->uses, id);
    dictionary->recent = entry;
    dictionary->recent_id = id;
}

uint32_t dictionary_look_up(Dictionary *dictionary, Bytes text) {
    uint32_t hash = hash_of(dictionary, text);
    for (uint32_t id = *bucket_of(dictionary, hash); id;) {
        const Entry *entry = dictionary_at(dictionary, id);
        if (entry->hash == hash && bytes_equal(entry_text(entry), text)) {
            dictionary->recent = entry;
            return dictionary->recent_id = id;
        }
        id = entry->next;
    }
    return 0;
}

uint32_t dictionary_add(Dictionary *dictionary, Bytes text) {
    uint32_t id = pool_take(&dictionary->entries->pool);
    entries_set(dictionary->entries, id, text);
    dictionary_index(dictionary, id);
    return id;
}

void dictionary_remove(Dictionary *dictionary, uint32_t id) {
    const Entry *entry = dictionary_at(dictionary, id);
    if (entry->indexed) {
        uint32_t *link = bucket_of(dictionary, entry->hash);
        while (*link != id)
            link = &dictionary_at(dictionary, *link)->next;
        *link = entry->next;
        dictionary->count--;
    }
    if (dictionary->recent == entry)
        dictionary->recent = NULL;
    entries_clear(dictionary->entries, id);
    pool_give(&dictionary->entries->pool, id);
}

uint32_t dictionary_use(Dictionary *dictionary, Bytes text) {
    uint32_t id = dictionary_find(dictionary, text);
    if (!id)
        id = dictionary_add(dictionary, text);
    ++*dictionary_uses(dictionary, id);
    return id;
}

void dictionary_unuse(Dictionary *dictionary, uint32_t id) {
    if (--*dictionary_uses(dictionary, id) == 0)
        dictionary_remove(dictionary, id);
}
