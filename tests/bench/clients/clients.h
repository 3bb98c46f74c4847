// enq-clients: the clients that tests/bench needs in C, because Python would be what it measured.
// Each prints one JSON document at its end. One that runs until a signal first prints "ready".
#pragma once

#include "deploy/enqctl/bench/filler.h"

// Ends the program unless the result is ENQ_OK.
void check(enq_result result, const char *message);
void say_ready(void);

// Locks and unlocks once a millisecond until a signal, and reports the longest wait.
void probe_run(enq_options options);
// Holds scattered locks in one session until a signal, and then leaves without a goodbye. If
// `per_owner` covers them all, the owner is "huge". SIGUSR1 then hands it over, and prints a line.
void hold_run(enq_options options, uint64_t count, uint64_t per_owner, char mode);
// Closed-loop work of a kind: "transaction", "hot-key" or "batch". False for any other.
bool traffic_run(enq_options options, const char *kind, size_t connections, double seconds);
// A step for so many owners with a time to live. False for any but these:
//   "lock"   gives each its lock.
//   "renew"  renews them in turn for `seconds`, or with 0 each once.
//   "end"    makes them all end `seconds` from now.
//   "cycle"  locks and releases other owners for `seconds`.
bool owners_run(enq_options options, const char *step, uint64_t owners, size_t connections,
                size_t depth, double seconds);
