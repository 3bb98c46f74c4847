// Asking the system's resolver, which may block for any time, on a thread that nobody waits for.
// All of a process shares one look-up of a host, so a resolver that hangs costs one thread a name.
// Any thread may call.
#pragma once

#include "common/net/address.h"

typedef struct Lookup Lookup;

typedef struct {
    Addresses addresses; // With port 0.
    const char *problem; // If there are none. A constant.
} LookupResult;

// Starts one, or joins the one that is under way. NULL if there are too many.
Lookup *lookup_start(const char *host);
// NULL until it has ended.
const LookupResult *lookup_result(const Lookup *lookup);
// Is readable from its end on. Do not read or close it.
int lookup_descriptor(const Lookup *lookup);
// At any time.
void lookup_release(Lookup *lookup);

// Call it before installing a fork handler that takes a mutex under which look-ups are started. The
// fork then takes the two mutexes in the same order as everyone else.
void lookup_watch_for_forks(void);
