#include "tests/sim/audit.h"

#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/notices.h"
#include "tests/sim/simulation.h"
#include "tests/sim/workload.h"

enum {
    AUDIT_TIMEOUT_MS = 20000,
    AUDIT_ROUNDS_MAX = 5,
    RELEASES_AT_ONCE_MAX = 32,
};

#define ANY_FOUR ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD ENQ_WILDCARD
static const Keys EVERYTHING = KEYS(ANY_FOUR ANY_FOUR);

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
    if (owner->uncertain || checker_may_be_back(owner))
        return PROBE;
    if (owner->count == 0 || went_with_its_session(owner))
        return NULL;
    for (Application *application = applications; application < PROBE; application++)
        if (application->session == owner->granted_to && !owner->granted_to->over)
            return application;
    return PROBE;
}

static void release_everyone(void) {
    size_t at_once = MIN_OF(RELEASES_AT_ONCE_MAX, workload_locks_at_once() / 4 + 1);
    Owner *owner;
    for (size_t index = 0, calls = 0; (owner = checker_owner(index)) && !has_failed(); index++) {
        Application *application = who_should_release(owner);
        if (!application)
            continue;
        application_call(application, owner, CALL_RELEASE,
                         (Patience){.timeout_ms = AUDIT_TIMEOUT_MS}, NULL, NULL);
        if (++calls % at_once == 0)
            await_all_calls();
    }
    await_all_calls();
}

static void await_notices(void) {
    RUN_UNTIL(!notices_first_untold(), AUDIT_TIMEOUT_MS * MS);
    const Owner *owner = notices_first_untold();
    if (owner)
        violation("promise 5: %s has lost %u locks, and was told of %u", owner->id,
                  owner->notices_owed, owner->notices_got);
}

void audit_run(void) {
    workload_rest();
    process_start(&PROBE->process);
    await_all_calls();
    // A dead client's last request may still land after the first round of releases.
    for (int round = 0; round < AUDIT_ROUNDS_MAX && !has_failed(); round++) {
        release_everyone();
        Owner *probe = checker_new_owner(EVERYTHING, 'X', BOUND_TO_SESSION);
        application_call(PROBE, probe, CALL_LOCK,
                         (Patience){2 * cluster.layout.lease_ms, AUDIT_TIMEOUT_MS, false}, NULL,
                         NULL);
        await_all_calls();
        if (probe->result == ENQ_OK) {
            await_notices();
            return;
        }
    }
    violation("no progress: everything was released, and a lock is still refused");
}
