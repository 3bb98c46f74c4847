// One line of the audit log, as a core or a driver reports it. Everything in it is only borrowed.
#pragma once

#include "common/base/memory.h"
#include "common/base/platform.h"
#include "proto/client.pb-c.h"

enum {
    AUDIT_FIELDS_MAX = 16
};

typedef struct {
    const char *key;
    Bytes text; // Empty for a number.
    uint64_t number;
} AuditField;

struct AuditEntry {
    Bytes who;                    // A certificate's name, or a local user. May be empty.
    const char *address, *access; // Each may be NULL.
    const char *action, *result;
    bool is_bulk; // One of very many by its nature, such as each row of a deletion.
    size_t field_count;
    AuditField fields[AUDIT_FIELDS_MAX];
};

// Both leave out what is empty or 0.
static inline void audit_text(AuditEntry *entry, const char *key, Bytes text) {
    REQUIRE(entry->field_count < AUDIT_FIELDS_MAX);
    if (text.len > 0)
        entry->fields[entry->field_count++] = (AuditField){key, .text = text};
}

static inline void audit_number(AuditEntry *entry, const char *key, uint64_t number) {
    REQUIRE(entry->field_count < AUDIT_FIELDS_MAX);
    if (number > 0)
        entry->fields[entry->field_count++] = (AuditField){key, .number = number};
}

static inline void platform_audit(Platform *platform, const AuditEntry *entry) {
    if (platform->audit)
        platform->audit(platform, entry);
}

// Static texts, as an entry's action and result must be.
const char *audit_result_name(Enq__Result result);
const char *audit_command_name(const Enq__ClusterRequest *command);
// NULL for a request that only reads, and needs no operator.
const char *audit_inspection_name(const Enq__InspectRequest *request);

// Appends it as one line of JSON.
void audit_format(Buffer *out, const AuditEntry *entry, uint64_t wall_us);
