// Builds the indexes from the records, and keeps them in sync with deltas from elsewhere.
#pragma once

#include "enqserver/table/layout.h"

extern const RecordsWatcher indexing_watcher;
