// A failing seed is worth something only if it fails the same way again.
#include "tests/sim/seed.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(replay, .timeout = 120);

static uint64_t run_with_trace(uint64_t seed, char **text) {
    size_t len;
    FILE *trace = open_memstream(text, &len);
    uint64_t fingerprint = seed_run(seed, trace).fingerprint;
    fclose(trace);
    return fingerprint;
}

Test(replay, a_seed_runs_the_same_with_a_trace_and_without) {
    uint64_t fingerprints[50];
    for (uint64_t seed = 0; seed < 50; seed++)
        fingerprints[seed] = seed_run(seed, NULL).fingerprint;
    cr_assert_neq(fingerprints[0], fingerprints[1]);
    // In the other order, so that nothing left over from one run can shape the next.
    for (uint64_t seed = 50; seed-- > 0;) {
        char *first, *second;
        cr_assert_eq(run_with_trace(seed, &first), fingerprints[seed]);
        run_with_trace(seed, &second);
        cr_assert(strcmp(first, second) == 0);
        free(first);
        free(second);
    }
}
