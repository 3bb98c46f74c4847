// Deciding which server may serve, and starting the first table.
//
// When to grant is a matter of availability only. Safety rests on the epoch: it is on disk before
// the grant leaves, and no older one is acknowledged afterwards.
#pragma once

#include "replicator/core/internal.h"

bool table_is_current(const Replicator *replicator, Record table);
bool has_current_copy(const Replicator *replicator);
// How long the latest grantee may be silent.
uint64_t granting_patience_us(const Replicator *replicator);
// NULL if enq/serverhost no longer names it.
Host *grantee_host(Replicator *replicator);
// Says in the views why nothing is granted, until the next decision.
__attribute__((format(printf, 2, 3))) void granting_wait_for(Replicator *replicator,
                                                             const char *format, ...);
void granting_decide(Replicator *replicator);
