// A daemon's audit log: two files, so that bulk work rotates only other bulk work away.
#pragma once

#include "common/log/audit_file.h"
#include "common/log/audit_rations.h"

#include <uv.h>

typedef struct {
    AuditFile *main, *bulk;
    AuditRations *rations;
    uv_timer_t timer;
    uint64_t renewed_ms;
} Audit;

typedef struct {
    char name[32], address[32];
} LocalUser;

// Who is at the other end of a Unix socket.
LocalUser local_user_of(int socket);
// The entry borrows from `user`.
AuditEntry audit_entry_of(const LocalUser *user, const char *action, const char *result);
