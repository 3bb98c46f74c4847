// Replies, and their wait for the second copy. This is where promise 1 is kept: a held reply leaves
// only when the batch that was open while it was made has been acknowledged.
#include "common/wire/codec.h"
#include "enqserver/core/internal.h"

// What an idle connection may keep of the room that a burst of replies once took.
enum {
    IDLE_CAPACITY_MAX = 4 * KIB
};

typedef struct {
    uint64_t batch;
    size_t bytes;
    bool until_backed_up;
} Mark;

void client_list_add(ClientList *list, Client *client) {
    if (list->count == list->capacity) {
        list->capacity = MAX_OF(list->capacity * 2, 16);
        list->items = reallocate(list->items, list->capacity * sizeof(Client *));
    }
    list->items[list->count++] = client;
}

// Valid until the next reply is encoded.
Bytes reply_encode(Server *server, const Enq__Reply *reply) {
    codec_pack_reply(&server->frame, reply);
    return buffer_bytes(&server->frame);
}

Enq__Detail *reply_detail(Server *server, Enq__Reply *reply) {
    if (!reply->detail) {
        reply->detail = arena_allocate(&server->arena, sizeof *reply->detail);
        enq__detail__init(reply->detail);
    }
    return reply->detail;
}

Enq__Reply reply_of(Server *server, uint64_t id, Enq__Result result, const char *message) {
    Enq__Reply reply = ENQ__REPLY__INIT;
    reply.id = id;
    reply.result = result;
    if (message)
        reply_detail(server, &reply)->message = (char *)message;
    return reply;
}

// Only for replies that say nothing about locks or sessions.
void outbox_send_now(Server *server, Client *client, const Enq__Reply *reply) {
    server->files.platform->send(server->files.platform, client->link, reply_encode(server, reply));
}

static void set_paused(Server *server, Client *client, bool paused) {
    if (client->reading_paused != paused)
        server->files.platform->set_reading(server->files.platform, client->link, !paused);
    client->reading_paused = paused;
}

static Mark *open_mark(Server *server, Client *client) {
    uint64_t batch = server->state->batch + 1;
    size_t len = fifo_len(&client->marks);
    if (len == 0) {
        client->holding_index = server->holding.count;
        client_list_add(&server->holding, client);
    } else if (((Mark *)fifo_at(&client->marks, len - sizeof(Mark)))->batch == batch) {
        return fifo_at(&client->marks, len - sizeof(Mark));
    }
    buffer_append(&client->marks.buffer, &(Mark){.batch = batch}, sizeof(Mark));
    server->commit.wanted = true;
    client->relies_on_table = true;
    return fifo_at(&client->marks, len);
}

void outbox_hold_frame(Server *server, Client *client, Bytes frame, bool until_backed_up) {
    Mark *mark = open_mark(server, client);
    mark->bytes += frame.len;
    mark->until_backed_up |= until_backed_up;
    buffer_append(&client->held.buffer, frame.data, frame.len);
    server->held_bytes += frame.len;
    if (fifo_len(&client->held) > CLIENT_OUTPUT_PAUSE_BYTES ||
        server->held_bytes > ALL_CLIENT_OUTPUT_BYTES_MAX)
        set_paused(server, client, true);
}

void outbox_hold(Server *server, Client *client, const Enq__Reply *reply) {
    outbox_hold_frame(server, client, reply_encode(server, reply), false);
}

static void stop_holding(Server *server, const Client *client) {
    Client *last = server->holding.items[--server->holding.count];
    server->holding.items[client->holding_index] = last;
    last->holding_index = client->holding_index;
}

static void release_client(Server *server, Client *client) {
    const Commit *commit = &server->commit;
    size_t bytes = 0;
    while (fifo_len(&client->marks) > 0) {
        const Mark *mark = fifo_at(&client->marks, 0);
        if (mark->batch > commit->acknowledged ||
            (mark->until_backed_up && mark->batch > commit->backed_up))
            break;
        bytes += mark->bytes;
        fifo_drop(&client->marks, sizeof *mark);
    }
    if (bytes == 0)
        return;
    Platform *platform = server->files.platform;
    platform->send(platform, client->link, bytes_of(fifo_at(&client->held, 0), bytes));
    fifo_drop(&client->held, bytes);
    server->held_bytes -= bytes;
    if (fifo_len(&client->marks) == 0) {
        stop_holding(server, client);
        set_paused(server, client, false);
        fifo_shed_if_empty(&client->held, IDLE_CAPACITY_MAX);
        fifo_shed_if_empty(&client->marks, IDLE_CAPACITY_MAX);
    }
}

void outbox_release(Server *server) {
    for (uint32_t index = 0; index < server->holding.count;) {
        Client *client = server->holding.items[index];
        release_client(server, client);
        index += fifo_len(&client->marks) > 0;
    }
}

void outbox_discard(Server *server, Client *client) {
    if (fifo_len(&client->marks) > 0)
        stop_holding(server, client);
    server->held_bytes -= fifo_len(&client->held);
    fifo_free(&client->held);
    fifo_free(&client->marks);
}

bool outbox_is_congested(Server *server, Client *client, size_t bytes_max) {
    Platform *platform = server->files.platform;
    size_t queued = fifo_len(&client->held) + platform->unsent(platform, client->link);
    return queued > bytes_max || (queued > 0 && server->held_bytes > ALL_CLIENT_OUTPUT_BYTES_MAX);
}
