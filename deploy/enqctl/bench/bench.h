// What the kinds of benchmark share.
#pragma once

#include "deploy/enqctl/bench/filler.h"
#include "deploy/enqctl/frame/connect.h"

typedef struct {
    Ctl *ctl;
    const char *name;
    Workload workload;
    char mode;
    uint64_t duration_us;
} Bench;

enum {
    FILL_MAX = 1000000000
};

// Adds a member with a session of its own, or ends the program.
void bench_connect(const Bench *bench, ClientLoop *loop, Member *member);
// Notes a refusal, or a lock that was not held.
void failure_note_reply(Failure *failure, const enq_reply *reply);
// Ends the program if there was a failure.
void bench_check(const Bench *bench, const Failure *failure);

// Takes up to `wanted` locks for the filler's session, and leaves most of the table to others.
void bench_hold(const Bench *bench, ClientLoop *loop, Filler *filler, uint64_t wanted);

int bench_throughput(const Bench *bench);
int bench_fill(const Bench *bench);
int bench_handoff(const Bench *bench);
