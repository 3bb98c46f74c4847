// enq-sim: runs many seeds, or shows one as a trace.
#include "tests/sim/callers.h"
#include "tests/sim/faults.h"
#include "tests/sim/seed.h"
#include "tests/sim/simulation.h"
#include "tests/sim/world/effort.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: enq-sim COUNT [FIRST]   run COUNT seeds, from FIRST or 1, until one fails\n"
    "       enq-sim --trace SEED    show what happens in one\n";

enum {
    SEEDS_BETWEEN_REPORTS = 100000
};

static char last_words[64];

static void name_the_seed(int signal_number) {
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(1);
    raise(signal_number);
}

static uint64_t number_of(const char *text) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (*text >= '0' && *text <= '9' && *end == '\0' && errno == 0)
        return number;
    fputs(USAGE, stderr);
    exit(2);
}

static void add_up(SeedReport *total, SeedReport report) {
    total->history.answers += report.history.answers;
    total->history.grants += report.history.grants;
    total->history.losses += report.history.losses;
    total->history.promotions += report.history.promotions;
    total->history.failed_promotions += report.history.failed_promotions;
    total->history.notices += report.history.notices;
    total->history.gaps += report.history.gaps;
    total->history.hoards += report.history.hoards;
    total->duration_us += report.duration_us;
    total->passes += report.passes;
}

static void print_total(uint64_t seeds, SeedReport total) {
    CheckerTally history = total.history;
    printf("%" PRIu64 " seeds pass: %" PRIu64 " simulated seconds, %" PRIu64
           " loop passes, %" PRIu64 " faults, %" PRIu64 " answers, %" PRIu64 " grants, %" PRIu64
           " new tables\n",
           seeds, total.duration_us / (1000 * MS), total.passes, storm_fault_count(),
           history.answers, history.grants, history.losses);
    printf("  %" PRIu64 " promotions, %" PRIu64 " that came too late, %" PRIu64 " notices, %" PRIu64
           " gaps in them, %" PRIu64 " hoards\n",
           history.promotions, history.failed_promotions, history.notices, history.gaps,
           history.hoards);
    printf("  at least %" PRIu64 " sweeps, %" PRIu64 " taken over, %" PRIu64 " scans, %" PRIu64
           " requests put off, %" PRIu64 " confirmations of cached replies\n",
           effort_total.sweeps, effort_total.inherited_sweeps, effort_total.scans,
           effort_total.put_off, effort_total.confirmations);
    printf("  %" PRIu64 " grants to warm standbys, %" PRIu64 " standbys that fell behind, %" PRIu64
           " that differed\n",
           warm_total.takeovers, warm_total.fell_behind, warm_total.differed);
    printf("  %" PRIu64 " grants over gRPC, %" PRIu64 " stray calls, %" PRIu64
           " releases among them that met a later grant\n",
           caller_total.grants, caller_total.strays, caller_total.late_releases);
}

static int run(uint64_t first, uint64_t count, FILE *trace) {
    SeedReport total = {0};
    for (uint64_t done = 1; done <= count; done++) {
        uint64_t seed = first + done - 1;
        snprintf(last_words, sizeof last_words, "seed %" PRIu64 ": crashed\n", seed);
        SeedReport report = seed_run(seed, trace);
        if (has_failed()) {
            printf("seed %" PRIu64 ": %s\n", seed, timeline.violation);
            return 1;
        }
        add_up(&total, report);
        if (done == count || done % SEEDS_BETWEEN_REPORTS == 0)
            print_total(done, total);
    }
    return 0;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct sigaction action = {.sa_handler = name_the_seed, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    if (argc == 3 && strcmp(argv[1], "--trace") == 0)
        return run(number_of(argv[2]), 1, stdout);
    if (argc == 2 || argc == 3)
        return run(argc == 3 ? number_of(argv[2]) : 1, number_of(argv[1]), NULL);
    fputs(USAGE, stderr);
    return 2;
}
