// Answering an operator's command. The operator may have left meanwhile.
#pragma once

#include "enqserver/service/outbox.h"

// False if there is no order, or nobody is left to hear the answer.
bool order_is_awaited(const Node *node, Order order);
// Both clear the order.
void order_answer(Outbox *outbox, Order *order, Enq__Result result, const char *message);
void order_report(Outbox *outbox, Order *order, Enq__ClusterReply *report);
// For a command that is done once it is accepted. Returns `problem`.
const char *order_answer_unless(Outbox *outbox, Order order, const char *problem);
