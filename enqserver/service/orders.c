#include "enqserver/service/orders.h"

#include "enqserver/service/auditing.h"
#include "enqserver/service/reply.h"

static Client *client_of(const Node *node, Order order) {
    for (uint32_t index = order.client ? node->clients.count : 0; index-- > 0;)
        if (node->clients.items[index]->serial == order.client)
            return node->clients.items[index];
    return NULL;
}

bool order_is_awaited(const Node *node, Order order) {
    return client_of(node, order) != NULL;
}

static void send_reply(Outbox *outbox, Order *order, const Enq__Reply *reply) {
    Client *client = client_of(outbox->node, *order);
    if (order->action && (!order->only_reads || reply->result != ENQ__RESULT__OK))
        audit_outcome(outbox->context, client, order->action, reply);
    if (client)
        outbox_send_now(outbox, client, reply);
    *order = (Order){0};
}

void order_answer(Outbox *outbox, Order *order, Enq__Result result, const char *message) {
    Enq__Reply reply = reply_of(outbox->context, order->id, result, message);
    send_reply(outbox, order, &reply);
}

void order_report(Outbox *outbox, Order *order, Enq__ClusterReply *report) {
    Enq__Reply reply = reply_of(outbox->context, order->id, ENQ__RESULT__OK, NULL);
    reply_detail(outbox->context, &reply)->cluster = report;
    send_reply(outbox, order, &reply);
}

const char *order_answer_unless(Outbox *outbox, Order order, const char *problem) {
    if (!problem)
        order_answer(outbox, &order, ENQ__RESULT__OK, NULL);
    return problem;
}
