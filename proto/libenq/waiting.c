// Collecting, cancelling and flushing started calls.
#include "proto/libenq/library.h"

enq_result enq_wait(enq_client *client, enq_call call, int timeout_ms) {
    if (!pump_enter(client))
        return reply_unusable();
    ClientEvent answer;
    enq_result taken = client_core_take(client->core, call, &answer);
    if (taken == ENQ_PENDING) {
        pump_wait(client, call, timeout_ms);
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

// In an event loop, enq_process has done the I/O.
static void await_news(enq_client *client, enq_call awaited, int timeout_ms) {
    if (client->is_shared || timeout_ms != 0)
        pump_wait(client, awaited, timeout_ms);
}

const enq_reply *enq_next(enq_client *client, int timeout_ms) {
    if (!pump_enter(client))
        return NULL;
    await_news(client, AWAITS_NEXT, timeout_ms);
    ClientEvent event;
    const enq_reply *reply =
        client_core_next(client->core, &event) ? reply_from_event(&event) : NULL;
    pump_leave(client);
    return reply;
}

void enq_announce(enq_client *client, enq_call call) {
    if (!pump_enter(client))
        return;
    client_core_announce(client->core, call);
    if (client->is_shared)
        pump_flush(client, client_core_is_ready(client->core, call));
    pump_leave(client);
}

enq_call enq_next_announced(enq_client *client, int timeout_ms) {
    if (!pump_enter(client))
        return 0;
    await_news(client, AWAITS_ANNOUNCED, timeout_ms);
    enq_call call = client_core_next_announced(client->core);
    pump_leave(client);
    return call;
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
