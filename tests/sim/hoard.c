#include "tests/sim/hoard.h"

#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/simulation.h"
#include "tests/sim/trials.h"
#include "tests/sim/workload.h"
#include "tests/sim/world/chance.h"

enum {
    PATIENCE_MS = 15000,
};

// A short lease may run out while the replies of so slow a server are on their way.
static bool comes_to_an_end(const Owner *owner) {
    RUN_UNTIL(!owner->pending, PATIENCE_MS * MS);
    return !owner->pending && (owner->result == ENQ_OK || owner->caller->over);
}

static bool gets_through(Application *application, Owner *owner, CallKind kind) {
    application_call(application, owner, kind, (Patience){.timeout_ms = PATIENCE_MS}, NULL, NULL);
    return comes_to_an_end(owner);
}

Owner *hoard_gather(Application *application) {
    Owner *owner =
        checker_new_owner(numbered_keys(SERIES_HOARD, 0, NUMBERED_KEYS_MAX), 'E', BOUND_TO_SESSION);
    owner->keys_per_request = MIN_OF(2 * workload_locks_at_once(), NUMBERED_KEYS_MAX);
    while (owner->size < owner->keys.count)
        if (!gets_through(application, owner, owner->size == 0 ? CALL_LOCK : CALL_LOCK_MORE) ||
            owner->caller->over)
            return NULL;
    return owner;
}

Owner *hoard_ask_for_a_key(Application *application) {
    Owner *rival = checker_new_owner(numbered_keys(SERIES_HOARD, 0, 1), 'E', BOUND_TO_SESSION);
    application_call(application, rival, CALL_LOCK, (Patience){PATIENCE_MS, PATIENCE_MS, false},
                     NULL, NULL);
    return rival;
}

static bool release(Owner *hoard) {
    return gets_through(PROBE, hoard, CALL_RELEASE);
}

static bool let_the_session_expire(Owner *hoard) {
    (void)hoard;
    process_kill(&PROBE->process);
    process_start(&PROBE->process);
    return comes_to_an_end(hoard_ask_for_a_key(PROBE));
}

// The audit then finds out whether the backup file had every row.
static bool hand_over_and_lose_both_copies(Owner *hoard) {
    bool is_handed_over = gets_through(PROBE, hoard, CALL_HAND_OVER);
    for (Machine host = HOST_A; host < HOSTS_MAX; host++) {
        process_kill(&cluster.servers[host].process);
        process_kill(&cluster.replicators[host].process);
    }
    return is_handed_over;
}

void hoard_trial(void) {
    static const struct {
        const char *name;
        bool (*run)(Owner *hoard);
    } ENDS[] = {{"release", release},
                {"expiry", let_the_session_expire},
                {"hand-over", hand_over_and_lose_both_copies}};
    process_start(&PROBE->process);
    run_for(CALMING_US);
    workload_rest();
    Owner *hoard = hoard_gather(PROBE); // A quarantine may prevent it.
    workload_go_on();
    if (!hoard)
        return;
    checker_count()->hoards++;
    size_t end = any_below(ARRAY_COUNT(ENDS));
    GrantCount before = grant_count;
    bool has_ended = ENDS[end].run(hoard);
    unsigned deposed = grant_count.for_silence - before.for_silence;
    if (!has_ended || deposed > 0)
        violation("no progress: the %s of %u locks %s, after %u failover(s)", ENDS[end].name,
                  hoard->size, has_ended ? "has ended" : "does not end", deposed);
}
