// An owner with so many locks that no server may give them up in one step.
#pragma once

#include "tests/sim/application.h"

enum {
    // With this, releasing a hoard takes longer than the failover timeout.
    HOARD_WORK_SCALE = 10000,
};

// Locks it a few keys at a time. NULL if a request is not granted.
Owner *hoard_gather(Application *application);
// Asks for the key of a hoard that its sweep comes to last, and waits for it.
Owner *hoard_ask_for_a_key(Application *application);

// In a cluster that serves and has no faults, gives a hoard up in some way. It may leave the
// cluster in need of repair.
void hoard_trial(void);
