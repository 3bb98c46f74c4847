#include "enqserver/arbiter/cib.h"

#include "common/base/memory.h"
#include "enqserver/arbiter/cib_record.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    POLL_MS = 10000,
    // Each try starts processes, and the wait for fencing may be long.
    PAUSE_AFTER_PROBLEM_MS = 100,
    PAUSE_AFTER_REFUSAL_MS = 1000, // Pacemaker logs each one.
};

typedef struct {
    Arbiter arbiter;
    uv_loop_t *loop;
    ArbiterAnswer answer;
    void *context;
    bool is_busy, is_freed;

    // While a call is under way, the rest belongs to the worker thread.
    uv_work_t work;
    CibRecord cib;
    Record expected, wanted; // A read wants nothing.
    char replica_host[HOST_BYTES_MAX + 1];
    bool tries_write, has_problem;
} CibArbiter;

static void do_call(uv_work_t *work) {
    CibArbiter *self = work->data;
    if (self->has_problem)
        uv_sleep(self->cib.doubts_writes ? PAUSE_AFTER_REFUSAL_MS : PAUSE_AFTER_PROBLEM_MS);
    if (self->wanted.epoch == 0)
        self->has_problem = !cib_record_read(&self->cib, self->tries_write);
    else
        self->has_problem =
            !cib_record_swap(&self->cib, self->expected, self->wanted, self->replica_host);
}

static void end_call(uv_work_t *work, int status) {
    (void)status;
    CibArbiter *self = work->data;
    self->is_busy = self->tries_write = false;
    if (self->is_freed)
        free(self);
    else if (!self->has_problem)
        self->answer(self->context, self->cib.view.record, NULL);
    else
        self->answer(self->context, (Record){0}, self->cib.problem.text);
}

static void swap(Arbiter *arbiter, Record expected, Record wanted, const char *replica_host) {
    CibArbiter *self = (CibArbiter *)arbiter;
    REQUIRE(!self->is_busy);
    self->is_busy = true;
    self->expected = expected;
    self->wanted = wanted;
    snprintf(self->replica_host, sizeof self->replica_host, "%s", replica_host ? replica_host : "");
    REQUIRE(uv_queue_work(self->loop, &self->work, do_call, end_call) == 0);
}

static void read_record(Arbiter *arbiter) {
    swap(arbiter, (Record){0}, (Record){0}, NULL);
}

static void try_write(Arbiter *arbiter) {
    ((CibArbiter *)arbiter)->tries_write = true;
    read_record(arbiter);
}

Arbiter *cib_arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer,
                         void *context) {
    CibArbiter *self = allocate_zeroed(sizeof *self);
    self->arbiter = (Arbiter){.read = read_record,
                              .try_write = try_write,
                              .swap = swap,
                              .poll_ms = POLL_MS,
                              .starts_servers = true};
    self->loop = loop;
    self->answer = answer;
    self->context = context;
    self->work.data = self;
    cib_record_init(&self->cib, config->instance, config->hostname);
    return &self->arbiter;
}

void cib_arbiter_free(Arbiter *arbiter) {
    CibArbiter *self = (CibArbiter *)arbiter;
    if (self->is_busy)
        self->is_freed = true;
    else
        free(self);
}
