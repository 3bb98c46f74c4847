// A list of what was checked, and how each check came out.
#pragma once

#include "deploy/enqctl/frame/output.h"

typedef enum {
    FINDING_OK,
    FINDING_WARNING,
    FINDING_FAILED,
} Severity;

// The texts are not yet printable.
typedef struct Finding {
    const char *check;
    const char *subject; // A daemon or a setting; empty for the cluster. Never a lock or an owner.
    Severity severity;
    const char *message;
    struct Finding *next;
} Finding;

typedef struct {
    Arena *arena;
    Finding *first, *last;
    Severity worst;
} Findings;

__attribute__((format(printf, 5, 6))) void finding_add(Findings *findings, const char *check,
                                                       const char *subject, Severity severity,
                                                       const char *format, ...);
// States a fact about the cluster. If `is_bad`, that is a warning, and the advice follows.
void finding_judge(Findings *findings, const char *check, bool is_bad, const char *fact,
                   const char *advice);
// The first of that check that is not OK, or NULL.
const Finding *findings_trouble(const Findings *findings, const char *check);

// "ok", "warning" or "failed".
const char *severity_name(Severity severity);
// [{"check", "subject", "state", "message"}, ...], of those that are at least this severe.
json_t *json_of_findings(const Findings *findings, Severity least);
