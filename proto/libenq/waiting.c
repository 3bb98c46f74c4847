// Collecting, cancelling and flushing started calls.
#include "proto/libenq/library.h"

static uint64_t deadline_after(enq_client *client, int timeout_ms) {
    pump_read_clock(client);
    return timeout_ms < 0 ? NEVER : client->connections.now_us + (uint64_t)timeout_ms * US_PER_MS;
}

enq_result enq_wait(enq_client *client, enq_call call, int timeout_ms) {
    if (!pump_enter(client))
        return reply_inherited();
    ClientEvent answer;
    enq_result taken = client_core_take(client->core, call, &answer);
    bool may_wait = taken == ENQ_PENDING;
    uint64_t until_us = may_wait ? deadline_after(client, timeout_ms) : 0;
    while (may_wait && taken == ENQ_PENDING) {
        may_wait = pump_wait(client, until_us);
        taken = client_core_take(client->core, call, &answer);
    }
    enq_result result = taken == ENQ_OK ? reply_from_event(&answer)->result : reply_plainly(taken);
    pump_leave(client);
    if (taken == ENQ_INVALID)
        return reply_because(ENQ_INVALID, "the call is tagged, collected, abandoned or unknown");
    return result;
}

enq_result finish_call(enq_client *client, enq_result started, const enq_call *call) {
    enq_result result = started ? started : ENQ_PENDING;
    while (result == ENQ_PENDING)
        result = enq_wait(client, *call, -1);
    return result;
}

const enq_reply *enq_next(enq_client *client, int timeout_ms) {
    if (!pump_enter(client))
        return NULL;
    ClientEvent event;
    bool found = client_core_next(client->core, &event);
    bool may_wait = !found && (client->is_shared || timeout_ms != 0);
    uint64_t until_us = may_wait ? deadline_after(client, timeout_ms) : 0;
    while (may_wait && !found) {
        may_wait = pump_wait(client, until_us);
        found = client_core_next(client->core, &event);
    }
    const enq_reply *reply = found ? reply_from_event(&event) : NULL;
    pump_leave(client);
    return reply;
}

void enq_cancel(enq_client *client, enq_call call) {
    if (!pump_enter(client))
        return;
    pump_read_clock(client);
    client_core_cancel(client->core, call);
    pump_flush(client, true);
    pump_leave(client);
}

int enq_abandon(enq_client *client, enq_call call) {
    if (!pump_enter(client))
        return 0;
    pump_read_clock(client);
    bool abandoned = client_core_abandon(client->core, call);
    pump_flush(client, true);
    pump_leave(client);
    return abandoned;
}

int enq_flush(enq_client *client) {
    if (!pump_enter(client))
        return pump_ms_until(client, NEVER);
    pump_flush(client, false);
    pump_read_clock(client);
    int due_ms = pump_ms_until(client, client_core_due_us(client->core));
    pump_leave(client);
    return due_ms;
}

void enq_process(enq_client *client, int fd, int events) {
    if (client->is_shared || !pump_enter(client))
        return;
    pump_read_clock(client);
    if (fd >= 0)
        server_connections_ready(&client->connections, fd, events);
    client_core_end_pass(client->core);
}
