// Spoils what a standby reads from the replica, as a bug or a bad memory chip might. TCP never
// does.
#pragma once

#include "common/base/arena.h"

typedef enum {
    TAMPERING_NONE,
    TAMPERING_LOSES_BATCHES,
    TAMPERING_EMPTIES_BATCHES,
    TAMPERING_ALTERS_A_GRANT, // Its checksum, once.
} Tampering;

// What is left of a peer's message, perhaps in `arena`. Empty if it is lost.
Bytes tamper(Tampering *tampering, Bytes payload, Arena *arena);
