// The marker: what this host knows of the store, kept outside it. It is how a store that has gone,
// or gone back, differs from a first start.
#pragma once

#include "common/files/state_dir.h"
#include "common/files/state_file.h"
#include "common/state/cluster_id.h"

typedef struct {
    Record record; // Zero if this host has never known a table.
    uint64_t token_ceiling;
    uint32_t longest_lease_ms;
    bool store; // False if the state directory was last used with a replicator.
} Marker;

Marker marker_read(StateDir *dir);
// The same marker, for a store that is durable up to `stamp`.
Marker marker_at(Marker marker, const Stamp *stamp);
// False if it could not be put on disk.
bool marker_write(StateDir *dir, Marker marker);

// True if the store at `store_path`, present or not, is not the one that the marker knows or a
// later one. Then `problem` says why.
bool marker_finds_loss(const Marker *marker, const StateFile *file, const char *store_path,
                       FileProblem *problem);
