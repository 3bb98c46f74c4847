// enqctl drill: its options, and the faults of a live cluster.
#include "common/base/memory.h"
#include "deploy/enqctl/drill/drill.h"
#include "deploy/enqctl/frame/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOTICED_GAP_US = 300000,
    EPOCH_CHECK_US = 500000,
    AWAIT_FAULT_MS_DEFAULT = 600000,
    RATE_MAX = 1000000,
};

static void run_fault_command(Drill *drill, const char *command) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    char *argv[] = {"sh", "-c", (char *)command, NULL};
    pid_t pid = 0;
    int error = posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        drill_give_up(drill, ctl_format(drill->ctl, "cannot run /bin/sh: %s", strerror(error)));
        return;
    }
    // Even a drill that has gone wrong lets the command finish: it may be repairing its fault.
    int status = 0;
    for (bool was_told = false; waitpid(pid, &status, WNOHANG) == 0; drill_tick(drill)) {
        if (stop_signal() && !was_told)
            was_told = kill(pid, SIGTERM) == 0;
    }
    if (status != 0 && !stop_signal())
        drill_give_up(drill,
                      ctl_format(drill->ctl, "the fault command failed with %s %d",
                                 WIFEXITED(status) ? "exit status" : "signal",
                                 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)));
}

static bool has_new_epoch(const Drill *drill) {
    Survey survey;
    survey_take(drill->ctl, SURVEY_UNTIL_SERVING, &survey);
    bool is_new = survey.serving && survey.serving->status->epoch != drill->before.epoch;
    survey_free(&survey);
    return is_new;
}

// False if none came.
static bool await_fault(Drill *drill, uint64_t timeout_ms) {
    uint64_t start_us = steady_us(), checked_us = start_us;
    while (drill_tick(drill) && span_us(load_state(drill->load).longest_wait) < NOTICED_GAP_US) {
        if (steady_us() - checked_us > EPOCH_CHECK_US) {
            checked_us = steady_us();
            if (has_new_epoch(drill))
                break;
            // A short wait that is over must not pass for the start of the fault.
            if (span_us(load_state(drill->load).longest_wait) < NOTICED_GAP_US)
                load_forget_wait(drill->load, checked_us);
        }
        if (steady_us() - start_us > timeout_ms * US_PER_MS)
            drill_give_up(drill, "no fault was noticed");
    }
    if (drill->problem || stop_signal())
        return false;
    drill_notice_fault(drill);
    return true;
}

static void run_load_only(Drill *drill, uint64_t duration_ms) {
    uint64_t start_us = steady_us();
    while (drill_tick(drill) && steady_us() - start_us < duration_ms * US_PER_MS)
        continue;
    catch_stop_signals(); // A signal is this drill's ordinary end.
}

static void drill_live(Drill *drill, uint64_t duration_ms) {
    Ctl *ctl = drill->ctl;
    const char *command = option_text(ctl, "--fault", NULL);
    bool awaits = option_given(ctl, "--await-fault"), only_loads = option_given(ctl, "--load-only");
    const char *name = command      ? ctl_format(ctl, "Run: %s", command)
                       : awaits     ? "Waiting for your fault: pull the cable now"
                       : only_loads ? "Load only, through whatever happens"
                                    : "Switch over";
    drill_begin(drill);
    if (drill_begin_fault(drill, name)) {
        bool has_come = true;
        if (command)
            run_fault_command(drill, command);
        else if (awaits)
            has_come = await_fault(drill, duration_ms ? duration_ms : AWAIT_FAULT_MS_DEFAULT);
        else if (only_loads)
            run_load_only(drill, duration_ms ? duration_ms : WAIT_MS_MAX);
        else
            drill_switch_over(drill);
        drill_end_fault(drill);
        drill->fault_count = has_come;
    }
    drill_end(drill);
}

static void check_options(Ctl *ctl) {
    bool is_local = option_given(ctl, "--local");
    int open_ended = option_given(ctl, "--await-fault") + option_given(ctl, "--load-only");
    if (is_local + option_given(ctl, "--fault") + open_ended > 1)
        ctl_fail_usage(ctl, "give only one of --local, --fault, --await-fault and --load-only");
    if (option_given(ctl, "--seconds") && !open_ended)
        ctl_fail_usage(ctl, "--seconds goes with --await-fault or --load-only");
    bool names_cluster = option_given(ctl, "-H") || option_given(ctl, "-I");
    for (size_t i = 0; i < ctl->assignment_count; i++)
        names_cluster |= strncasecmp(ctl->assignments[i], "pf=", 3) == 0;
    if (is_local && names_cluster)
        ctl_fail_usage(ctl, "--local starts a cluster of its own, so it takes no pf=, -H or -I");
}

// Comes first: a bad path must not waste a fault, and however the drill ends, an earlier verdict
// must not pass for its own.
static FILE *open_report(Ctl *ctl, const char *path) {
    FILE *report = fopen(path, "we");
    struct stat about;
    if (!report || fstat(fileno(report), &about) != 0)
        ctl_fail_usage(ctl, "cannot write %s: %s", path, strerror(errno));
    if (S_ISREG(about.st_mode))
        report_write_sentence(report,
                              "NO VERDICT: this drill is still running, or it ended early.");
    return report;
}

static int run_drill(Ctl *ctl) {
    const char *report_path = option_text(ctl, "--report", NULL);
    FILE *report = report_path ? open_report(ctl, report_path) : NULL;
    ctl_check_config(ctl);
    check_options(ctl);
    bool is_local = option_given(ctl, "--local");
    Drill drill = {
        .ctl = ctl,
        .settings = {.run = random_number(),
                     .workers = (uint32_t)option_number(ctl, "--clients", 8, 1, DRILL_CLIENTS_MAX),
                     .rate = option_number(ctl, "--rate", 0, 1, RATE_MAX)},
        .held_lock_count = option_number(ctl, "--locks", 1000, 1, DRILL_HELD_LOCKS_MAX),
        .settle_ms = option_duration_ms(ctl, "--settle", 1000, WAIT_MS_MAX),
        .patience_ms =
            option_duration_ms(ctl, "--patience", is_local ? 20000 : 120000, WAIT_MS_MAX),
        .is_local = is_local,
        .is_strict = is_local || option_given(ctl, "--strict"),
        .start_us = steady_us(),
    };
    uint64_t duration_ms = option_duration_ms(ctl, "--seconds", 0, WAIT_MS_MAX);

    catch_stop_signals();
    raise_descriptor_limit();
    signal(SIGCHLD, SIG_DFL);
    if (is_local)
        drill_locally(&drill);
    else
        drill_live(&drill, duration_ms);
    if (!drill.load) {
        const char *message = ctl_format(ctl, "the drill did not start: %s", drill.problem);
        if (report)
            report_write_sentence(report, ctl_format(ctl, "INCONCLUSIVE: %s.", message));
        ctl_fail(ctl, EXIT_UNREACHABLE, "inconclusive", "%s", message);
    }

    Verdict verdict = verdict_of(&drill);
    verdict_print(&drill, &verdict);
    if (report)
        report_write(report, &drill, &verdict);
    if (report && ferror(report) | fclose(report)) {
        ctl_note(ctl, "cannot write %s: %s", report_path, strerror(errno));
        verdict.code = verdict.code ? verdict.code : EXIT_UNREACHABLE;
    }
    drill_free(&drill);
    return verdict.code;
}

const Command drill_command = {
    .name = "drill",
    .summary = "Cause a fault under load, and check that nothing is lost",
    .description =
        "Runs load on locks of its own (named " DRILL_LOCK_NAME "), causes a fault, by default a "
        "switchover, and waits for service. Then it holds the table against every answer that it "
        "got and against the locks held before, and cleans up.\n"
        "Exits with 0 if it passed; with 1 if anything was lost, repeated or granted twice; and "
        "with 3 if it could not be completed.",
    .options =
        (const Option[]){
            {"--local", NULL,
             "Start a throwaway cluster on loopback, and play the standard faults"},
            {"--fault", "COMMAND", "Run this shell command as the fault, however long it takes"},
            {"--await-fault", NULL,
             "Wait for a new epoch or a gap of 300 ms, while you pull a cable"},
            {"--load-only", NULL,
             "Cause no fault; run until SIGINT or SIGTERM, then give the verdict"},
            {"--seconds", "S", "End --load-only, or give up --await-fault, after this long"},
            {"--report", "FILE", "Write an HTML report with a timeline"},
            {"--clients", "N", "Default 8, each with one request in flight"},
            {"--rate", "N", "At most this many requests a second in all; default no limit"},
            {"--locks", "N", "Hold this many locks throughout; default 1000"},
            {"--settle", "SECONDS", "Load before and after each fault; default 1"},
            {"--patience", "SECONDS",
             "How long service may take to return; default 120, with --local 20"},
            {"--strict", NULL,
             "Fail if a lock of others changes. This is the default unless other sessions exist, "
             "which may unlock their own"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Try enq out", "enqctl drill --local --report drill.html"},
            {"A switchover of a live cluster", "enqctl -H enq1,enq2 drill"},
            {"Crash the serving host",
             "enqctl -H enq1,enq2 drill --fault 'pcs stonith fence enq1'"},
            {0},
        },
    .accepts_bad_config = true, // It opens the report before it checks.
    .run = run_drill,
};
