#include "enqserver/daemon/grpc_link.h"

#include "common/base/memory.h"
#include "common/net/connection_group.h"

#include <stdlib.h>

static GrpcLink *grpc_of(Link *link) {
    return OWNER_OF(link, GrpcLink, link);
}

const char *grpc_link_flush(GrpcLink *link) {
    Transport *transport = grpc_channel_transport(link->channel);
    Connection *connection = link->connection;
    if (!connection->is_open)
        return NULL;
    transport_write(transport, &connection->output);
    connection->owner_input_bytes = transport_input_bytes(transport);
    connection->owner_output_bytes = transport_output_bytes(transport);
    if (connection_unsent(connection) > 0)
        connection_plan_write(connection);
    return transport_problem(transport);
}

void grpc_link_shut_down(GrpcLink *link, const char *why) {
    if (link->connection->is_open)
        transport_shut_down(grpc_channel_transport(link->channel), why, &link->connection->output);
}

// A connection may not be broken from within the core, so that waits for its next frame.
static void link_send(Link *link, Bytes frames) {
    GrpcLink *self = grpc_of(link);
    grpc_channel_take_replies(self->channel, frames);
    grpc_link_flush(self);
}

static size_t link_unsent(Link *link) {
    const Connection *connection = grpc_of(link)->connection;
    return connection_unsent(connection) + connection->owner_output_bytes;
}

static void link_set_reading(Link *link, bool reading) {
    connection_set_reading(grpc_of(link)->connection, reading);
}

static void link_close(Link *link) {
    grpc_link_shut_down(grpc_of(link), "this server has stopped serving");
    connection_close(grpc_of(link)->connection);
}

static void greet_those_due(uv_timer_t *timer) {
    GrpcGreetings *greetings = OWNER_OF(timer, GrpcGreetings, timer);
    loop_enter(greetings->loop);
    loop_wake(greetings->loop);
    uint64_t now_ms = uv_now(timer->loop);
    for (GrpcLink *link; (link = TAILQ_FIRST(&greetings->links));) {
        if (link->greeting_due_ms > now_ms) {
            uv_timer_start(timer, greet_those_due, link->greeting_due_ms - now_ms, 0);
            return;
        }
        TAILQ_REMOVE(&greetings->links, link, place);
        link->greeting_due_ms = 0;
        transport_set_held(grpc_channel_transport(link->channel), false);
        grpc_link_flush(link);
    }
}

void grpc_greetings_init(GrpcGreetings *greetings, Loop *loop) {
    greetings->loop = loop;
    TAILQ_INIT(&greetings->links);
    uv_timer_init(&loop->uv, &greetings->timer);
}

void grpc_greetings_close(GrpcGreetings *greetings) {
    uv_close((uv_handle_t *)&greetings->timer, NULL);
}

static void hold_greeting(GrpcLink *link, GrpcGreetings *greetings) {
    grpc_channel_await_service(link->channel);
    link->greeting_due_ms = uv_now(&greetings->loop->uv) + GRPC_GREETING_DELAY_MS_MAX;
    if (TAILQ_EMPTY(&greetings->links))
        uv_timer_start(&greetings->timer, greet_those_due, GRPC_GREETING_DELAY_MS_MAX, 0);
    TAILQ_INSERT_TAIL(&greetings->links, link, place);
}

GrpcLink *grpc_link_new(Connection *connection, GrpcGreetings *greetings) {
    static const LinkEffects effects = {link_send, link_unsent, link_set_reading, link_close, NULL};
    GrpcLink *link = allocate_zeroed(sizeof *link);
    *link = (GrpcLink){
        {&effects}, connection, .channel = grpc_channel_new(connection->loop->pass_began_us)};
    connection->next_frame = http2_next_frame;
    connection->frame_bytes_max = GRPC_FRAME_BYTES_MAX;
    hold_greeting(link, greetings);
    return link;
}

void grpc_link_free(GrpcLink *link, GrpcGreetings *greetings) {
    if (!link)
        return;
    if (link->greeting_due_ms)
        TAILQ_REMOVE(&greetings->links, link, place);
    grpc_channel_free(link->channel);
    free(link);
}
