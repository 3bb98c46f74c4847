// What a drill found, as text and as JSON.
#include "deploy/enqctl/drill/drill.h"

#include <inttypes.h>

static bool table_changed(const Drill *drill) {
    return drill->after.table_id && drill->after.table_id != drill->before.table_id;
}

static bool others_were_lost(const Drill *drill) {
    return drill->was_audited && drill->others.intact < drill->others.count &&
           (drill->is_strict || table_changed(drill));
}

static void add_line(Verdict *verdict, const char *label, const char *value, bool is_bad) {
    verdict->lines[verdict->line_count++] = (VerdictLine){label, value, is_bad};
    if (is_bad)
        verdict->code = EXIT_REFUSED;
}

static void add_finding(const Drill *drill, Verdict *verdict, const char *label, uint64_t count) {
    const char *caveat = drill->was_audited ? "" : " seen; not checked to the end";
    add_line(verdict, label, ctl_format(drill->ctl, "%s%s", count_text(count).text, caveat),
             count > 0);
}

static const char *describe_held_before(const Drill *drill) {
    uint64_t count = drill->own.count + drill->others.count;
    if (!drill->was_audited)
        return ctl_format(drill->ctl, "%s, not checked", count_text(count).text);
    uint64_t intact = drill->own.intact + drill->others.intact;
    if (intact == count)
        return ctl_format(drill->ctl, "all %s intact", count_text(count).text);
    bool is_excused = drill->own.intact == drill->own.count && !others_were_lost(drill);
    return ctl_format(drill->ctl, "%s of %s intact%s", count_text(intact).text,
                      count_text(count).text,
                      is_excused ? "; the rest belong to other clients, which were at work" : "");
}

static const char *describe_table(const Drill *drill) {
    if (!drill->after.table_id)
        return "unknown";
    if (table_changed(drill))
        return ctl_format(drill->ctl, "%016" PRIx64 " was replaced by %016" PRIx64,
                          drill->before.table_id, drill->after.table_id);
    return ctl_format(drill->ctl, "the same, from epoch %" PRIu64 " to %" PRIu64,
                      drill->before.epoch, drill->after.epoch);
}

const char *describe_gap(const Drill *drill, uint64_t gap_us, bool is_last) {
    if (is_last && drill->ended_unserved)
        return "service never returned while the drill ran";
    return ctl_format(drill->ctl, "%s", duration_text(gap_us).text);
}

Verdict verdict_of(const Drill *drill) {
    Ctl *ctl = drill->ctl;
    const Findings *findings = &drill->findings;
    Verdict verdict = {.code = drill->problem ? EXIT_UNREACHABLE : EXIT_DONE};
    add_line(&verdict, "Operations acknowledged",
             ctl_format(ctl, "%s", count_text(findings->acknowledged).text), false);
    add_finding(drill, &verdict, "Lost", findings->lost);
    add_finding(drill, &verdict, "Granted twice", findings->granted_twice);
    add_finding(drill, &verdict, "Counted twice or not unlocked", findings->repeated);
    add_finding(drill, &verdict, "Tokens that went back", findings->tokens_gone_back);
    add_finding(drill, &verdict, "Sessions lost", findings->sessions_lost);
    add_line(&verdict, "Locks held before", describe_held_before(drill),
             others_were_lost(drill) ||
                 (drill->was_audited && drill->own.intact < drill->own.count));
    add_line(&verdict, "Table", describe_table(drill), table_changed(drill));
    add_line(&verdict, "Longest gap",
             describe_gap(drill, span_us(load_timeline(drill->load)->longest), true), false);

    if (verdict.code == EXIT_DONE) {
        verdict.result = "passed";
        verdict.sentence = "PASSED: nothing was lost, and nothing granted twice.";
    } else if (verdict.code == EXIT_REFUSED) {
        verdict.result = "failed";
        verdict.sentence =
            ctl_format(ctl, "FAILED: the cluster did not keep what it had acknowledged%s%s.",
                       drill->problem ? "; also, " : "", drill->problem ? drill->problem : "");
    } else {
        verdict.result = "inconclusive";
        verdict.sentence = ctl_format(ctl, "INCONCLUSIVE: %s.", drill->problem);
    }
    return verdict;
}

static json_t *json_of_gap(const Timeline *timeline, Span gap) {
    return json_pack("{sI sI sf}", "start_unix_ms",
                     (json_int_t)timeline_unix_ms(timeline, gap.start_us), "end_unix_ms",
                     (json_int_t)timeline_unix_ms(timeline, gap.end_us), "ms",
                     (double)span_us(gap) / 1e3);
}

static json_t *json_of_held_before(const Drill *drill) {
    uint64_t count = drill->own.count + drill->others.count;
    uint64_t intact = drill->own.intact + drill->others.intact;
    // clang-format off
    return json_pack("{sI so so sb}",
        "locks", (json_int_t)count,
        "intact", drill->was_audited ? json_boolean(intact == count) : json_null(),
        "gone", drill->was_audited ? json_integer((json_int_t)(count - intact)) : json_null(),
        "strict", drill->is_strict);
    // clang-format on
}

static json_t *json_of_verdict(const Drill *drill, const Verdict *verdict) {
    const Timeline *timeline = load_timeline(drill->load);
    const Findings *findings = &drill->findings;
    json_t *gaps = json_array(), *faults = json_array();
    for (size_t i = 0; i < timeline->gap_count; i++)
        json_array_append_new(gaps, json_of_gap(timeline, timeline->gaps[i]));
    // clang-format off
    for (const Fault *fault = drill->faults; fault < drill->faults + drill->fault_count; fault++)
        json_array_append_new(faults, json_pack("{so sI sf}",
            "name", json_of_string(fault->name),
            "start_unix_ms", (json_int_t)timeline_unix_ms(timeline, fault->start_us),
            "gap_ms", (double)fault->gap_us / 1e3));
    return json_pack("{ss so sb sb sI sI sI sI sI sI sI so sb sI so sf sf so so so sI}",
        "result", verdict->result,
        "message", json_of_string(verdict->sentence),
        "audited", drill->was_audited,
        "service_returned", !drill->ended_unserved,
        "acknowledged", (json_int_t)findings->acknowledged,
        "refused", (json_int_t)findings->refused,
        "lost", (json_int_t)findings->lost,
        "granted_twice", (json_int_t)findings->granted_twice,
        "repeated", (json_int_t)findings->repeated,
        "tokens_gone_back", (json_int_t)findings->tokens_gone_back,
        "sessions_lost", (json_int_t)findings->sessions_lost,
        "held_before", json_of_held_before(drill),
        "table_changed", table_changed(drill),
        "epoch_before", (json_int_t)drill->before.epoch,
        "epoch_after", drill->after.epoch ? json_integer((json_int_t)drill->after.epoch) : json_null(),
        "seconds", (double)(drill->end_us - drill->start_us) / 1e6,
        "gap_ms", (double)span_us(timeline->longest) / 1e3,
        "longest_gap", json_of_gap(timeline, timeline->longest),
        "faults", faults,
        "gaps", gaps,
        "gaps_left_out", (json_int_t)timeline->gaps_left_out);
    // clang-format on
}

void verdict_print(const Drill *drill, const Verdict *verdict) {
    if (drill->ctl->json) {
        print_json(json_of_verdict(drill, verdict));
        return;
    }
    Grid grid = {0};
    for (size_t i = 0; i < verdict->line_count; i++)
        grid_row(&grid, verdict->lines[i].label, verdict->lines[i].value,
                 verdict->lines[i].is_bad ? "<--" : "", NULL);
    print_line("%s", "");
    grid_print(&grid);
    print_line("%s", "");
    print_line("%s", verdict->sentence);
}
