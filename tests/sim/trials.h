// Single troubles for a cluster that has calmed down. With no other fault to blame, each can be
// held to exactly what it should cost.
#pragma once

// For a cluster that serves. Leaves it with sound disks, but perhaps with a daemon down.
void trial_run(void);
