// Workers who lock, wait, give up, promote, hand over and release, a few to each application.
#pragma once

#include "tests/sim/application.h"

// The last application has none: it is for probing.
#define PROBE (&applications[CLIENTS_MAX - 1])

void workload_begin(unsigned application_count, unsigned workers_each, uint64_t pause_us_max);
// Each finishes its call, and makes no more until it is told to go on.
void workload_rest(void);
void workload_go_on(void);

// The most locks that a client asks for at once. The server judges a request in one step, and the
// simulator's driver gives it all the requests that have arrived.
unsigned workload_locks_at_once(void);

static inline bool went_with_its_session(const Owner *owner) {
    return owner->binding == BOUND_TO_SESSION && owner->granted_to->over;
}
