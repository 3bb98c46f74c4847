// The first part of a clean stop: a replicator that the service depends on works on as usual, until
// a spare has taken its place. The server does that, since it sees `leaving` in the view.
#pragma once

#include "replicator/core/internal.h"

void leaving_begin(Replicator *replicator);
// Sets `stopping` once there is nothing more to wait for.
void leaving_decide(Replicator *replicator);
