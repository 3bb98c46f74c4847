#include "enqserver/service/quarantine.h"

// The replicator set its length, but it is the servers' limit that bounded the lost leases.
static uint64_t length_ms(const Commit *commit) {
    return MAX_OF(commit->node->state->quarantine_ms, commit->context->settings.max_lease_ms);
}

uint32_t quarantine_left_ms(const Commit *commit) {
    uint64_t served_ms = commit->service_us / US_PER_MS;
    if (commit->node->state->quarantine_ms == 0)
        return 0;
    return length_ms(commit) > served_ms ? (uint32_t)(length_ms(commit) - served_ms) : 1;
}

void quarantine_tick(Commit *commit) {
    State *state = commit->node->state;
    if (state->quarantine_ms == 0 || commit->service_us < length_ms(commit) * US_PER_MS)
        return;
    state_end_quarantine(state, &commit->deltas);
    LOG(commit->context, ROLE, INFO, "the quarantine is over: locks are granted again");
}
