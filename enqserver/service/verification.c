#include "enqserver/service/verification.h"

const char *verification_accept(Verification *verification, Order order) {
    if (verification->running)
        return "a verification is running";
    verification->running = true;
    verification->order = order;
    return NULL;
}

void verification_begin(Verification *verification) {
    State *state = verification->node->state;
    Enq__Verification *result = &verification->result;
    enq__verification__init(result);
    result->batch = state->batch;
    result->server_checksum = state_recompute_checksum(state);
    result->server_locks = records_row_count(state->records);
}

void verification_finish(Verification *verification, uint64_t batch, uint64_t checksum,
                         uint64_t locks) {
    Enq__Verification *result = &verification->result;
    if (!verification->running || batch != result->batch)
        return;
    verification->running = false;
    result->replica_checksum = checksum;
    result->replica_locks = locks;
    result->equal = checksum == result->server_checksum && locks == result->server_locks;
    if (!result->equal)
        LOG(verification->context, ROLE, ERROR, "the two copies differ at batch %" PRIu64, batch);
    inspect_verified(verification->inspector);
    Enq__ClusterReply report = ENQ__CLUSTER_REPLY__INIT;
    report.verification = result;
    order_report(verification->outbox, &verification->order, &report);
}

void verification_abandon(Verification *verification) {
    verification->running = false;
    order_answer(verification->outbox, &verification->order, ENQ__RESULT__NOT_SERVING,
                 "replication was interrupted");
}
