#include "tests/sim/workload.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/cluster.h"

enum {
    WORKERS_MAX = 12,
    LOCK_NS = 500, // About what the server counts for one.
    SEVERAL_KEYS_MAX = 24,
    BYSTANDERS_MAX = 6,
    BURST_CALLS_MAX = REPLY_SLOTS_ASSURED + 8,
};

typedef struct {
    Application *application;
    Application *caller; // Of the latest call.
    Owner *owner;
    bool keeps_it; // To the end, or until its session ends.
    bool is_idle;
    uint64_t quiet_until_us;
} Worker;

// A kept O lock, which no worker attends to any more.
typedef struct {
    Application *application;
    Owner *owner;
} Bystander;

#define ANY ENQ_WILDCARD
static const Keys FEW[] = {
    KEYS("A1"),       KEYS("A2"),       KEYS("B1"),          KEYS("A" ANY), KEYS(ANY "1"),
    KEYS("A1", "B1"), KEYS("B1", "A2"), KEYS("A2", ANY "1"), KEYS("C3"),    KEYS(ANY ANY),
};
// These meet the numbered keys.
static const Keys PATTERNS[] = {
    KEYS("M" ANY ANY ANY), KEYS("M00" ANY),      KEYS(ANY ANY ANY "7"),
    KEYS(ANY "01" ANY),    KEYS("M003", "M012"), KEYS("M" ANY ANY "2", ANY "001"),
};
// Shared and held to the end, so that there is always something to lose.
static const Keys KEPT = KEYS("C3");

static struct {
    Worker workers[WORKERS_MAX];
    size_t count;
    unsigned application_count;
    uint64_t pause_us_max;
    bool resting;
    Bystander bystanders[BYSTANDERS_MAX];
    size_t bystander_count; // Ever. The latest are kept.

    // Each seed has a mix of its own, so that rare meetings are common in some.
    const char *modes;
    unsigned numbered_quarters; // Of the transactions.
    bool may_burst, may_be_large;
} workload;

unsigned workload_locks_at_once(void) {
    return (unsigned)MIN_OF(NUMBERED_KEYS_MAX, layout_step_ns(&cluster.layout) / LOCK_NS);
}

static void work(void *subject);

static void pause_and_work(void *subject) {
    after(any_scale(workload.pause_us_max / 256, workload.pause_us_max), work, subject);
}

static bool still_holds(const Owner *owner) {
    return !owner->uncertain && owner->count > 0 && !went_with_its_session(owner);
}

// The losers of a promotion ask while their rows may still wait to be swept.
static void stir_bystanders(void) {
    for (size_t index = 0; index < MIN_OF(workload.bystander_count, BYSTANDERS_MAX); index++) {
        Bystander bystander = workload.bystanders[index];
        const Owner *owner = bystander.owner;
        if (owner->pending || !still_holds(owner) || owner->promotion_token ||
            bystander.application->process.state != PROCESS_RUNNING || one_in(2))
            continue;
        bool promotes = owner->binding != HANDED_OVER && owner->keys.count <= 2 && one_in(2);
        application_call(bystander.application, bystander.owner,
                         promotes ? CALL_PROMOTE : CALL_CHECK_TOKEN, (Patience){.timeout_ms = 5000},
                         NULL, NULL);
    }
}

static void call_is_over(void *subject) {
    const Owner *owner = ((Worker *)subject)->owner;
    if (owner->call == CALL_PROMOTE && owner->result == ENQ_OK && !workload.resting)
        stir_bystanders();
    if (one_in(4))
        after(any_scale(10, 2 * MS), work, subject);
    else
        pause_and_work(subject);
}

static void cancel_call(void *subject) {
    Worker *worker = subject;
    if (worker->owner && worker->owner->pending)
        application_cancel(worker->caller, worker->owner);
}

static void call_from(Application *caller, Worker *worker, CallKind kind) {
    Patience patience = {
        .wait_ms = asks_for_locks(kind) && one_in(2) ? any_scale(2, 1000) : 0,
        .timeout_ms = one_in(4) ? any_scale(1, 500) : 5000,
        .keep_trying = one_in(4),
    };
    worker->caller = caller;
    application_call(caller, worker->owner, kind, patience, call_is_over, worker);
    if (one_in(12))
        after(any_scale(10, 100 * MS), cancel_call, worker);
}

static void call(Worker *worker, CallKind kind) {
    Application *other = &applications[any_below(workload.application_count)];
    bool by_other = kind == CALL_RELEASE && other->process.state == PROCESS_RUNNING;
    call_from(by_other ? other : worker->application, worker, kind);
}

// ---- Beginning ----

// More calls at once than a session has assured reply slots. Then it falls silent, and so its
// heartbeat lets the server drop the replies.
static void burst(Application *application) {
    workload.may_burst = false;
    for (unsigned left = any_between(REPLY_SLOTS_ASSURED + 1, BURST_CALLS_MAX); left > 0; left--) {
        Owner *owner =
            checker_new_owner(numbered_keys(SERIES_BURST, left, 1), 'S', BOUND_TO_SESSION);
        application_call(application, owner, CALL_LOCK, (Patience){.timeout_ms = 5000}, NULL, NULL);
    }
    for (Worker *worker = workload.workers; worker < workload.workers + workload.count; worker++)
        if (worker->application == application)
            worker->quiet_until_us = timeline.now_us + cluster.layout.lease_ms * MS / 2;
}

static Keys any_keys(char mode) {
    if (any_below(4) >= workload.numbered_quarters)
        return FEW[any_below(ARRAY_COUNT(FEW))];
    if (one_in(2))
        return PATTERNS[any_below(ARRAY_COUNT(PATTERNS))];
    // More than a session keeps notices of.
    if (workload.may_be_large && mode != 'O' && one_in(2)) {
        workload.may_be_large = false;
        return numbered_keys(SERIES_CONTENDED, any_below(64), SESSION_NOTICES_MAX + 16);
    }
    // A promotion may send a notice for each of its locks.
    unsigned most = MAX_OF(workload_locks_at_once() / (mode == 'O' ? 4 : 1), 2);
    return numbered_keys(SERIES_CONTENDED, any_below(2 * SEVERAL_KEYS_MAX),
                         any_scale(2, MIN_OF(SEVERAL_KEYS_MAX, most)));
}

static void begin_transaction(Worker *worker) {
    Binding binding = one_in(4) ? DETACHED : BOUND_TO_SESSION;
    char mode = workload.modes[any_below(strlen(workload.modes))];
    if (worker->keeps_it && worker->owner->mode == 'O')
        workload.bystanders[workload.bystander_count++ % BYSTANDERS_MAX] =
            (Bystander){worker->application, worker->owner};
    worker->keeps_it = one_in(mode == 'O' ? 3 : 5);
    if (worker->keeps_it && mode != 'O')
        worker->owner = checker_new_owner(KEPT, 'S', binding);
    else
        worker->owner = checker_new_owner(any_keys(mode), mode, binding);
    Owner *owner = worker->owner;
    owner->fills_both_slots = one_in(6);
    if (mode != 'O' && owner->keys.count > 2 && one_in(2))
        owner->keys_per_request = owner->keys.count / 2;
    call(worker, CALL_LOCK);
    if (workload.may_burst && one_in(4))
        burst(worker->application);
}

// ---- Going on ----

static CallKind next_call_of_holder(const Owner *owner) {
    if (one_in(6))
        return CALL_CHECK_TOKEN;
    if (owner->binding == HANDED_OVER)
        return CALL_RELEASE;
    if (present_mode(owner) == 'O' && one_in(2))
        return CALL_PROMOTE;
    if (owner->size < owner->keys.count && !owner->granted_to->over && !one_in(4))
        return CALL_LOCK_MORE;
    if (one_in(4) && !owner->fills_both_slots)
        return CALL_HAND_OVER;
    if (one_in(owner->size > 2 ? 2 : 4) || owner->keys_per_request < owner->keys.count)
        return CALL_RELEASE;
    bool may_lock_again = owner->mode != 'X' && owner->mode != 'O' && !owner->granted_to->over;
    return may_lock_again && one_in(3) ? CALL_LOCK : CALL_UNLOCK;
}

static void go_on_with(Worker *worker, const Owner *owner) {
    bool holds = still_holds(owner);
    if (holds && !worker->keeps_it)
        call(worker, next_call_of_holder(owner));
    else if (holds && owner->call == CALL_LOCK && !owner->fills_both_slots && one_in(2))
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
    else if (worker->application->process.state != PROCESS_RUNNING ||
             timeline.now_us < worker->quiet_until_us)
        after(100 * MS, work, worker);
    else if (worker->owner)
        go_on_with(worker, worker->owner);
    else
        begin_transaction(worker);
}

void workload_begin(unsigned application_count, unsigned workers_each, uint64_t pause_us_max) {
    static const char *const MIXES[] = {"SEEX", "SEEXOO", "SEOOOO", "O"};
    workload.count = application_count * workers_each;
    REQUIRE(workload.count <= WORKERS_MAX);
    workload.application_count = application_count;
    workload.pause_us_max = pause_us_max;
    workload.resting = true;
    workload.bystander_count = 0;
    workload.modes = MIXES[any_below(ARRAY_COUNT(MIXES))];
    workload.numbered_quarters = any_below(5);
    workload.may_burst = workload_locks_at_once() >= 4 * BURST_CALLS_MAX && one_in(16);
    workload.may_be_large = workload_locks_at_once() == NUMBERED_KEYS_MAX && one_in(8);
    for (size_t index = 0; index < workload.count; index++)
        workload.workers[index] =
            (Worker){&applications[index % application_count], .is_idle = true};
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
