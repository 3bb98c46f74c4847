#include "enqserver/table/hash_index.h"

#include "common/base/memory.h"

// At this mean load, about one bucket in ten overflows.
enum {
    VALUES_PER_BUCKET = 8,
    ALL_PLACES = (1 << BUCKET_VALUES) - 1,
};

void hash_index_init(HashIndex *index, Slabs *slabs, HashOfValue *hash_of, const void *context) {
    *index = (HashIndex){pool_of(sizeof(Bucket), slabs), pool_of(sizeof(Bucket), slabs),
                         .bucket_count = 1, .hash_of = hash_of, .context = context};
}

void hash_index_free(HashIndex *index) {
    pool_free(&index->buckets);
    pool_free(&index->overflow);
}

void hash_index_reserve(HashIndex *index, size_t count) {
    REQUIRE(index->count == 0);
    index->bucket_count = MAX_OF(index->bucket_count, count / VALUES_PER_BUCKET);
    while (index->mask < index->bucket_count - 1)
        index->mask = index->mask * 2 + 1;
}

static inline void put(HashIndex *index, uint64_t hash, uint32_t value) {
    Bucket *bucket = hash_index_bucket(index, hash);
    unsigned free_places;
    while (!(free_places = bucket_places(bucket, 0))) {
        if (!bucket->next)
            bucket->next = pool_take(&index->overflow);
        bucket = hash_index_next(index, bucket);
    }
    bucket->tags[__builtin_ctz(free_places)] = hash_tag(hash);
    bucket->values[__builtin_ctz(free_places)] = value;
}

// The hashes come first, so that the waits for their items overlap.
static void put_again(HashIndex *index, const Bucket *old) {
    uint64_t hashes[BUCKET_VALUES];
    for (size_t i = 0; i < BUCKET_VALUES; i++)
        hashes[i] = old->tags[i] ? index->hash_of(index->context, old->values[i]) : 0;
    for (size_t i = 0; i < BUCKET_VALUES; i++)
        if (old->tags[i])
            put(index, hashes[i], old->values[i]);
}

static void split_a_bucket(HashIndex *index) {
    uint32_t added = index->bucket_count++;
    if (added > index->mask)
        index->mask = index->mask * 2 + 1;
    Bucket *source = pool_reach(&index->buckets, added & index->mask >> 1);
    for (uint32_t overflow = 0; source;) {
        Bucket old = *source;
        *source = (Bucket){0};
        if (overflow)
            pool_give(&index->overflow, overflow);
        put_again(index, &old);
        overflow = old.next;
        source = hash_index_next(index, &old);
    }
}

void hash_index_add(HashIndex *index, uint64_t hash, uint32_t value) {
    if (++index->count > index->bucket_count * VALUES_PER_BUCKET)
        split_a_bucket(index);
    put(index, hash, value);
}

void hash_index_remove(HashIndex *index, uint64_t hash, uint32_t value) {
    index->count--;
    for (Bucket *before = NULL, *bucket = hash_index_bucket(index, hash);;
         before = bucket, bucket = hash_index_next(index, bucket)) {
        REQUIRE(bucket != NULL);
        unsigned places = bucket_places(bucket, hash_tag(hash));
        while (places && bucket->values[__builtin_ctz(places)] != value)
            places &= places - 1;
        if (!places)
            continue;
        bucket->tags[__builtin_ctz(places)] = 0;
        if (before && bucket_places(bucket, 0) == ALL_PLACES) {
            pool_give(&index->overflow, before->next);
            before->next = bucket->next;
            bucket->next = 0;
        }
        return;
    }
}
