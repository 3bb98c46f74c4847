// enqctl bench: its options and checks.
#include "deploy/enqctl/bench/bench.h"

#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/locking.h"

void bench_connect(const Bench *bench, ClientLoop *loop, Member *member) {
    ctl_check(bench->ctl,
              client_loop_add(loop, member, ctl_client_options(bench->ctl), (RawOptions){0}));
}

void failure_note_reply(Failure *failure, const enq_reply *reply) {
    failure_note(failure, reply->result, reply->message);
    if (reply->not_held_count > 0)
        failure_note(failure, ENQ_NOT_HELD, "a lock that was granted is gone");
}

void bench_check(const Bench *bench, const Failure *failure) {
    if (failure->result != ENQ_OK)
        ctl_fail(bench->ctl, exit_code_of(failure->result), enq_result_name(failure->result),
                 "a request failed: %s", failure->message);
}

static Workload parse_workload(Ctl *ctl) {
    if (option_given(ctl, "--keys") && option_given(ctl, "--argument"))
        ctl_fail_usage(ctl, "--keys and --argument exclude each other");
    const char *pattern = workload_pattern(
        option_text(ctl, "--keys", option_given(ctl, "--fill") ? "ascending" : "scattered"));
    if (!pattern)
        ctl_fail_usage(ctl, "--keys must be scattered, prefixed or ascending");
    Workload workload = {
        .pattern = parse_argument(ctl, option_text(ctl, "--argument", pattern)),
        // Random, so that benchmarks side by side never meet.
        .seed = (uint32_t)option_number(ctl, "--seed", random_number(), 0, UINT32_MAX),
        .generic_every = (uint32_t)option_number(ctl, "--generic-every", 0, 1, UINT32_MAX),
    };
    if (strlen(workload.pattern) >= ENQ_ARGUMENT_SIZE)
        ctl_fail_usage(ctl, "--argument can have at most %d characters", ARGUMENT_CHARS_MAX);
    if (workload.generic_every && !workload_allows_generic(workload.pattern))
        ctl_fail_usage(ctl, "--generic-every needs keys that end in %d scattered digits",
                       UNIQUE_DIGITS);
    return workload;
}

static int run_bench(Ctl *ctl) {
    Bench bench = {
        .ctl = ctl,
        .name = option_text(ctl, "--name", "BENCH"),
        .workload = parse_workload(ctl),
        .mode = parse_holding_mode(ctl),
        .duration_us = option_duration_ms(ctl, "--seconds", 2000, WAIT_MS_MAX) * US_PER_MS,
    };
    if (bench.duration_us == 0)
        ctl_fail_usage(ctl, "--seconds must be above 0");
    bool fills = option_given(ctl, "--fill"), hands_off = option_given(ctl, "--handoff");
    if (fills && hands_off)
        ctl_fail_usage(ctl, "--fill and --handoff exclude each other");
    if (!fills && (option_given(ctl, "--owner") || option_given(ctl, "--per-owner")))
        ctl_fail_usage(ctl, "--owner and --per-owner go with --fill");
    if ((fills || hands_off) && (option_given(ctl, "--held") || bench.workload.generic_every))
        ctl_fail_usage(ctl, "--held and --generic-every do not go with --fill or --handoff");
    if ((fills || hands_off) && option_given(ctl, "--detached"))
        ctl_fail_usage(ctl, "--detached goes with neither --fill nor --handoff");
    catch_stop_signals();
    return fills       ? bench_fill(&bench)
           : hands_off ? bench_handoff(&bench)
                       : bench_throughput(&bench);
}

const Command bench_command = {
    .name = "bench",
    .summary = "Measure throughput and latency",
    .description =
        "Each connection sends D requests of one lock each and awaits them all, then D unlocks, "
        "on fresh keys, while a million other locks are held. An operation is one lock or one unlock, and a latency is that of D of "
        "them. Every reply is checked, and no lock is left behind. Ctrl-C ends it early.",
    .options =
        (const Option[]){
            {"--connections", "C", "Default 16"},
            {"--depth", "D", "Requests in flight on each connection; default 1"},
            {"--seconds", "S", "Default 2"},
            {"--held", "N",
             "Hold N other locks meanwhile, but leave half of the table free; default 1000000, or "
             "0 with --argument"},
            {"--keys", "KIND",
             "scattered (the default), prefixed, or ascending (the default with --fill)"},
            {"--detached", NULL,
             "Each lock and unlock waits for the disk. A run that is killed leaves locks behind"},
            {"--generic-every", "N", "One lock in N ends in four wildcards"},
            {"--seed", "N", "The same seed gives the same keys and owners; default random"},
            {"--fill", "N", "Instead, leave N detached locks, 100 for each owner"},
            {"--per-owner", "N", "With --fill: this many for each owner"},
            {"--owner", "ID", "With --fill: one owner for them all"},
            {"--handoff", NULL,
             "Instead, time from a release to the waiter's grant, beside one plain round trip"},
            {"--name", "NAME", "The locks' name; default BENCH"},
            {"--argument", "PATTERN",
             "Instead of --keys: a run of ? is scattered digits, a run of # counts up, and the % "
             "are filled with what tells runs and connections apart"},
            {"--generic", NULL, "Each @ in PATTERN is a wildcard"},
            {"--mode", "M", "E (the default), S, X or O"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Many clients", "enqctl bench --connections 64 --depth 1 --seconds 5"},
            {"A few pipelined ones", "enqctl bench --connections 16 --depth 64"},
            {"A million locks to test with", "enqctl bench --fill 1000000"},
            {0},
        },
    .run = run_bench,
};
