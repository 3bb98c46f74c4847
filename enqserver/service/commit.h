// Group commit: the deltas of a pass are sealed as one batch, and go to the second copy.
#pragma once

#include "enqserver/service/durability.h"
#include "enqserver/service/node.h"

typedef struct {
    Context *context;
    const Node *node;
    Inspector *inspector;

    // The open batch, whose number is state->batch + 1.
    Buffer deltas;
    bool wanted; // A reply waits for it, even if it stays empty.
    uint64_t requests;
    uint64_t first_request_us;

    Fifo timings; // Of the batches with requests that are not acknowledged yet.
    uint64_t acknowledged;
    uint64_t awaited_since_us; // The next acknowledgement, while a batch lacks one.
    uint64_t backed_up;
    uint32_t covered_lease_ms; // A quarantine after a loss would outlast this.
    Durability durability;

    // Leases run on this clock, which stands still without acknowledgements.
    uint64_t service_us;
    uint64_t service_read_us;
} Commit;

void commit_free(Commit *commit);
// Forgets every batch, and starts the service clock at 0.
void commit_reset(Commit *commit);
void commit_seal(Commit *commit);
// Returns false if that was known already.
bool commit_acknowledge(Commit *commit, uint64_t batch, uint64_t backed_up);
// Whether a batch has waited too long for the second copy to acknowledge anything.
bool commit_is_stalled(const Commit *commit);

static inline void commit_count_request(Commit *commit) {
    if (commit->requests++ == 0)
        commit->first_request_us = now_us(commit->context);
}

static inline uint64_t commit_service_step_us(const Commit *commit) {
    return 2 * timer_interval_us(&commit->context->timer);
}

// The service clock at this moment. Time counts only between acknowledgements that follow each
// other closely, so a server that was frozen, or had no replica, expires nobody for it.
static inline uint64_t commit_service_us(const Commit *commit) {
    uint64_t elapsed_us = now_us(commit->context) - commit->service_read_us;
    return commit->service_us + MIN_OF(elapsed_us, commit_service_step_us(commit));
}
