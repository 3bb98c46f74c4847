// Takes many locks in one session, and gives them back, with many requests in flight.
#pragma once

#include "deploy/enqctl/bench/workload.h"
#include "deploy/enqctl/frame/client_loop.h"

// The first of several failures, kept until the benchmark has cleaned up.
typedef struct {
    enq_result result;
    char message[512];
} Failure;

void failure_note(Failure *failure, enq_result result, const char *message);

typedef struct {
    Member member;
    const char *name;
    char mode;
    uint32_t flags;
    uint64_t per_owner;
    const char *owner; // NULL to make the owners up.

    Key key;
    uint64_t first_serial, sent, granted, pending;
    Failure failure;
} Filler;

// Set the fields from `name` to `owner` first. Then add `member` to a loop.
void filler_start(Filler *filler, Workload workload);
// Returns once `total` locks are granted, or after a failure or a stop signal.
void filler_take(Filler *filler, uint64_t total);
// Releases the made-up owners one by one, so that no request is a large one.
void filler_release(Filler *filler);
