// The operator's commands to the cluster.
#include "enqserver/core/internal.h"

static void send_order_reply(Server *server, Order *order, const Enq__Reply *reply) {
    if (order->client)
        outbox_send_now(server, order->client, reply);
    *order = (Order){0};
}

void order_answer(Server *server, Order *order, Enq__Result result, const char *message) {
    if (!order->client)
        return;
    Enq__Reply reply = reply_of(server, order->id, result, message);
    send_order_reply(server, order, &reply);
}

void commands_forget_client(Server *server, const Client *client) {
    Order *orders[] = {&server->adoption.order, &server->adoption.finished, &server->audit.order};
    for (size_t index = 0; index < ARRAY_COUNT(orders); index++) {
        if (orders[index]->client == client)
            *orders[index] = (Order){0};
    }
}

// Call with no deltas outstanding.
void audit_begin(Server *server) {
    Enq__Verification *result = &server->audit.result;
    enq__verification__init(result);
    result->batch = server->state->batch;
    result->server_checksum = state_recompute_checksum(server->state);
    result->server_locks = table_row_count(server->state->table);
}

void audit_finish(Server *server, uint64_t batch, uint64_t checksum, uint64_t locks) {
    Audit *audit = &server->audit;
    Enq__Verification *result = &audit->result;
    if (!audit->running || batch != result->batch)
        return;
    audit->running = false;
    result->replica_checksum = checksum;
    result->replica_locks = locks;
    result->equal = checksum == result->server_checksum && locks == result->server_locks;
    if (!result->equal)
        LOG(server, ROLE, ERROR, "the two copies differ at batch %" PRIu64, batch);
    inspect_verified(server->inspector);
    Enq__ClusterReply answer = ENQ__CLUSTER_REPLY__INIT;
    answer.verification = result;
    Enq__Reply reply = reply_of(server, audit->order.id, ENQ__RESULT__OK, NULL);
    reply_detail(server, &reply)->cluster = &answer;
    send_order_reply(server, &audit->order, &reply);
}

void audit_abandon(Server *server) {
    server->audit.running = false;
    order_answer(server, &server->audit.order, ENQ__RESULT__NOT_SERVING,
                 "replication was interrupted");
}

static const char *verify(Server *server, Order order) {
    if (server->audit.running || adoption_holds_batches(server))
        return "a verification or a change of the replica is running";
    Peer *replica = replica_peer(server);
    if (!server->store && (!replica || !replica->feed.level))
        return "the replica is not level with the server";
    server->audit = (Audit){.running = true, .order = order};
    if (server->store)
        return NULL;
    commit_seal(server);
    feeds_send_batches(server);
    audit_begin(server);
    Enq__Audit question = ENQ__AUDIT__INIT;
    question.batch = server->state->batch;
    channel_send(&replica->channel, PEER_MESSAGE(AUDIT, audit, &question));
    return NULL;
}

static const char *switch_over(Server *server, Order order) {
    const Peer *replica = replica_peer(server);
    if (server->store)
        return "this server replicates into a store, and has no standby";
    if (server->adoption.stage != ADOPTION_NONE)
        return "the replica is being changed";
    if (!authority_is_sound(server))
        return server->authority.problem;
    if (!replica || replica->view.standbys == 0)
        return "no standby is waiting";
    order_answer(server, &order, ENQ__RESULT__OK, NULL);
    role_drain(server, "an operator asks for a switchover");
    return NULL;
}

static const char *at_once(Server *server, Order order, const char *problem) {
    if (!problem)
        order_answer(server, &order, ENQ__RESULT__OK, NULL);
    return problem;
}

// Returns why it refuses, or NULL if the order has been or will be answered.
static const char *obey(Server *server, Order order, const Enq__ClusterRequest *request) {
    switch (request->command_case) {
    case ENQ__CLUSTER_REQUEST__COMMAND_VERIFY:
        return verify(server, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER:
        return switch_over(server, order);
    case ENQ__CLUSTER_REQUEST__COMMAND_RECOVER:
        return server->store ? at_once(server, order, stored_recover(server))
                             : adoption_recover(server, order, request->recover);
    case ENQ__CLUSTER_REQUEST__COMMAND_ADOPT:
        return adoption_order(server, order, request->adopt);
    case ENQ__CLUSTER_REQUEST__COMMAND_DISOWN:
        return at_once(server, order, adoption_disown(server, request->disown->epoch));
    default:
        return "this server does not know the command";
    }
}

void commands_run(Server *server, Client *client, const Enq__Request *request) {
    Order order = {client, request->id};
    Enq__ClusterRequest__CommandCase command = request->cluster->command_case;
    bool needs_service = command == ENQ__CLUSTER_REQUEST__COMMAND_VERIFY ||
                         command == ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER;
    if (command == ENQ__CLUSTER_REQUEST__COMMAND_STATUS) {
        Enq__ClusterReply answer = ENQ__CLUSTER_REPLY__INIT;
        answer.status = status_describe(server);
        Enq__Reply reply = reply_of(server, request->id, ENQ__RESULT__OK, NULL);
        reply_detail(server, &reply)->cluster = &answer;
        send_order_reply(server, &order, &reply);
    } else if (!client->is_operator) {
        order_answer(server, &order, ENQ__RESULT__NOT_PERMITTED,
                     "this command needs an operator's certificate");
    } else if (needs_service && !server->serving) {
        order_answer(server, &order, ENQ__RESULT__NOT_SERVING, status_why_not_serving(server));
    } else {
        const char *refusal = obey(server, order, request->cluster);
        if (refusal)
            order_answer(server, &order, ENQ__RESULT__REFUSED, refusal);
    }
}
