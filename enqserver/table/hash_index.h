// A hash table of 32-bit values, which stand for items that lie elsewhere.
//
// A bucket is one cache line, and has a byte of each value's hash. So a key that is absent costs
// one access to memory, and touches no item. The table grows by splitting one bucket at a time
// (linear hashing), so it never pauses.
#pragma once

#include "common/records/eight.h"
#include "common/records/pool.h"

enum {
    BUCKET_VALUES = 12
};

typedef struct {
    uint8_t tags[BUCKET_VALUES]; // 0 for a free place.
    uint32_t next;               // In HashIndex.overflow, or 0.
    uint32_t values[BUCKET_VALUES];
} Bucket;

_Static_assert(sizeof(Bucket) == 64, "a bucket is one cache line");

typedef uint64_t HashOfValue(const void *context, uint32_t value);
typedef bool ValueMatches(const void *context, uint32_t value);

typedef struct {
    Pool buckets, overflow;
    uint32_t count;
    uint32_t bucket_count, mask;
    HashOfValue *hash_of;
    const void *context;
} HashIndex;

void hash_index_init(HashIndex *index, Slabs *slabs, HashOfValue *hash_of, const void *context);
void hash_index_free(HashIndex *index);
// For an empty index that is about to take this many values: spares it the splitting.
void hash_index_reserve(HashIndex *index, size_t count);

// Both move other values, so no place that was found before stays valid.
void hash_index_add(HashIndex *index, uint64_t hash, uint32_t value);
void hash_index_remove(HashIndex *index, uint64_t hash, uint32_t value);

static inline Bucket *hash_index_bucket(HashIndex *index, uint64_t hash) {
    uint32_t bucket = (uint32_t)hash & index->mask;
    return pool_reach(&index->buckets,
                      bucket < index->bucket_count ? bucket : bucket & index->mask >> 1);
}

static inline Bucket *hash_index_next(const HashIndex *index, const Bucket *bucket) {
    return bucket->next ? POOL_AT(&index->overflow, Bucket, bucket->next) : NULL;
}

static inline uint8_t hash_tag(uint64_t hash) {
    return hash >> 56 ? hash >> 56 : 1;
}

// A bit for each of the eight bytes that equals `byte`.
static inline unsigned equal_bytes(uint64_t eight, uint8_t byte) {
    uint64_t differing = eight ^ EACH_BYTE(byte);
    uint64_t zero = ~(((differing & EACH_BYTE(0x7F)) + EACH_BYTE(0x7F)) | differing);
    return (zero & EACH_BYTE(0x80)) * 0x0002040810204081U >> 56;
}

// A bit for each place with this tag.
static inline unsigned bucket_places(const Bucket *bucket, uint8_t tag) {
    return equal_bytes(load_eight(bucket->tags), tag) |
           equal_bytes(load_eight(bucket->tags + BUCKET_VALUES - 8), tag) << (BUCKET_VALUES - 8);
}

// The place of the value that matches, or NULL. It may be given another value with the same hash.
static inline uint32_t *hash_index_find(HashIndex *index, uint64_t hash, ValueMatches *matches,
                                        const void *context) {
    for (Bucket *bucket = hash_index_bucket(index, hash); bucket;
         bucket = hash_index_next(index, bucket))
        for (unsigned places = bucket_places(bucket, hash_tag(hash)); places; places &= places - 1)
            if (matches(context, bucket->values[__builtin_ctz(places)]))
                return &bucket->values[__builtin_ctz(places)];
    return NULL;
}
