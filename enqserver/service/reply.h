// Building a reply. What it points to lasts until the context's arena is emptied.
#pragma once

#include "common/listing/answer.h"
#include "enqserver/service/context.h"

static inline Enq__Detail *reply_detail(Context *context, Enq__Reply *reply) {
    if (!reply->detail)
        reply->detail = message_new(&enq__detail__descriptor, &context->arena);
    return reply->detail;
}

static inline Enq__Reply reply_of(Context *context, uint64_t id, Enq__Result result,
                                  const char *message) {
    Enq__Reply reply = ENQ__REPLY__INIT;
    reply.id = id;
    reply.result = result;
    if (message)
        reply_detail(context, &reply)->message = (char *)message;
    return reply;
}
