#include "enqserver/service/durability.h"

#include <xxhash.h>

static size_t bucket_of(Bytes owner) {
    return XXH3_64bits(owner.data, owner.len) % DURABILITY_BUCKETS;
}

void durability_begin(Durability *durability, uint64_t batch) {
    for (size_t bucket = 0; bucket < DURABILITY_BUCKETS; bucket++)
        durability->loosened_in[bucket] = batch;
}

void durability_note_loosened(Durability *durability, Bytes owner, uint64_t batch) {
    if (owner.len == 0)
        durability_begin(durability, batch);
    else
        durability->loosened_in[bucket_of(owner)] = batch;
}

bool durability_is_pending(const Durability *durability, Bytes owner, uint64_t backed_up) {
    return owner.len > 0 && durability->loosened_in[bucket_of(owner)] > backed_up;
}
