#include "tests/sim/workload.h"

#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/copies.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/cluster.h"

enum {
    WORKERS_MAX = 12,
    AUDIT_TIMEOUT_MS = 20000,
    AUDIT_ROUNDS_MAX = 5,
};

typedef struct {
    Application *application;
    Owner *owner;
    bool is_idle;
} Worker;

static const Keys CONTENDED[] = {
    {{"A1"}, 1, 0x1},       {{"A2"}, 1, 0x2},       {{"B1"}, 1, 0x4}, {{"A" ENQ_WILDCARD}, 1, 0x3},
    {{"A1", "B1"}, 2, 0x5}, {{"B1", "A2"}, 2, 0x6}, {{"C1"}, 1, 0x8},
};
// Shared and held to the end, so that there is always something to lose.
static const Keys KEPT = {{"C1"}, 1, 0x8};
static const Keys EVERYTHING = {{ENQ_WILDCARD ENQ_WILDCARD}, 1, 0xf};

static struct {
    Worker workers[WORKERS_MAX];
    size_t count;
    uint64_t pause_us_max;
    bool resting;
} workload;

static void work(void *subject);

static void pause_and_work(void *subject) {
    after(any_scale(workload.pause_us_max / 256, workload.pause_us_max), work, subject);
}

static void cancel_call(void *subject) {
    Worker *worker = subject;
    if (worker->owner && worker->owner->pending)
        application_cancel(worker->application, worker->owner);
}

static void call(Worker *worker, CallKind kind) {
    Patience patience = {
        .wait_ms = kind == CALL_LOCK && one_in(2) ? any_scale(2, 1000) : 0,
        .timeout_ms = one_in(4) ? any_scale(1, 500) : 5000,
        .keep_trying = one_in(4),
    };
    application_call(worker->application, worker->owner, kind, patience, pause_and_work, worker);
    if (one_in(12))
        after(any_scale(10, 100 * MS), cancel_call, worker);
}

static void begin_transaction(Worker *worker) {
    Binding binding = one_in(4) ? DETACHED : BOUND_TO_SESSION;
    if (one_in(5))
        worker->owner = checker_new_owner(&KEPT, 'S', binding);
    else
        worker->owner = checker_new_owner(&CONTENDED[any_below(ARRAY_COUNT(CONTENDED))],
                                          "SEEX"[any_below(4)], binding);
    call(worker, CALL_LOCK);
}

static bool went_with_its_session(const Owner *owner) {
    return owner->binding == BOUND_TO_SESSION && owner->granted_to->over;
}

static CallKind next_call_of_holder(const Owner *owner) {
    if (one_in(6))
        return CALL_CHECK_TOKEN;
    if (owner->binding == HANDED_OVER || one_in(5))
        return CALL_RELEASE;
    if (one_in(4))
        return CALL_HAND_OVER;
    return owner->mode != 'X' && !owner->granted_to->over && one_in(3) ? CALL_LOCK : CALL_UNLOCK;
}

static void go_on_with(Worker *worker, const Owner *owner) {
    bool holds = !owner->uncertain && owner->count > 0 && !went_with_its_session(owner);
    if (holds && owner->keys != &KEPT)
        call(worker, next_call_of_holder(owner));
    else if (holds && owner->call == CALL_LOCK && one_in(2))
        call(worker, CALL_HAND_OVER);
    else if (owner->uncertain && owner->call != CALL_RELEASE)
        call(worker, CALL_RELEASE);
    else
        begin_transaction(worker);
}

static void work(void *subject) {
    Worker *worker = subject;
    if (workload.resting)
        worker->is_idle = true;
    else if (worker->application->process.state != PROCESS_RUNNING)
        after(100 * MS, work, worker);
    else if (worker->owner)
        go_on_with(worker, worker->owner);
    else
        begin_transaction(worker);
}

void workload_begin(unsigned application_count, unsigned workers_each, uint64_t pause_us_max) {
    workload.count = application_count * workers_each;
    REQUIRE(workload.count <= WORKERS_MAX);
    workload.pause_us_max = pause_us_max;
    workload.resting = true;
    for (size_t index = 0; index < workload.count; index++)
        workload.workers[index] = (Worker){&applications[index % application_count], NULL, true};
}

void workload_rest(void) {
    workload.resting = true;
}

void workload_go_on(void) {
    workload.resting = false;
    for (Worker *worker = workload.workers; worker < workload.workers + workload.count; worker++) {
        if (worker->is_idle)
            pause_and_work(worker);
        worker->is_idle = false;
    }
}

// ---- The audit ----

static void await_all_calls(void) {
    uint64_t deadline_us = timeline.now_us + AUDIT_TIMEOUT_MS * MS;
    const Owner *owner;
    for (size_t index = 0; (owner = checker_owner(index)); index++) {
        while (owner->pending && world_advance(deadline_us))
            continue;
        if (owner->pending)
            violation("no progress: the faults have stopped, and %s gets no answer", owner->id);
    }
}

// NULL if there is no need.
static Application *who_should_release(const Owner *owner) {
    if (owner->uncertain || (owner->binding == HANDED_OVER && copies.losses_accepted > 0))
        return PROBE;
    if (owner->count == 0 || went_with_its_session(owner))
        return NULL;
    for (Application *application = applications; application < PROBE; application++)
        if (application->session == owner->granted_to && !owner->granted_to->over)
            return application;
    return PROBE;
}

static void release_everyone(void) {
    Owner *owner;
    for (size_t index = 0, calls = 0; (owner = checker_owner(index)) && !has_failed(); index++) {
        Application *application = who_should_release(owner);
        if (!application)
            continue;
        application_call(application, owner, CALL_RELEASE,
                         (Patience){.timeout_ms = AUDIT_TIMEOUT_MS}, NULL, NULL);
        if (++calls % CALLS_IN_FLIGHT_MAX == 0)
            await_all_calls();
    }
    await_all_calls();
}

void workload_audit(void) {
    workload_rest();
    process_start(&PROBE->process);
    await_all_calls();
    // A dead client's last request may still land after the first round of releases.
    for (int round = 0; round < AUDIT_ROUNDS_MAX && !has_failed(); round++) {
        release_everyone();
        Owner *probe = checker_new_owner(&EVERYTHING, 'X', BOUND_TO_SESSION);
        application_call(PROBE, probe, CALL_LOCK,
                         (Patience){2 * cluster.layout.lease_ms, AUDIT_TIMEOUT_MS, false}, NULL,
                         NULL);
        await_all_calls();
        if (probe->result == ENQ_OK)
            return;
    }
    violation("no progress: everything was released, and a lock is still refused");
}
