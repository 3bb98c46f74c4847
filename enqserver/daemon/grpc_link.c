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

GrpcLink *grpc_link_new(Connection *connection) {
    static const LinkEffects effects = {link_send, link_unsent, link_set_reading, link_close, NULL};
    GrpcLink *link = allocate_zeroed(sizeof *link);
    *link = (GrpcLink){{&effects}, connection, grpc_channel_new(connection->loop->pass_began_us)};
    connection->next_frame = http2_next_frame;
    connection->frame_bytes_max = GRPC_FRAME_BYTES_MAX;
    return link;
}

void grpc_link_free(GrpcLink *link) {
    if (link)
        grpc_channel_free(link->channel);
    free(link);
}
