// A cluster's lasting identity: the half of the table id that each table passes on to the one that
// replaces it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t cluster_id_of(uint64_t table_id) {
    return (uint32_t)(table_id >> 32);
}

// A table id of 0 says nothing about its cluster.
static inline bool clusters_differ(uint64_t one_id, uint64_t other_id) {
    return one_id != 0 && other_id != 0 && cluster_id_of(one_id) != cluster_id_of(other_id);
}

#define OTHER_CLUSTER_ADVICE                                                                       \
    "belongs to another cluster: stop the daemons on the host that does not belong, and empty their state directories"

// The id of a table that has every durable lock of the one that it replaces.
static inline uint64_t heir_table_id(uint64_t lost_table_id) {
    return (lost_table_id & ~(uint64_t)UINT16_MAX) | (uint16_t)(lost_table_id + 1);
}

// Whether each is the other, or its heir over any number of recoveries.
static inline bool tables_share_locks(uint64_t one_id, uint64_t other_id) {
    return (one_id ^ other_id) <= UINT16_MAX;
}

// An id for any other table that replaces a lost one. `lost_table_id` is 0 if nobody remembers it.
static inline uint64_t successor_table_id(uint64_t lost_table_id, uint64_t random) {
    if (lost_table_id == 0)
        return random;
    uint64_t id = (uint64_t)cluster_id_of(lost_table_id) << 32 | (uint32_t)random | 1;
    return tables_share_locks(id, lost_table_id) ? id ^ (UINT16_MAX + 1) : id;
}
