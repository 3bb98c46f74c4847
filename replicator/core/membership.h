// Becoming the replica, and ceasing to be it.
//
// A spare is first *prepared* for a record, and becomes the replica only when some server shows
// that this record came into force. So a change that is cut short anywhere either never happened
// or is finished by whichever server comes next.
#pragma once

#include "replicator/core/internal.h"

void membership_on_view(Replicator *replicator, Host *host);
void membership_on_prepare(Replicator *replicator, Host *host, const Enq__Prepare *request);
void membership_on_retire(Replicator *replicator, Host *host, const Enq__Retire *request);
// Takes `copy`, if that is not its own already. No table from before `oldest_epoch` is taken later.
void membership_prepare(Replicator *replicator, Host *host, State *copy, Record record,
                        uint64_t oldest_epoch);
void membership_finish_preparing(Replicator *replicator);
