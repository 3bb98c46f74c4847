// How full the table is, and whether a request fits.
#pragma once

#include "enqserver/table/layout.h"

// Raises the peaks, and ends an episode of overflow.
void usage_changed(Table *table);

// What a request's owners count against the quotas: each by itself, with its session, and with its
// identity.
enum {
    QUOTA_OF_OWNER,
    QUOTA_OF_SESSION,
    QUOTA_OF_IDENTITY,
    QUOTA_COUNT,
};

// What a request that has added rows lacks.
typedef struct {
    Enq__Result result; // OK if it fits.
    const char *message;
    Kind slot;      // Of the owner that is refused.
    unsigned quota; // With QUOTA_EXCEEDED.
} Shortage;

// `owner` holds the ids of its owners, 0 for one that holds nothing. Only the owners in
// `grown_slots` are held to their quotas.
Shortage usage_find_shortage(Table *table, const uint32_t *owner, unsigned grown_slots);
// Once the request is rolled back: adds it to the history, unless its episode is there already.
void usage_note_overflow(Table *table, Shortage shortage, Bytes owner, const Caller *caller);
