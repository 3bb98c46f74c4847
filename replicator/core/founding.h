// Making a new table, at a first start or after a loss.
#pragma once

#include "replicator/core/internal.h"

// A new table with the durable locks of `remains`, or else of the backup file. NULL with
// *problem if that is damaged.
State *founding_new_table(Replicator *replicator, const State *remains, uint64_t quarantine_ms,
                          const char **problem);
// The same, but only from a backup file that has every durable lock of that table.
State *founding_from_own_file(Replicator *replicator, uint64_t table_id, uint64_t quarantine_ms,
                              const char **problem);
