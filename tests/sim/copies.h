// What has happened to the two copies, to tell a loss that faults forced from one that a bug did.
// It goes by the faults alone, and not by what the daemons say that they hold.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t both_existed_us; // When the latest request that was acknowledged was made.
    uint64_t server_struck_us, replica_struck_us;
    bool replica_was_destroyed; // It lost its disk, or was declared dead.
    bool backup_is_at_risk;     // The replica's file may not have been the one recovered from.
    unsigned losses_accepted;   // By an operator, or by the replica.
} Copies;

extern Copies copies;

static inline bool copies_may_both_be_gone(void) {
    return copies.server_struck_us > copies.both_existed_us &&
           copies.replica_struck_us > copies.both_existed_us;
}
