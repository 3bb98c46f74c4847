// One simulation: the world, a cluster in it, its clients and its checker. There is one at a time.
#pragma once

#include "tests/sim/world/cluster.h"

// Sets everything up and starts nothing. `trace` may be NULL.
void simulation_begin(uint64_t seed, Layout layout, FILE *trace);
void simulation_end(void);

void run_for(uint64_t duration_us);

// Runs until the condition holds, `limit_us` has passed, or there is a violation.
#define RUN_UNTIL(condition, limit_us)                                                             \
    for (uint64_t until_us_ = timeline.now_us + (limit_us);                                        \
         !(condition) && world_advance(until_us_);)                                                \
    continue

// Since the simulation began.
typedef struct {
    unsigned all, for_silence;
    unsigned warm; // Taken by a warm standby.
} GrantCount;
extern GrantCount grant_count;

// Over all simulations.
typedef struct {
    uint64_t takeovers, fell_behind, differed;
} WarmCount;
extern WarmCount warm_total;

// NO_HOST if none does. A paused server does not count, whatever it believes.
Machine serving_host(void);
#define NO_HOST MACHINE_COUNT
