// What `enqctl doctor` checks, and what it has found.
#pragma once

#include "deploy/enqctl/inspect/summary.h"

typedef enum {
    FINDING_OK,
    FINDING_WARNING,
    FINDING_FAILED,
} Severity;

typedef struct {
    Ctl *ctl;
    json_t *all; // Objects with "check", "state" and "message".
    Severity worst;
} Findings;

void finding_add(Findings *findings, const char *check, Severity severity, const char *message);

// Takes and releases a real lock. Returns the time of each leg, for the JSON document.
json_t *check_locking(Findings *findings, const Summary *summary);
// This command's own certificate, and each server's.
void check_certificates(Findings *findings);
void check_daemons(Findings *findings, const Survey *survey);
