#include "enqserver/service/quarantine.h"

// Sessions keep their leases when the limit is lowered, and a running quarantine stands for those
// of an earlier table.
uint32_t quarantine_needed_ms(const State *state, const ServerSettings *settings) {
    uint64_t longest_ms = MAX_OF(settings->max_lease_ms, state->quarantine_ms);
    for (uint32_t number = 1; number < state->sessions.number_end; number++) {
        const Session *session = sessions_get(&state->sessions, number);
        if (session)
            longest_ms = MAX_OF(longest_ms, session->profile.lease_ms);
    }
    return (uint32_t)longest_ms;
}

// The limit counts too, in case every disk that knew the longest lease is gone.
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
