// A cluster's lasting identity: the half of the table id that each table passes on to the one that
// replaces it.
#pragma once

#include <stdint.h>

static inline uint32_t cluster_id_of(uint64_t table_id) {
    return (uint32_t)(table_id >> 32);
}

// An id for the table that replaces a lost one. `lost_table_id` is 0 if nobody remembers it.
static inline uint64_t successor_table_id(uint64_t lost_table_id, uint64_t random) {
    if (lost_table_id == 0)
        return random;
    uint64_t id = (uint64_t)cluster_id_of(lost_table_id) << 32 | (uint32_t)random | 1;
    return id == lost_table_id ? id ^ 2 : id;
}
