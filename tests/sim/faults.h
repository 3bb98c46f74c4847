// A storm of faults. Each is repaired again after a while, unless the storm ends first.
#pragma once

#include "tests/sim/world/process.h"

typedef struct {
    unsigned replicator_hosts; // A bit for each host that runs one.
    unsigned application_count;
} Population;

// Starts whatever is down, but nothing on `left_off`, which may be NO_HOST.
void start_everything(Population population, Machine left_off);

// Each storm has its own mix, so that no kind of fault always hides another.
void storm_begin(Population population, bool may_wipe);
// Repairs the network, and resumes whatever is paused.
void storm_end(void);
uint64_t storm_fault_count(void);
