// enqctl doctor: the cluster's health, and the checks that cost too much to make at every look.
#include "deploy/enqctl/inspect/probe.h"
#include "deploy/enqctl/inspect/show.h"

#define HOLDER_WARNING 0.05

enum {
    RECENT_OVERFLOW_S = 24 * 3600
};

static void check_holders(Findings *findings, const Summary *summary) {
    Enq__TopRequest request = ENQ__TOP_REQUEST__INIT;
    request.count = 1;
    enq_result result = inspect_call(summary->client, INSPECT(TOP, top, &request));
    if (result != ENQ_OK) {
        finding_add(findings, "holders", "", FINDING_FAILED, "%s", last_message(result));
        return;
    }
    const Enq__Top *top = inspect_reply()->top;
    if (top->holders->n_owners > 0) {
        const Enq__Tally *largest = top->holders->owners[0];
        double share = ratio(largest->count, summary->table->locks->max);
        finding_judge(findings, "holders", share > HOLDER_WARNING,
                      arena_format(findings->arena,
                                   "the largest, %.*s, has %s lock%s, %s of the table's capacity",
                                   BYTES_ARGS(largest->key), count_text(largest->count).text,
                                   plural(largest->count), percent_text(share).text),
                      "see enqctl top");
    }
    // One in the last minute is a finding already.
    if (top->n_overflows == 0 || summary->stats->recent->overflows > 0)
        return;
    uint64_t ago_s = age_s(top->overflows[0]->at_s, summary->stats->now_s);
    finding_judge(
        findings, "overflow", ago_s < RECENT_OVERFLOW_S,
        arena_format(findings->arena, "the last one was %s ago", seconds_text(ago_s).text),
        "see enqctl top");
}

static void print_findings(const Findings *findings) {
    static const char *const words[] = {"ok", "WARNING", "FAILED"};
    for (const Finding *finding = findings->first; finding; finding = finding->next) {
        print_line("%-8s %-12s %s", words[finding->severity], finding->check, finding->message);
    }
}

static int run_doctor(Ctl *ctl) {
    uint64_t old_ms = option_duration_ms(ctl, "--older-than", OLD_LOCK_MS_DEFAULT, INT64_MAX);
    Summary summary;
    summary_take(ctl, parse_interval_s(ctl), &summary);
    Health health = health_judge(ctl, &summary, old_ms);
    Findings *findings = &health.findings;
    json_t *legs = NULL;
    if (summary.table) {
        legs = probe_locking(ctl, &health);
        check_holders(findings, &summary);
    }
    if (ctl->json)
        print_json(json_pack("{ss so sO?}", "result", severity_name(findings->worst), "checks",
                             json_of_findings(findings, FINDING_OK), "legs_us", legs));
    else
        print_findings(findings);
    json_decref(legs);
    ExitCode code = !summary.survey.best ? EXIT_UNREACHABLE
                    : findings->worst    ? EXIT_REFUSED
                                         : EXIT_DONE;
    summary_free(&summary);
    return code;
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "Take a real lock, and check for the usual troubles",
    .description =
        "Makes every check of `enqctl status`: of the hosts, a failover, the loss of a host, the "
        "arbiter, disks, certificates, settings, the table's fill, old locks and the reject rate. "
        "Then it times a round trip, a new session, a lock and its unlock. It also warns if one "
        "owner holds over 5% of the table's capacity, or the table has overflowed within a day."
        "\nExits with 0 if all is well, with 1 after a warning or a failure, and with 3 if no "
        "server answers.",
    .options =
        (const Option[]){
            {"--older-than", "SECONDS", "From what age a lock counts as old; default 24h"},
            INTERVAL_OPTION,
            {0},
        },
    .examples = (const Example[]){{"The daily check", "enqctl doctor"}, {0}},
    .run = run_doctor,
};
