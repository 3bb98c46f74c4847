#include "tests/sim/tenures.h"

#include "common/base/memory.h"
#include "tests/sim/copies.h"
#include "tests/sim/world/cluster.h"

#include <inttypes.h>

enum {
    TENURES_MAX = 4096,
    RELIED_PERCENT = 97, // The server's clock may run 2% faster.
};

static Tenure tenures[TENURES_MAX];
static size_t count;

void tenures_begin(void) {
    count = 0;
}

static bool anything_may_be_lost(void) {
    return copies.losses_accepted > 0 && copies.backup_is_at_risk;
}

static void check_pair(const Tenure *earlier, const Tenure *later) {
    if (earlier->owner == later->owner || strcmp(earlier->argument, later->argument) != 0 ||
        (earlier->is_shared && later->is_shared) || anything_may_be_lost())
        return;
    if (earlier->token <= later->token && earlier->relied_until_us >= later->told_us)
        violation("promise 2: %s was granted %s while %s held it", later->owner, later->argument,
                  earlier->owner);
    if (earlier->told_us < later->asked_us && earlier->token >= later->token)
        violation("promise 4: %s got the token %" PRIu64 " after %" PRIu64 " was given out",
                  later->owner, later->token, earlier->token);
}

Tenure *tenure_add(Tenure granted) {
    REQUIRE(count < TENURES_MAX);
    if (cluster.layout.deployment != DEPLOYMENT_STORE && granted.token > cluster.copied_token)
        violation("promise 1: %s was told of a grant that no replicator had", granted.owner);
    for (size_t index = 0; index < count; index++)
        check_pair(&tenures[index], &granted);
    tenures[count] = granted;
    return &tenures[count++];
}

void tenure_extend(Tenure *tenure, uint64_t asked_us, uint64_t time_left_us) {
    tenure->relied_until_us =
        MAX_OF(tenure->relied_until_us, asked_us + time_left_us * RELIED_PERCENT / 100);
}

void tenure_found(const Tenure *tenure, uint64_t asked_us, bool is_held) {
    if (anything_may_be_lost())
        return;
    if (!is_held && timeline.now_us <= tenure->relied_until_us)
        violation("promise 5: %s has lost %s before its time was up", tenure->owner,
                  tenure->argument);
    // While a disk fails, a release that finds nothing does not wait for the one that came first.
    if (is_held && tenure->released_us < asked_us && !cluster.disks_have_failed)
        violation("promise 3: %s has released %s, and its token holds it again", tenure->owner,
                  tenure->argument);
}

void tenures_review(void) {
    for (size_t earlier = 0; earlier < count; earlier++)
        for (size_t later = 0; later < count; later++)
            check_pair(&tenures[earlier], &tenures[later]);
}
