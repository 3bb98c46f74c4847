// Counts how often the servers' work took the slow ways, to show that the seeds reach them. It
// looks only between steps, so it misses what begins and ends within one.
#pragma once

#include "enqserver/core/server.h"

typedef struct {
    uint64_t sweeps, scans, put_off, confirmations;
    uint64_t inherited_sweeps; // That a server found begun when it took over.
    uint64_t rows;             // Only of one look, as is the next.
    bool leads;
} Effort;

// Over all seeds.
extern Effort effort_total;

// `seen` is what the last look at this server found, or zero.
void effort_look(const Server *server, Effort *seen);
