// What a daemon's driver knows of its certificates, profile, audit log and free space: see
// enq.Upkeep. A core only passes it on.
#pragma once

#include "common/base/arena.h"
#include "common/base/expiry.h"
#include "common/base/limits.h"
#include "common/base/platform.h"
#include "proto/cluster.pb-c.h"

struct Upkeep {
    Expiry own, connected;
    uint64_t trust_digest, revoked;
    char certificate_problem[REASON_BYTES];
    char profile_problem[REASON_BYTES];
    char needs_restart[REASON_BYTES];
    char audit_problem[REASON_BYTES];
    uint64_t audit_lines_lost;
    char space_problem[REASON_BYTES];
};

// Borrows the texts. NULL for NULL.
Enq__Upkeep *upkeep_message(const Upkeep *upkeep, Arena *arena);
// NULL gives a zeroed one.
void upkeep_read(Upkeep *upkeep, const Enq__Upkeep *message);
// Counts a daemon among the connected. The message may be NULL.
void upkeep_include(Enq__Upkeep *message, int64_t expires_at_s, const char *kind, const char *host,
                    Arena *arena);
