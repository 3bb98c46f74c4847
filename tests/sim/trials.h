// Single troubles for a cluster that has calmed down. With no other fault to blame, each can be
// held to exactly what it should cost.
#pragma once

#include "tests/sim/world/cluster.h"

enum {
    CALMING_US = 3 * FAILOVER_MS * MS // Longer than a storm delays any message between daemons.
};

// For a cluster that serves. Leaves it with sound disks, but perhaps with a daemon down.
void trial_run(void);
