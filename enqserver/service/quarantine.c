#include "enqserver/service/quarantine.h"

// Sessions keep their leases when the limit is lowered, and a running quarantine stands for those
// of an earlier table.
uint32_t quarantine_needed_ms(const State *state) {
    uint64_t longest_ms = state->quarantine_ms;
    for (uint32_t number = 1; number < state->sessions.number_end; number++) {
        const Session *session = sessions_get(&state->sessions, number);
        if (session)
            longest_ms = MAX_OF(longest_ms, session->profile.lease_ms);
    }
    return (uint32_t)longest_ms;
}

// Each change costs the replica a sync, so sessions that come and go must not move it up and down.
void quarantine_cover_lease(Node *node, Context *context, uint32_t lease_ms) {
    if (lease_ms < node->longest_lease_ms)
        return;
    if (lease_ms > node->longest_lease_ms)
        decide_soon(context);
    node->longest_lease_ms = lease_ms;
    node->lease_needed_until_us = now_us(context) + lease_ms * US_PER_MS;
}

uint32_t quarantine_left_ms(const Commit *commit) {
    uint64_t served_ms = commit->service_us / US_PER_MS;
    uint64_t length_ms = commit->node->state->quarantine_ms;
    if (length_ms == 0)
        return 0;
    return length_ms > served_ms ? (uint32_t)(length_ms - served_ms) : 1;
}

void quarantine_tick(Commit *commit) {
    State *state = commit->node->state;
    if (state->quarantine_ms == 0 || commit->service_us < state->quarantine_ms * US_PER_MS)
        return;
    state_end_quarantine(state, &commit->deltas);
    waiters_set_quarantined(commit->node->waiters, false);
    LOG(commit->context, ROLE, INFO, "the quarantine is over: locks are granted again");
}
