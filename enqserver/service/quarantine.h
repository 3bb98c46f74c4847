// After an accepted loss, no lock is granted while a lease of the lost table may still run.
#pragma once

#include "enqserver/service/commit.h"

// How long a quarantine would have to be if this table were lost now.
uint32_t quarantine_needed_ms(const State *state);
// For a session that is about to be welcomed.
void quarantine_cover_lease(Node *node, Context *context, uint32_t lease_ms);
// 0 only once locks are granted again.
uint32_t quarantine_left_ms(const Commit *commit);
// Ends it once it has been sat out.
void quarantine_tick(Commit *commit);
