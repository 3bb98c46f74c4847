// enqctl doctor
#include "common/base/memory.h"
#include "deploy/enqctl/inspect/findings.h"
#include "deploy/enqctl/inspect/show.h"

#define FILL_WARNING 0.90
#define HOLDER_WARNING 0.05
#define REJECT_RATE_WARNING 0.10

enum {
    REJECT_JUMP_FACTOR = 3,
    REJECTS_TO_JUDGE_MIN = 20,
    OLD_LOCK_MS_DEFAULT = 24 * 3600 * 1000,
    RECENT_OVERFLOW_S = 24 * 3600,
};

static const char *const severity_names[] = {"ok", "warning", "failed"};

void finding_add(Findings *findings, const char *check, Severity severity, const char *message) {
    findings->worst = MAX_OF(findings->worst, severity);
    json_array_append_new(findings->all,
                          json_pack("{ss ss so}", "check", check, "state", severity_names[severity],
                                    "message", json_of_bytes(bytes_of_string(message))));
    if (!findings->ctl->json)
        print_line("%-8s %-12s %s",
                   severity ? (severity == FINDING_FAILED ? "FAILED" : "WARNING") : "ok", check,
                   message);
}

// Warns, with the advice, if `is_bad`.
static void judge(Findings *findings, const char *check, bool is_bad, const char *fact,
                  const char *advice) {
    finding_add(findings, check, is_bad ? FINDING_WARNING : FINDING_OK,
                is_bad ? ctl_format(findings->ctl, "%s; %s", fact, advice) : fact);
}

static void check_standby(Findings *findings, const Enq__StandbyStatus *standby) {
    Ctl *ctl = findings->ctl;
    bool is_cold = standby->warmth == ENQ__WARMTH__COLD;
    judge(findings, "standby", is_cold,
          is_cold ? ctl_format(ctl, "%s is cold, so its takeover would be slow", standby->address)
                  : ctl_format(ctl, "%s is %s, %s batches behind the replica", standby->address,
                               standby->warmth == ENQ__WARMTH__WARM ? "warm" : "catching up",
                               count_text(standby->lag_batches).text),
          "its log and the replica's say why");
}

static void check_cluster(Findings *findings, const Survey *survey) {
    Ctl *ctl = findings->ctl;
    const Enq__Status *status = survey->serving->status;
    finding_add(findings, "service", FINDING_OK,
                ctl_format(ctl, "%s serves", survey->serving->address));
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->hosts[i].status)
            finding_add(findings, "server", FINDING_WARNING,
                        ctl_format(ctl, "%s does not answer: %s", survey->hosts[i].address,
                                   survey->hosts[i].problem));
    judge(findings, "failover", !status->failover_safe, status->failover_verdict,
          "see enqctl status");
    for (size_t i = 0; i < status->n_standby_list; i++)
        check_standby(findings, status->standby_list[i]);
    if (survey_shared_host(survey))
        finding_add(findings, "placement", FINDING_WARNING,
                    ctl_format(ctl, SHARED_HOST_WARNING, survey_shared_host(survey)));
}

static void check_fill(Findings *findings, const Enq__TableStats *table) {
    judge(findings, "fill", table_fill(table) > FILL_WARNING,
          ctl_format(findings->ctl, "the table is %s full", percent_text(table_fill(table)).text),
          "see enqctl top, or raise enque/table_size");
}

static void check_holders(Findings *findings, const Summary *summary) {
    Ctl *ctl = findings->ctl;
    Enq__TopRequest request = ENQ__TOP_REQUEST__INIT;
    request.count = 1;
    enq_result result = inspect_call(summary->client, INSPECT(TOP, top, &request));
    if (result != ENQ_OK) {
        finding_add(findings, "holders", FINDING_FAILED, last_message(result));
        return;
    }
    const Enq__Top *top = inspect_reply()->top;
    if (top->holders->n_owners > 0) {
        const Enq__Tally *largest = top->holders->owners[0];
        double share = ratio(largest->count, summary->table->locks->max);
        judge(findings, "holders", share > HOLDER_WARNING,
              ctl_format(ctl, "the largest, %.*s, has %s lock%s, %s of the table's capacity",
                         BYTES_ARGS(largest->key), count_text(largest->count).text,
                         plural(largest->count), percent_text(share).text),
              "see enqctl top");
    }
    if (top->n_overflows == 0)
        return;
    uint64_t ago_s = age_s(top->overflows[0]->at_s, summary->stats->now_s);
    judge(findings, "overflow", ago_s < RECENT_OVERFLOW_S,
          ctl_format(ctl, "the last one was %s ago", seconds_text(ago_s).text), "see enqctl top");
}

static void check_age(Findings *findings, const Enq__Stats *stats, uint64_t old_ms) {
    const Enq__Row *oldest = stats->table->oldest;
    if (!oldest)
        return;
    uint64_t held_s = age_s(oldest->granted_at_s, stats->now_s);
    judge(findings, "age", held_s * 1000 >= old_ms,
          ctl_format(findings->ctl, "the oldest lock, %.*s %.*s, has been held for %s",
                     BYTES_ARGS(oldest->name), BYTES_ARGS(oldest->argument),
                     seconds_text(held_s).text),
          ctl_format(findings->ctl, "see enqctl list --older-than %llu",
                     (unsigned long long)old_ms / 1000));
}

// The yardstick is the rest of the last hour, since a lifetime's rate may be long out of date.
static void check_rejects(Findings *findings, const Enq__Stats *stats) {
    const Enq__Activity *recent = stats->recent, *hour = stats->last_hour;
    uint64_t requests_before = hour->enqueue_requests - recent->enqueue_requests;
    double before = ratio(hour->enqueue_rejects - recent->enqueue_rejects, requests_before);
    double now = reject_rate(recent);
    bool jumped = recent->enqueue_rejects >= REJECTS_TO_JUDGE_MIN && now > REJECT_RATE_WARNING &&
                  now > REJECT_JUMP_FACTOR * before;
    Ctl *ctl = findings->ctl;
    judge(findings, "rejects", jumped,
          ctl_format(
              ctl, "%s of %s lock requests in the last %s%s", percent_text(now).text,
              count_text(recent->enqueue_requests).text, seconds_text(recent->span_ms / 1000).text,
              requests_before ? ctl_format(ctl, ", against %s before", percent_text(before).text)
                              : ""),
          "see enqctl top and enqctl trace --rejects");
}

static int run_doctor(Ctl *ctl) {
    uint64_t old_ms = option_duration_ms(ctl, "--older-than", OLD_LOCK_MS_DEFAULT, INT64_MAX);
    Findings findings = {ctl, json_array(), FINDING_OK};
    json_t *legs = NULL;
    Summary summary;
    summary_take(ctl, parse_interval_s(ctl), &summary);
    if (summary.table) {
        check_cluster(&findings, &summary.survey);
        legs = check_locking(&findings, &summary);
        check_fill(&findings, summary.table);
        check_holders(&findings, &summary);
        check_age(&findings, summary.stats, old_ms);
        check_rejects(&findings, summary.stats);
    } else {
        finding_add(&findings, "service", FINDING_FAILED, summary_problem(&summary));
    }
    check_daemons(&findings, &summary.survey);
    check_certificates(&findings);
    json_t *document = json_pack("{ss so so?}", "result", severity_names[findings.worst], "checks",
                                 findings.all, "legs_us", legs);
    if (ctl->json)
        print_json(document);
    else
        json_decref(document);
    ExitCode code = !summary.stats ? EXIT_UNREACHABLE : findings.worst ? EXIT_REFUSED : EXIT_DONE;
    summary_free(&summary);
    return code;
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "Take a real lock, and check for the usual troubles",
    .description =
        "Times a round trip, a new session, a lock and its unlock. Warns if a failover is not "
        "safe, both copies are on one host, a standby is cold, a daemon's disk has a problem, the daemons' settings differ, the table is over 90% full or has overflowed within a day, one owner holds over 5% "
        "of its capacity, a lock is old, the reject rate has tripled to over 10%, or a certificate "
        "expires within 30 days."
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
