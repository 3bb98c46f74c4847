// What the replicator must still know after a crash.
#pragma once

#include "replicator/core/internal.h"

void memory_load(Replicator *replicator);
// Puts the changes to the memory on disk. If that fails, it undoes them and returns false.
__attribute__((warn_unused_result)) bool memory_sync(Replicator *replicator);
// A lease may have been renewed just now, so a quarantine counts from here.
void memory_note_leases_renewed(Replicator *replicator);
void memory_set_grantee(Replicator *replicator, const Host *host);
