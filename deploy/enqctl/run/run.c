// enqctl run: flock(1) for a cluster.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/locking.h"
#include "deploy/enqctl/run/guardian.h"

#include <errno.h>
#include <signal.h>

// Shares of the lease. A check and the grace fit between "in doubt" and the earliest expiry.
enum {
    CHECKS_PER_LEASE = 40,
    GRACES_PER_LEASE = 10,
    SILENCES_PER_LEASE = 3,
    CHECK_MS_MAX = 50,
};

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

static void reassure(Guardian *guardian) {
    guardian_reassure(guardian, 0);
    for (size_t i = 0; i < ARRAY_COUNT(passed_signals); i++) {
        if (to_pass[passed_signals[i]]) {
            to_pass[passed_signals[i]] = false;
            guardian_reassure(guardian, passed_signals[i]);
        }
    }
}

typedef struct {
    const char *result, *cause;
} Doubt;

// Returns when the command has ended, or must be stopped.
static Doubt supervise(enq_client *client, Guardian *guardian, int check_ms) {
    while (!guardian_has_ended(guardian)) {
        const enq_reply *event = enq_next(client, check_ms);
        if (event && event->kind == ENQ_NOTICE)
            return (Doubt){"lock_lost", event->cause == ENQ_PROMOTED
                                            ? "another owner promoted its optimistic lock"
                                            : "the lock was deleted or released by someone else"};
        enq_state state = enq_session_state(client);
        if (state == ENQ_LOST)
            return (Doubt){"session_lost", "the session and its lock are lost"};
        if (state != ENQ_SAFE)
            return (Doubt){"in_doubt", "no server has confirmed the lock in time"};
        reassure(guardian);
    }
    return (Doubt){"in_doubt", "enqctl was paused or disturbed, and could not watch the lock"};
}

static int run_holding(Ctl *ctl, enq_client *client, Guardian *guardian, uint64_t token) {
    uint32_t lease_ms = raw_session(client).lease_ms;
    catch_signals();
    if (stop_signal() || enq_session_state(client) != ENQ_SAFE) {
        guardian_close(guardian);
        enq_close(client, ctl->timeout_ms);
        ctl_fail(ctl, EXIT_UNREACHABLE, stop_signal() ? "cancelled" : "in_doubt",
                 "the command was not started: %s",
                 stop_signal() ? "interrupted" : "the lock is in doubt");
    }
    guardian_launch(guardian, (Orders){.token = token,
                                       .silence_ms = lease_ms / SILENCES_PER_LEASE,
                                       .grace_ms = lease_ms / GRACES_PER_LEASE});
    Doubt doubt = supervise(client, guardian, MIN_OF(lease_ms / CHECKS_PER_LEASE, CHECK_MS_MAX));
    Ending ending = guardian_close(guardian);
    bool is_safe = enq_session_state(client) == ENQ_SAFE;
    enq_result closed = enq_close(client, is_safe ? ctl->timeout_ms : CHECK_MS_MAX);
    if (ending.was_stopped)
        ctl_fail(ctl, EXIT_UNREACHABLE, doubt.result, "stopped the command: %s", doubt.cause);
    if (closed != ENQ_OK)
        ctl_note(ctl, "no server confirmed the unlock; the lock ends with its lease");
    return ending.exit_code;
}

static int run_run(Ctl *ctl) {
    if (!ctl->program || !ctl->program[0])
        ctl_fail_usage(ctl, "run needs a command after --");
    enq_request request = parse_lock_request(ctl);
    parse_holding_mode(ctl);
    char owner[ENQ_OWNER_SIZE];
    enq_make_owner(owner);
    if (!request.owner)
        request.owner = owner;
    enq_options options = ctl_client_options(ctl);
    options.lease_ms = (uint32_t)option_duration_ms(ctl, "--lease", 0, WAIT_MS_MAX);

    Guardian guardian;
    if (!guardian_open(&guardian, ctl->program))
        ctl_fail(ctl, EXIT_LIMIT, "limit_exceeded", "cannot start a process: %s", strerror(errno));
    enq_client *client = ctl_connect(ctl, &options);
    enq_result result = lock_interruptibly(client, &request);
    if (result == ENQ_OK)
        return run_holding(ctl, client, &guardian, enq_last_reply()->token);
    ExitCode code = report_refusal(ctl, &request, result);
    guardian_close(&guardian);
    return close_client(ctl, client, code);
}

const Command run_command = {
    .name = "run",
    .operands = "NAME ARG [NAME ARG ...] -- COMMAND ...",
    .summary = "Hold locks while a command runs",
    .description =
        "Like flock(1), for a cluster. The locks belong to a session, so they end with enqctl or "
        "its host. The command gets the fencing token in ENQ_TOKEN, and the signals that enqctl "
        "gets. The exit status is the command's; 1 if the lock is refused.\n"
        "If the lock is in doubt or taken away, or enqctl is killed or paused, the command and "
        "all its descendants get SIGTERM, and SIGKILL a tenth of the lease later. The exit status "
        "is then 3.",
    .options =
        (const Option[]){
            {"--owner", "ID", "The owner; default a new one"},
            LOCK_OPTIONS,
            {"--lease", "SECONDS", "How long the locks outlive a crash; default the server's"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Run a job on one host only", "enqctl run JOB nightly -- ./nightly.sh"},
            {"Take turns", "enqctl run DB schema --wait 10m -- make migrate"},
            {0},
        },
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .takes_pairs = true,
    .takes_program = true,
    .run = run_run,
};
