// Where the arbiters plug in.
#pragma once

#include "common/config/config.h"
#include "enqserver/replication/arbiter.h"

#include <uv.h>

// Ends an arbiter's outstanding call. From any libuv callback on the loop's thread.
typedef void (*ArbiterAnswer)(void *context, Record current, const char *problem);

// The one that enq/arbiter names; NULL for none.
Arbiter *arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer, void *context);
// It answers no more. The loop runs once more afterwards, to close its handles.
void arbiter_free(Arbiter *arbiter, const Config *config);
