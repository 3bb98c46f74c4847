// enqctl run: flock(1) for a cluster.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/locking.h"
#include "deploy/enqctl/run/guardian.h"
#include "deploy/enqctl/run/holding.h"

#include <errno.h>
#include <signal.h>

enum {
    CHECKS_PER_LEASE = 40,
    CHECK_MS_MAX = 50,
};

typedef struct {
    Ctl *ctl;
    enq_request request;
    enq_options options;
    uint32_t grace_ms;
    int conflict_exit_code;
    Guardian guardian;
    Holding holding;
} Run;

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t to_pass[NSIG];

static void note_signal(int number, siginfo_t *origin, void *context) {
    (void)context;
    // What the terminal's keys send has reached the command already.
    if (origin->si_code != SI_KERNEL || number == SIGHUP)
        to_pass[number] = true;
}

static void catch_signals(void) {
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < ARRAY_COUNT(passed_signals); i++)
        sigaction(passed_signals[i], &action, NULL);
    sigaction(SIGCHLD, &action, NULL); // Only to end the wait.
}

static Deadlines deadlines_of(const Run *run) {
    uint32_t lease_ms = run->holding.lease_ms;
    bool has_grace = option_given(run->ctl, "--grace");
    return (Deadlines){run->holding.confirmed_us, lease_ms,
                       has_grace ? run->grace_ms : lease_ms / DEFAULT_GRACES_PER_LEASE};
}

static void pass_signals(Run *run) {
    for (size_t i = 0; i < ARRAY_COUNT(passed_signals); i++) {
        if (to_pass[passed_signals[i]]) {
            to_pass[passed_signals[i]] = false;
            guardian_update(&run->guardian, deadlines_of(run), passed_signals[i]);
        }
    }
}

// Returns when the command is gone, or its lock is.
static void supervise(Run *run) {
    Holding *holding = &run->holding;
    guardian_launch(&run->guardian, holding->token, deadlines_of(run));
    while (!holding->loss.result && !guardian_has_ended(&run->guardian)) {
        uint64_t told_us = holding->confirmed_us;
        holding_watch(holding, MIN_OF(holding->lease_ms / CHECKS_PER_LEASE, CHECK_MS_MAX));
        if (holding->confirmed_us != told_us)
            guardian_update(&run->guardian, deadlines_of(run), 0);
        pass_signals(run);
    }
}

static Loss cause_of_stop(const Run *run, Ending ending) {
    if (run->holding.loss.result)
        return run->holding.loss;
    if (stop_signal())
        return (Loss){"cancelled", "interrupted"};
    if (ending.fate == GUARDIAN_KILLED)
        return (Loss){"in_doubt", "the process that guards it was killed or paused"};
    return (Loss){"in_doubt", "no server has confirmed the lock in time, or enqctl was paused"};
}

static int run_holding(Run *run) {
    Ctl *ctl = run->ctl;
    catch_signals();
    if (!stop_signal() && !run->holding.loss.result)
        supervise(run);
    Ending ending = guardian_close(&run->guardian);
    bool never_started = ending.fate == COMMAND_NOT_STARTED || ending.fate == COMMAND_CANNOT_RUN;
    bool is_in_touch = since_boot_us() < term_deadline_us(deadlines_of(run));
    bool is_released = holding_release(&run->holding, !never_started,
                                       is_in_touch ? ctl->timeout_ms : CHECK_MS_MAX);
    if (ending.fate == COMMAND_CANNOT_RUN)
        ctl_fail(ctl, ending.error == ENOENT ? EXIT_RUN_NOT_FOUND : EXIT_RUN_CANNOT_EXECUTE,
                 "cannot_run", "cannot run %s: %s", ctl->program[0], strerror(ending.error));
    if (ending.fate != COMMAND_ENDED) {
        Loss loss = cause_of_stop(run, ending);
        ctl_fail(ctl, never_started ? EXIT_RUN_NOT_STARTED : EXIT_RUN_STOPPED, loss.result,
                 "%s: %s", never_started ? "the command was not started" : "stopped the command",
                 loss.cause);
    }
    if (!is_released)
        ctl_note(ctl, "no server confirmed the unlock; the lock will expire");
    return ending.exit_code;
}

static int give_up(Run *run, enq_result result) {
    Ctl *ctl = run->ctl;
    bool is_conflict = result == ENQ_FOREIGN_LOCK || result == ENQ_QUEUED_AHEAD ||
                       result == ENQ_OWNER_IN_USE || result == ENQ_DEADLOCK;
    if (!is_conflict || !option_given(ctl, "--quiet") || ctl->json)
        report_refusal(ctl, &run->request, result);
    guardian_close(&run->guardian);
    close_client(ctl, run->holding.client, exit_code_of(result));
    if (is_conflict)
        return run->conflict_exit_code;
    if (result == ENQ_INVALID)
        return EXIT_USAGE;
    bool is_unreachable = exit_code_of(result) == EXIT_UNREACHABLE;
    return is_unreachable ? EXIT_RUN_UNREACHABLE : EXIT_RUN_NOT_STARTED;
}

// Only a server knows the lease. An outage uses up the wait, as it would for the lock itself.
static enq_result await_session(Run *run) {
    uint64_t end_ms = steady_ms() + run->request.wait_ms;
    enq_result result;
    do
        result = enq_ping(run->holding.client);
    while (result == ENQ_UNREACHABLE && steady_ms() < end_ms);
    uint64_t now_ms = steady_ms();
    run->request.wait_ms = (uint32_t)(end_ms - MIN_OF(now_ms, end_ms));
    return result;
}

static enq_result connect_with_lease(Run *run) {
    enq_client **client = &run->holding.client;
    enq_result result = enq_open(&run->options, client);
    if (result != ENQ_OK || (!run->holding.at_least_ms && !run->grace_ms))
        return result;
    result = await_session(run);
    if (result != ENQ_OK || raw_session(*client).lease_ms >= run->grace_ms * GRACES_PER_LEASE_MIN)
        return result;
    enq_close(*client, 0);
    run->options.lease_ms = run->grace_ms * GRACES_PER_LEASE_MIN;
    result = enq_open(&run->options, client);
    if (result == ENQ_OK)
        result = await_session(run);
    if (result == ENQ_INVALID)
        ctl_fail_usage(run->ctl, "--grace needs a lease of twice its length, but %s",
                       last_message(result));
    return result;
}

static Run parse_run(Ctl *ctl) {
    if (!ctl->program || !ctl->program[0])
        ctl_fail_usage(ctl, "run needs a command after --");
    Run run = {
        .ctl = ctl,
        .request = parse_lock_request(ctl),
        .options = ctl_client_options(ctl),
        .grace_ms = (uint32_t)option_duration_ms(ctl, "--grace", 0, WAIT_MS_MAX),
        .conflict_exit_code =
            (int)option_number(ctl, "--conflict-exit-code", EXIT_RUN_HELD_ELSEWHERE, 0, UINT8_MAX),
        .holding.at_least_ms = (uint32_t)option_duration_ms(ctl, "--at-least", 0, TTL_MS_MAX),
    };
    parse_holding_mode(ctl);
    run.holding.owner = run.request.owner;
    run.options.lease_ms = (uint32_t)option_duration_ms(ctl, "--lease", 0, WAIT_MS_MAX);
    if (run.options.lease_ms && run.options.lease_ms < run.grace_ms * GRACES_PER_LEASE_MIN)
        ctl_fail_usage(ctl, "--grace can be at most half of --lease");
    if (run.holding.at_least_ms) {
        if (option_given(ctl, "--owner"))
            ctl_fail_usage(ctl, "--at-least takes no --owner: two runs with one owner would both "
                                "get the lock. Label the job with --user");
        refuse_update_owner(ctl, "--at-least");
    }
    return run;
}

static int run_run(Ctl *ctl) {
    Run run = parse_run(ctl);
    if (!guardian_open(&run.guardian, ctl->program))
        ctl_fail(ctl, EXIT_RUN_NOT_STARTED, "limit_exceeded", "cannot start a process: %s",
                 strerror(errno));
    enq_result result = connect_with_lease(&run);
    if (result == ENQ_OK)
        result = holding_take(&run.holding, run.request);
    return result == ENQ_OK ? run_holding(&run) : give_up(&run, result);
}

const Command run_command = {
    .name = "run",
    .operands = "NAME ARG [NAME ARG ...] -- COMMAND ...",
    .summary = "Hold locks while a command runs",
    .description =
        "Like flock(1), for a cluster. The locks end with the command, or a lease after enqctl or "
        "its host has died. The command gets the fencing token in ENQ_TOKEN, and the signals that "
        "enqctl gets.\n"
        "If the lock is in doubt or taken away, or enqctl is killed or paused, the command and "
        "all its descendants get SIGTERM, and SIGKILL after the grace. Both come before the lock "
        "can expire. If enqctl and its guardian process are both killed, the descendants end only "
        "if enqctl could make a cgroup; or if there is no terminal, and they have stayed in their "
        "process group.\n"
        "The exit status is the command's, or 124 if it was stopped midway. If it never started: 75, "
        "the lock is held elsewhere; 69, no server answered; 125, another cause, such as a full "
        "table; 126, it cannot be executed; 127, it is not found; 2, bad usage.",
    .options =
        (const Option[]){
            {"--at-least", "DURATION",
             "Keep the locks this long from the start, even if the command ends or the host dies"},
            {"--conflict-exit-code", "N",
             "The exit status if the lock is held elsewhere; default 75"},
            {"--quiet", NULL, "Print nothing if the lock is held elsewhere"},
            {"--grace", "DURATION",
             "From SIGTERM to SIGKILL; default a tenth of the lease, and at most half of it"},
            {"--lease", "DURATION",
             "How long the locks outlive a crash; default the server's, or twice --grace if that is "
             "longer"},
            {"--owner", "ID", "The owner; default a new one"},
            LOCK_OPTIONS,
            {0},
        },
    .examples =
        (const Example[]){
            {"Run a job on one host at a time", "enqctl run JOB nightly -- ./nightly.sh"},
            {"In the crontab of every host: once a night",
             "enqctl run JOB nightly --at-least 23h --quiet --conflict-exit-code 0 -- ./nightly.sh"},
            {"Take turns", "enqctl run DB schema --wait 10m -- make migrate"},
            {0},
        },
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .takes_pairs = true,
    .takes_program = true,
    .run = run_run,
};
