// Callers of the gRPC service. Their calls go through the real translation, but not through HTTP/2.
// They repeat a call at any host, cancel waits, and let stray copies of their calls arrive late.
#pragma once

#include <stdint.h>

void callers_begin(unsigned count);
// Lets the calls in flight end, and reviews the history.
void callers_audit(void);

// Over all simulations.
typedef struct {
    uint64_t grants, strays, late_releases;
} CallerCount;
extern CallerCount caller_total;
