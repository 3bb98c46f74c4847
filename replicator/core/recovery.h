// Starting a new table when both copies are gone, with or without an operator. docs/recovery.md
// gives the rules.
#pragma once

#include "replicator/core/internal.h"

// For a replica that has no copy, and sees no table. Invites a server to ask for a recovery, or
// else says what it waits for.
void recovery_decide(Replicator *replicator);
// A Prepare without a table id.
void recovery_on_prepare(Replicator *replicator, Host *host, const Enq__Prepare *request);
