// A whole run from one seed: a cluster under load, storms of faults, and an audit.
#pragma once

#include "tests/sim/checker.h"

typedef struct {
    CheckerTally history;
    uint64_t duration_us, passes;
    uint64_t fingerprint;
} SeedReport;

// What went wrong, if anything, is in `timeline.violation` afterwards. `trace` may be NULL.
SeedReport seed_run(uint64_t seed, FILE *trace);
