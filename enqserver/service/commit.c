#include "enqserver/service/commit.h"

typedef struct {
    uint64_t batch;
    uint64_t requests;
    uint64_t first_request_us;
    uint64_t sealed_us;
} Timing;

void commit_free(Commit *commit) {
    buffer_free(&commit->deltas);
    fifo_free(&commit->timings);
}

void commit_reset(Commit *commit) {
    commit_free(commit);
    *commit = (Commit){commit->context, commit->node, commit->inspector,
                       .awaited_since_us = now_us(commit->context),
                       .service_read_us = now_us(commit->context)};
    if (commit->node->state)
        durability_begin(&commit->durability, commit->node->state->batch);
}

void commit_seal(Commit *commit) {
    if (!commit->wanted && commit->deltas.len == 0)
        return;
    const Node *node = commit->node;
    if (commit->acknowledged == node->state->batch)
        commit->awaited_since_us = now_us(commit->context);
    node->state->batch++;
    node->second_copy->append(node->second_copy, buffer_bytes(&commit->deltas));
    Timing timing = {node->state->batch, commit->requests, commit->first_request_us,
                     now_us(commit->context)};
    if (timing.requests > 0)
        buffer_append(&commit->timings.buffer, &timing, sizeof timing);
    buffer_consume(&commit->deltas, commit->deltas.len);
    commit->wanted = false;
    commit->requests = 0;
}

bool commit_is_stalled(const Commit *commit) {
    return commit->acknowledged < commit->node->state->batch &&
           now_us(commit->context) - commit->awaited_since_us >= STALL_MS_MAX * US_PER_MS;
}

static void advance_service_clock(Commit *commit) {
    commit->service_us = commit_service_us(commit);
    commit->service_read_us = now_us(commit->context);
}

bool commit_acknowledge(Commit *commit, uint64_t batch, uint64_t backed_up) {
    if (batch <= commit->acknowledged && backed_up == commit->backed_up)
        return false;
    if (batch > commit->acknowledged) {
        advance_service_clock(commit);
        commit->awaited_since_us = now_us(commit->context);
    }
    commit->acknowledged = MAX_OF(commit->acknowledged, batch);
    commit->backed_up = backed_up;
    Instant now = commit->context->timer.now;
    while (fifo_len(&commit->timings) > 0) {
        const Timing *timing = fifo_at(&commit->timings, 0);
        if (timing->batch > batch)
            break;
        inspect_committed(commit->inspector, now, timing->requests,
                          timing->sealed_us - timing->first_request_us,
                          now.steady_us - timing->first_request_us);
        fifo_drop(&commit->timings, sizeof *timing);
    }
    return true;
}
