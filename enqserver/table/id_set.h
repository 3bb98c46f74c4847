// A list of ids in which none stands twice.
#pragma once

#include "common/records/pool.h"

typedef struct {
    IdList ids;
    Pool bits; // One for each id.
} IdSet;

static inline IdSet id_set_of(Slabs *slabs) {
    return (IdSet){.bits = pool_of(sizeof(uint32_t), slabs)};
}

static inline void id_set_free(IdSet *set) {
    buffer_free(&set->ids);
    pool_free(&set->bits);
}

static inline bool id_set_has(IdSet *set, uint32_t id) {
    return *(uint32_t *)pool_reach(&set->bits, id / 32) >> id % 32 & 1;
}

static inline void id_set_add(IdSet *set, uint32_t id) {
    if (id_set_has(set, id))
        return;
    *POOL_AT(&set->bits, uint32_t, id / 32) |= 1U << id % 32;
    ids_push(&set->ids, id);
}

// The last id takes the place of the one that it removes and returns.
static inline uint32_t id_set_take(IdSet *set, size_t index) {
    uint32_t id = ids_at(&set->ids, index);
    ((uint32_t *)set->ids.data)[index] = ids_pop(&set->ids);
    *POOL_AT(&set->bits, uint32_t, id / 32) &= ~(1U << id % 32);
    return id;
}

static inline uint32_t id_set_pop(IdSet *set) {
    return id_set_take(set, ids_count(&set->ids) - 1);
}
