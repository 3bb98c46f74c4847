// Where the replica belongs: which spare is the best, and when the server adopts it unasked.
#pragma once

#include "enqserver/replication/peers.h"

// Of the spares that are in sync, or NULL. An `identity` other than 0 allows only that one.
Peer *placement_best_spare(const Peers *peers, uint64_t identity);

// Both return why `spare` should become the replica, or NULL.
// The service would stop without this move, or has stopped.
const char *placement_why_replace(const Peers *peers, const Peer *spare);
// This one can wait.
const char *placement_why_part(const Peers *peers, const Peer *spare);

// An operator has just chosen the replica. The copies are not parted in favour of the old replica
// or a spare that was in sync, for as long as its link and the epoch last.
void placement_keep(const Peers *peers, uint64_t old_replica);

// Whether this server, once it leads, expects to have a spare to adopt in the place of `leaver`.
bool placement_has_spare_for(const Peers *peers, const Peer *leaver);
