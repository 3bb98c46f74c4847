// Tells bulk work from the rest. Each identity has a ration of lines for each action and result, so
// whoever does one thing very often pushes out no line about anything or anyone else.
#pragma once

#include "common/base/limits.h"
#include "common/log/audit_entry.h"

typedef struct {
    uint8_t who[LABEL_BYTES_MAX];
    size_t who_len;
    const char *access, *action, *result; // Static texts.
    unsigned used;
    uint64_t excess; // Since the last minute began.
} AuditRation;

// A zeroed one is ready.
typedef struct {
    AuditRation items[AUDIT_SOURCES_MAX];
    size_t count;
} AuditRations;

// False if the entry is beyond its ration.
bool audit_rations_take(AuditRations *rations, const AuditEntry *entry);
// Once a minute. Reports, for each source, how many of its entries were beyond its ration.
void audit_rations_renew(AuditRations *rations,
                         void (*report)(void *context, const AuditEntry *summary), void *context);
