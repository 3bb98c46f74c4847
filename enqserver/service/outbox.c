#include "enqserver/service/outbox.h"

#include "common/wire/codec.h"
#include "enqserver/service/reply.h"

#include <stdlib.h>

// What an idle connection may keep of the room that a burst of replies once took.
enum {
    IDLE_CAPACITY_MAX = 4 * KIB
};

typedef struct {
    uint64_t batch;
    size_t bytes;
    bool until_backed_up;
    uint32_t lease_ms; // That a Welcome among these replies grants.
} Mark;

void outbox_free(Outbox *outbox) {
    buffer_free(&outbox->frame);
    free(outbox->holding.items);
}

Bytes outbox_encode(Outbox *outbox, const Enq__Reply *reply) {
    codec_pack_reply(&outbox->frame, reply);
    return buffer_bytes(&outbox->frame);
}

void outbox_send_now(Outbox *outbox, Client *client, const Enq__Reply *reply) {
    outbox->context->files.platform->send(outbox->context->files.platform, client->link,
                                          outbox_encode(outbox, reply));
}

static Mark *open_mark(Outbox *outbox, Client *client) {
    uint64_t batch = outbox->node->state->batch + 1;
    size_t len = fifo_len(&client->marks);
    if (len == 0) {
        client->holding_index = outbox->holding.count;
        client_list_add(&outbox->holding, client);
    } else if (((Mark *)fifo_at(&client->marks, len - sizeof(Mark)))->batch == batch) {
        return fifo_at(&client->marks, len - sizeof(Mark));
    }
    buffer_append(&client->marks.buffer, &(Mark){.batch = batch}, sizeof(Mark));
    outbox->commit->wanted = true;
    client->relies_on_table = true;
    return fifo_at(&client->marks, len);
}

void outbox_hold_frame(Outbox *outbox, Client *client, Bytes frame, bool until_backed_up) {
    Mark *mark = open_mark(outbox, client);
    mark->bytes += frame.len;
    mark->until_backed_up |= until_backed_up;
    buffer_append(&client->held.buffer, frame.data, frame.len);
    outbox->held_bytes += frame.len;
    if (fifo_len(&client->held) > CLIENT_OUTPUT_PAUSE_BYTES ||
        outbox->held_bytes > ALL_CLIENT_OUTPUT_BYTES_MAX)
        client_set_paused(client, outbox->context->files.platform, PAUSE_FOR_OUTPUT, true);
}

void outbox_hold(Outbox *outbox, Client *client, const Enq__Reply *reply) {
    outbox_hold_frame(outbox, client, outbox_encode(outbox, reply), reply->durable);
    if (reply->detail && reply->detail->welcome) {
        Mark *mark = open_mark(outbox, client);
        mark->lease_ms = MAX_OF(mark->lease_ms, reply->detail->welcome->lease_ms);
    }
}

void outbox_hold_result(Outbox *outbox, Client *client, uint64_t id, Enq__Result result,
                        const char *message) {
    Enq__Reply reply = reply_of(outbox->context, id, result, message);
    outbox_hold(outbox, client, &reply);
}

static void stop_holding(Outbox *outbox, const Client *client) {
    Client *last = outbox->holding.items[--outbox->holding.count];
    outbox->holding.items[client->holding_index] = last;
    last->holding_index = client->holding_index;
}

static void release_client(Outbox *outbox, Client *client) {
    const Commit *commit = outbox->commit;
    size_t bytes = 0;
    while (fifo_len(&client->marks) > 0) {
        const Mark *mark = fifo_at(&client->marks, 0);
        if (mark->batch > commit->acknowledged ||
            (mark->until_backed_up && mark->batch > commit->backed_up) ||
            mark->lease_ms > commit->covered_lease_ms)
            break;
        bytes += mark->bytes;
        fifo_drop(&client->marks, sizeof *mark);
    }
    if (bytes == 0)
        return;
    Platform *platform = outbox->context->files.platform;
    platform->send(platform, client->link, bytes_of(fifo_at(&client->held, 0), bytes));
    fifo_drop(&client->held, bytes);
    outbox->held_bytes -= bytes;
    if (fifo_len(&client->marks) == 0) {
        stop_holding(outbox, client);
        client_set_paused(client, outbox->context->files.platform, PAUSE_FOR_OUTPUT, false);
        fifo_shed_if_empty(&client->held, IDLE_CAPACITY_MAX);
        fifo_shed_if_empty(&client->marks, IDLE_CAPACITY_MAX);
    }
}

void outbox_acknowledged(Outbox *outbox, uint64_t batch, uint64_t backed_up) {
    if (!commit_acknowledge(outbox->commit, batch, backed_up))
        return;
    for (uint32_t index = 0; index < outbox->holding.count;) {
        Client *client = outbox->holding.items[index];
        release_client(outbox, client);
        index += fifo_len(&client->marks) > 0;
    }
}

void outbox_discard(Outbox *outbox, Client *client) {
    if (fifo_len(&client->marks) > 0)
        stop_holding(outbox, client);
    outbox->held_bytes -= fifo_len(&client->held);
    fifo_free(&client->held);
    fifo_free(&client->marks);
}

bool outbox_is_congested(const Outbox *outbox, const Client *client, size_t bytes_max) {
    Platform *platform = outbox->context->files.platform;
    size_t queued = fifo_len(&client->held) + platform->unsent(platform, client->link);
    return queued > bytes_max || (queued > 0 && outbox->held_bytes > ALL_CLIENT_OUTPUT_BYTES_MAX);
}
