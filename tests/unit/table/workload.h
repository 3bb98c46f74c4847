// Seeded requests that collide often. Each seed has a character of its own.
#pragma once

#include "enqserver/table/table.h"

typedef struct {
    uint64_t state;
    Arena memory; // Everything that it makes lasts until the end.
    unsigned owners, sessions, letters, argument_chars, prefix_chars;
    unsigned wildcard_percent, shared_percent, wait_percent, stranger_percent, release_percent,
        ttl_percent;
} Workload;

Workload workload_new(uint64_t seed);
unsigned random_below(Workload *workload, unsigned end);
bool chance(Workload *workload, unsigned percent);

Bytes random_owner(Workload *workload);
Enq__Lock *random_lock(Workload *workload);
// Mostly the session and identity that usually speak for this owner.
Caller random_caller(Workload *workload, Bytes owner, uint64_t now_s);
// `held` is a row that the request may well be about, or NULL.
Enq__LockRequest *random_request(Workload *workload, const RowView *held);
