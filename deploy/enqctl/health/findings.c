#include "deploy/enqctl/health/findings.h"

#include "common/base/memory.h"

void finding_add(Findings *findings, const char *check, const char *subject, Severity severity,
                 const char *format, ...) {
    Finding *finding = arena_allocate(findings->arena, sizeof *finding);
    va_list arguments;
    va_start(arguments, format);
    *finding = (Finding){check, arena_format(findings->arena, "%s", subject), severity,
                         arena_vformat(findings->arena, format, arguments), NULL};
    va_end(arguments);
    *(findings->last ? &findings->last->next : &findings->first) = finding;
    findings->last = finding;
    findings->worst = MAX_OF(findings->worst, severity);
}

void finding_judge(Findings *findings, const char *check, bool is_bad, const char *fact,
                   const char *advice) {
    if (is_bad)
        finding_add(findings, check, "", FINDING_WARNING, "%s; %s", fact, advice);
    else
        finding_add(findings, check, "", FINDING_OK, "%s", fact);
}

const Finding *findings_trouble(const Findings *findings, const char *check) {
    for (const Finding *finding = findings->first; finding; finding = finding->next) {
        if (finding->severity != FINDING_OK && strcmp(finding->check, check) == 0)
            return finding;
    }
    return NULL;
}

const char *severity_name(Severity severity) {
    static const char *const names[] = {"ok", "warning", "failed"};
    return names[severity];
}

json_t *json_of_findings(const Findings *findings, Severity least) {
    json_t *list = json_array();
    for (const Finding *finding = findings->first; finding; finding = finding->next) {
        if (finding->severity < least)
            continue;
        // clang-format off
        json_array_append_new(list, json_pack("{ss so ss so}",
            "check", finding->check,
            "subject", *finding->subject ? json_of_string(finding->subject) : json_null(),
            "state", severity_name(finding->severity),
            "message", json_of_string(finding->message)));
        // clang-format on
    }
    return list;
}
