// What has happened to the two copies, to tell a loss that faults forced from one that a bug did.
// It goes by the faults alone, and not by what the daemons say that they hold.
#pragma once

#include "tests/sim/world/process.h"

typedef struct {
    uint64_t both_existed_us; // When the latest request that was acknowledged was made.
    uint64_t server_lost_us, replica_lost_us;
    uint64_t server_left_us; // When a server last stopped cleanly.
    unsigned losses_accepted;
    bool backup_is_at_risk; // A backup file was destroyed, or out of reach at a recovery.
    bool tokens_are_at_risk; // A state directory was destroyed, and the wall clocks are wrong.
} Copies;

extern Copies copies;

void copies_note_stop_signal(const Process *process);
void copies_note_end(Process *process, bool cleanly);
// Since the last acknowledgement, something has struck each of the two.
bool copies_may_both_be_gone(void);
