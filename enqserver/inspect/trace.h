// Live streams of requests for operators.
//
// Events gather for one tick, and wait for one more so that their replies have left and the time
// taken is known. What does not fit in a tick, or in the operator's connection, is only counted.
#pragma once

#include "common/listing/answer.h"
#include "enqserver/inspect/inspect.h"

typedef struct Tracer Tracer;

// A zeroed Tracers is off.
typedef struct {
    size_t count;
    Tracer *all[TRACERS_MAX];
    Buffer labels; // Scratch.
} Tracers;

void tracers_free(Tracers *tracers);
void trace_start(Tracers *tracers, Client *client, const Enq__TraceRequest *request,
                 const Answer *answer);
void trace_stop(Tracers *tracers, Client *client);

// `verdict` is NULL if the request was queued.
void trace_request(Tracers *tracers, const Inspection *inspection, Ticket ticket,
                   const Enq__Request *request, const Verdict *verdict);
void trace_waiter_finished(Tracers *tracers, const Inspection *inspection, Ticket ticket,
                           const Verdict *verdict, uint64_t waited_us);
// The replies to what was judged until `sealed_us` left at `now_us`.
void trace_committed(Tracers *tracers, uint64_t sealed_us, uint64_t now_us);
void trace_tick(Tracers *tracers, const Inspection *inspection);
