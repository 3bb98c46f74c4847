// One file of the audit log. A thread of its own writes it, so no caller waits for the disk. Lines
// that cannot be written wait in memory, and those that do not fit there are counted.
#pragma once

#include "common/base/limits.h"
#include "common/log/audit_entry.h"

typedef struct AuditFile AuditFile;

typedef struct {
    const char *path; // Copied.
    size_t file_bytes_max, queue_bytes_max;
    bool syncs;
} AuditFileSettings;

AuditFile *audit_file_open(AuditFileSettings settings);
void audit_file_add(AuditFile *file, const AuditEntry *entry);
// Writes why its last write failed, unless there is a problem already. Returns the lines lost.
uint64_t audit_file_check(AuditFile *file, char problem[REASON_BYTES]);
// Waits for a second at most. Returns how many lines are lost with it; it is freed if none.
uint64_t audit_file_close(AuditFile *file);
