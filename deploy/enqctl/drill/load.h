// The checked load: workers with a session each, on a thread of their own, so that whatever the
// drill waits for does not look like a gap.
#pragma once

#include "deploy/enqctl/drill/timeline.h"
#include "deploy/enqctl/drill/worker.h"

typedef struct Load Load;

typedef struct {
    enq_options client;
    uint32_t run, workers;
    uint64_t rate; // Requests a second in all; 0 for no limit.
} LoadSettings;

typedef struct {
    Findings findings;
    // Every worker that still works has had an answer to a request sent at this time or later.
    uint64_t served_since_us;
    Span longest_wait;   // Unanswered requests count.
    bool is_at_rest;     // Winding down, and every request is answered.
    const char *failure; // Why a worker gave up, unless its session was lost; or NULL.
} LoadState;

// On failure, enq_last_reply says why; the load must still be freed.
enq_result load_start(const LoadSettings *settings, Load **started);
LoadState load_state(Load *load);
// Forgets the longest wait if it ended before that time.
void load_forget_wait(Load *load, uint64_t before_us);
// Sends nothing new. The sessions stay alive.
void load_wind_down(Load *load);
// Once at rest: WORKER_HOLDINGS for each worker. The caller frees them.
Holding *load_holdings(Load *load);
// Ends the thread and the sessions. The state and the timeline stay readable.
void load_stop(Load *load, uint32_t timeout_ms);
// Once stopped.
const Timeline *load_timeline(const Load *load);
void load_free(Load *load);
