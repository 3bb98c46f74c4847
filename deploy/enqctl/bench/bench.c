// enqctl bench: its options, keys and checks.
#include "deploy/enqctl/bench/bench.h"

#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/locking.h"

#include <inttypes.h>

#define DEFAULT_PATTERN "%%%%%%%%%%%%%############"

void key_start(Key *key, const Bench *bench, uint32_t connection) {
    char identity[16];
    int unused =
        snprintf(identity, sizeof identity, "%08" PRIx32 "%05" PRIu32, bench->run, connection);
    size_t length = strlen(bench->pattern);
    memcpy(key->text, bench->pattern, length + 1);
    for (size_t at = length; at-- > 0;)
        if (key->text[at] == '%')
            key->text[at] = unused > 0 ? identity[--unused] : '0';
    key->digits_start = strcspn(key->text, "#");
    key->digits_end = key->digits_start + strspn(key->text + key->digits_start, "#");
    memset(key->text + key->digits_start, '0', key->digits_end - key->digits_start);
}

void bench_make_owner(const Bench *bench, uint32_t number, char owner[BENCH_OWNER_SIZE]) {
    snprintf(owner, BENCH_OWNER_SIZE, "bench-%08" PRIx32 "-%09" PRIu32, bench->run,
             number % 1000000000);
}

void bench_connect(const Bench *bench, ClientLoop *loop, Member *member) {
    ctl_check(bench->ctl,
              client_loop_add(loop, member, ctl_client_options(bench->ctl), (RawOptions){0}));
}

bool bench_check_reply(const Bench *bench, const enq_reply *reply) {
    if (reply->kind != ENQ_ANSWER)
        return false;
    if (reply->result != ENQ_OK)
        ctl_fail(bench->ctl, exit_code_of(reply->result), enq_result_name(reply->result),
                 "a request failed: %s", reply->message);
    if (reply->not_held_count > 0)
        ctl_fail(bench->ctl, EXIT_REFUSED, "not_held", "a lock that was granted is gone");
    return true;
}

static int run_bench(Ctl *ctl) {
    Bench bench = {
        .ctl = ctl,
        .name = option_text(ctl, "--name", "BENCH"),
        .pattern = parse_argument(ctl, option_text(ctl, "--argument", DEFAULT_PATTERN)),
        .mode = parse_holding_mode(ctl),
        .run = random_number(),
        .duration_us = option_duration_ms(ctl, "--seconds", 2000, WAIT_MS_MAX) * US_PER_MS,
    };
    if (strlen(bench.pattern) >= ENQ_ARGUMENT_SIZE)
        ctl_fail_usage(ctl, "--argument can have at most %d characters", ARGUMENT_CHARS_MAX);
    if (bench.duration_us == 0)
        ctl_fail_usage(ctl, "--seconds must be above 0");
    bool fills = option_given(ctl, "--fill"), hands_off = option_given(ctl, "--handoff");
    if (fills && hands_off)
        ctl_fail_usage(ctl, "--fill and --handoff exclude each other");
    if (!fills && (option_given(ctl, "--owner") || option_given(ctl, "--per-owner")))
        ctl_fail_usage(ctl, "--owner and --per-owner go with --fill");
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
        "on fresh keys. An operation is one lock or one unlock, and a latency is that of D of "
        "them. Every reply is checked, and no lock is left behind. Ctrl-C ends it early.",
    .options =
        (const Option[]){
            {"--connections", "C", "Default 16"},
            {"--depth", "D", "Requests in flight on each connection; default 1"},
            {"--seconds", "S", "Default 2"},
            {"--fill", "N", "Instead, leave N detached locks, 100 for each owner"},
            {"--per-owner", "N", "With --fill: this many for each owner"},
            {"--owner", "ID", "With --fill: one owner for them all"},
            {"--handoff", NULL,
             "Instead, time from a release to the waiter's grant, beside one plain round trip"},
            {"--name", "NAME", "The locks' name; default BENCH"},
            {"--argument", "PATTERN",
             "The locks' argument: a run of # counts up, and the % are filled with what tells "
             "runs and connections apart; default 13 % and 12 #"},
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
