// The rule by which a row refuses a lock, and the search for such a row.
#pragma once

#include "enqserver/table/request.h"

// One lock of a request, as it is being judged.
typedef struct {
    Table *table;
    const ParsedRequest *parsed;
    const uint32_t *owner;
    uint32_t index;
    bool with_checks; // The checks before it count as granted.
} Judged;

typedef struct {
    RowId row;       // The oldest that refuses the lock, or 0.
    bool is_unknown; // The search did not finish, and the request must be put off.
} Collision;

// `same` is what keys_find says of the lock's probe.
Collision collision_find(const Judged *judged, const Probe *probe, TrieRef same);
// Hands the request to the scanner. It is then judged by what that has found.
void collision_start_scan(Table *table, const ParsedRequest *parsed);
// Whether a promotion among the request's first `index` locks takes this row away.
bool collision_is_promoted_away(const Judged *judged, const Row *row);
