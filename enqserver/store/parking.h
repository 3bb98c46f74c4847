// A parked table is a saved table that no replica or store counts for: see docs/migration.md. These
// turn a store into one and back. A crash between two steps leaves a store. A disk error fails the
// process.
#pragma once

#include "common/files/files.h"

// At the end of a clean stop. `state` has all that the store has.
void store_park(Files files, const char *state_dir, const char *store_path, const State *state);
// Before the store is opened. Does nothing unless the state directory holds a parked table.
void store_unpark(Files files, const char *state_dir, const char *store_path);
