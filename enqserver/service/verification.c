#include "enqserver/service/verification.h"

const char *verification_accept(Verification *verification, Order order) {
    if (verification->is_wanted || verification->awaits_server || verification->awaits_copy)
        return "a verification is running";
    verification->is_wanted = true;
    verification->order = order;
    return NULL;
}

void verification_begin(Verification *verification) {
    State *state = verification->node->state;
    verification->is_wanted = false;
    verification->awaits_server = verification->awaits_copy = true;
    enq__verification__init(&verification->result);
    verification->result.batch = state->batch;
    state_recount_begin(state);
}

static void report_if_complete(Verification *verification) {
    if (verification->awaits_server || verification->awaits_copy)
        return;
    Enq__Verification *result = &verification->result;
    result->equal = result->replica_checksum == result->server_checksum &&
                    result->replica_locks == result->server_locks;
    if (!result->equal)
        LOG(verification->context, ROLE, ERROR, "the two copies differ at batch %" PRIu64,
            result->batch);
    inspect_verified(verification->inspector);
    Enq__ClusterReply report = ENQ__CLUSTER_REPLY__INIT;
    report.verification = result;
    order_report(verification->outbox, &verification->order, &report);
}

bool verification_step(Verification *verification) {
    StateRecount own;
    if (!verification->awaits_server || !state_recount_step(verification->node->state, &own))
        return verification->awaits_server;
    verification->awaits_server = false;
    verification->result.server_checksum = own.checksum;
    verification->result.server_locks = own.locks;
    report_if_complete(verification);
    return false;
}

void verification_take(Verification *verification, uint64_t batch, StateRecount copy) {
    if (!verification->awaits_copy || batch != verification->result.batch)
        return;
    verification->awaits_copy = false;
    verification->result.replica_checksum = copy.checksum;
    verification->result.replica_locks = copy.locks;
    report_if_complete(verification);
}

void verification_abandon(Verification *verification) {
    if (verification->awaits_server)
        state_recount_abandon(verification->node->state);
    verification->is_wanted = verification->awaits_server = verification->awaits_copy = false;
    order_answer(verification->outbox, &verification->order, ENQ__RESULT__NOT_SERVING,
                 "replication was interrupted");
}
