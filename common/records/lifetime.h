// The lifetime of a dialog owner with a time to live, and the clock that it runs on.
//
// The table's clock runs only while a server serves. It is recorded about once a second, and the
// next server goes on from there. So it never gains on real time, and no wall clock plays a part.
#pragma once

#include "common/records/layout.h"

static inline uint32_t lifetime_left_ms(const Records *records, const Lifetime *lifetime) {
    uint64_t left_ms = lifetime->ends_ms - MIN_OF(lifetime->ends_ms, records->now_ms);
    return MAX_OF(1, MIN_OF(left_ms, UINT32_MAX));
}

// What the backup file holds of a lifetime.
static inline Lifetime lifetime_as_kept(const Lifetime *lifetime) {
    Lifetime kept = *lifetime;
    kept.ends_ms = kept.kept_until_ms;
    return kept;
}

// For an owner that has one, and that a delta has set. Keeps the checksum and the mirror right.
void records_change_lifetime(Records *records, uint32_t owner, const Lifetime *changed);
void records_set_clock(Records *records, uint64_t clock_ms);
