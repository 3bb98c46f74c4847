// While the table's thread keeps up, it runs requests as they come. Once it is behind, it parks
// those of heavy clients, who then take turns there as connections do on their own thread.
//
// A RelayedClient ends in three letters, so that neither thread can meet it after it is freed:
// the I/O thread says that the connection is gone (perhaps because the core asked), the table's
// thread answers that it has forgotten it, and the I/O thread frees it.
#include "enqserver/daemon/relay.h"

#include "common/base/memory.h"
#include "common/wire/codec.h"
#include "common/wire/frame.h"

#include <stdlib.h>

enum {
    PARKING_COST_US = 3 // A request that costs less is quicker to run than to park.
};

typedef struct RelayedClient {
    // The table thread's.
    Link link;
    Relay *relay;
    Client *client; // NULL once the core has forgotten it.
    size_t queued_bytes;
    bool is_paused;
    bool has_ended; // Its connection has, but what it sent before still waits for a turn.
    Buffer parked;  // Requests that wait for a turn or for the end of a pause, as frames.
    Turn unpark;
    uint64_t pass_us; // The last pass in which it ran unparked.

    // The I/O thread's.
    Link *connection; // NULL once closed.
    size_t given_bytes;
    atomic_size_t written_bytes;
    LIST_ENTRY(RelayedClient) place;
} RelayedClient;

static void tell_table(RelayedClient *self, void (*open)(const Letter *), const void *content) {
    mailbox_write(&self->relay->to_table,
                  (Letter){.open = open, .subject = self, .content = content});
}

static void tell_socket(RelayedClient *self, void (*open)(const Letter *), const void *content,
                        size_t number) {
    mailbox_write(&self->relay->to_sockets, (Letter){NULL, open, self, content, number});
}

static void open_closed(const Letter *letter);

// ---- Effects, as they arrive on the I/O thread ----

static void note_closed(RelayedClient *self) {
    self->connection = NULL;
    tell_table(self, open_closed, NULL);
}

static void open_send(const Letter *letter) {
    RelayedClient *self = letter->subject;
    self->given_bytes += letter->number;
    if (self->connection)
        self->connection->effects->send(self->connection,
                                        bytes_of(letter->content, letter->number));
}

static void open_set_reading(const Letter *letter) {
    RelayedClient *self = letter->subject;
    if (self->connection)
        self->connection->effects->set_reading(self->connection, letter->number);
}

static void open_close(const Letter *letter) {
    RelayedClient *self = letter->subject;
    if (!self->connection)
        return;
    self->connection->effects->close(self->connection);
    note_closed(self);
}

static void open_forgotten(const Letter *letter) {
    RelayedClient *self = letter->subject;
    LIST_REMOVE(self, place);
    free(self);
}

// ---- The table's thread ----

static RelayedClient *client_of(Link *link) {
    return OWNER_OF(link, RelayedClient, link);
}

static void link_send(Link *link, Bytes bytes) {
    RelayedClient *self = client_of(link);
    self->queued_bytes += bytes.len;
    tell_socket(self, open_send, arena_copy(&self->relay->to_sockets.arena, bytes).data, bytes.len);
}

static size_t link_unsent(Link *link) {
    RelayedClient *self = client_of(link);
    return self->queued_bytes - atomic_load_explicit(&self->written_bytes, memory_order_relaxed);
}

static void drop_parked(RelayedClient *self, size_t bytes) {
    self->relay->parked_bytes -= bytes;
    if (bytes == self->parked.len)
        buffer_free(&self->parked);
    else
        buffer_consume(&self->parked, bytes);
}

static void forget(RelayedClient *self) {
    if (self->client)
        server_client_closed(self->relay->server, self->client);
    turns_leave(&self->relay->to_table.loop->turns, &self->unpark);
    drop_parked(self, self->parked.len);
    tell_socket(self, open_forgotten, NULL, 0);
}

// Its socket is read again only once the parked requests have run, which bounds them.
static void unpark(Turn *turn) {
    RelayedClient *self = OWNER_OF(turn, RelayedClient, unpark);
    Relay *relay = self->relay;
    Loop *loop = relay->to_table.loop;
    uint64_t began_us = steady_us();
    Bytes left = buffer_bytes(&self->parked), payload;
    while (self->client && !self->is_paused &&
           frame_next(&left, SIZE_MAX, &payload) == FRAME_WHOLE) {
        const Enq__Request *request = codec_unpack_request(payload, &relay->arena);
        if (request)
            server_client_request(relay->server, self->client, request);
        arena_reset(&relay->arena);
        if (steady_us() >= began_us + TURN_US)
            break;
    }
    turn_set_cost(turn, turn_cost_since(began_us));
    drop_parked(self, self->parked.len - left.len);
    bool may_run = self->client && !self->is_paused;
    if (may_run && left.len > 0)
        loop_defer(loop, turn);
    else if (self->has_ended)
        forget(self);
    else if (may_run)
        tell_socket(self, open_set_reading, NULL, true);
}

static void tell_heard(RelayedClient *self) {
    if (self->client && !self->is_paused)
        server_client_heard(self->relay->server, self->client);
}

static void on_parked_waits(Turn *turn) {
    tell_heard(OWNER_OF(turn, RelayedClient, unpark));
}

static void open_waits(const Letter *letter) {
    tell_heard(letter->subject);
}

static void link_set_reading(Link *link, bool reading) {
    RelayedClient *self = client_of(link);
    self->is_paused = !reading;
    if (reading)
        loop_defer(self->relay->to_table.loop, &self->unpark);
    else
        tell_socket(self, open_set_reading, NULL, false);
}

static void link_close(Link *link) {
    RelayedClient *self = client_of(link);
    self->client = NULL;
    tell_socket(self, open_close, NULL, 0);
}

static void open_opened(const Letter *letter) {
    RelayedClient *self = letter->subject;
    turn_init(&self->relay->to_table.loop->turns, &self->unpark, unpark, on_parked_waits);
    self->client = server_client_opened(self->relay->server, &self->link, letter->content);
}

static void park(RelayedClient *self, const Enq__Request *request) {
    Relay *relay = self->relay;
    size_t before = self->parked.len;
    frame_append(&self->parked, &request->base);
    relay->parked_bytes += self->parked.len - before;
    if (relay->parked_bytes <= relay->parked_bytes_max)
        return;
    server_client_closed(relay->server, self->client);
    link_close(&self->link);
    drop_parked(self, self->parked.len);
}

// Turns free the memory of parked requests, so the letters wait for that well before the limit.
bool relay_must_wait(Mailbox *to_table) {
    const Relay *relay = OWNER_OF(to_table, Relay, to_table);
    return relay->parked_bytes > relay->parked_bytes_max / 2 && to_table->loop->turns.count > 0;
}

// All that a client runs in one pass counts as one turn.
static void run_and_measure(RelayedClient *self, const Enq__Request *request) {
    uint64_t pass_us = self->relay->to_table.loop->pass_began_us, began_us = steady_us();
    server_client_request(self->relay->server, self->client, request);
    uint64_t cost_us = turn_cost_since(began_us);
    cost_us = cost_us > PARKING_COST_US ? cost_us : 0;
    if (self->pass_us == pass_us)
        turn_add_cost(&self->unpark, cost_us);
    else
        turn_set_cost(&self->unpark, cost_us);
    self->pass_us = pass_us;
}

static void open_request(const Letter *letter) {
    RelayedClient *self = letter->subject;
    const Mailbox *mailbox = &self->relay->to_table;
    if (!self->client)
        return;
    if (self->is_paused || self->parked.len > 0) {
        park(self, letter->content);
    } else if (!mailbox->is_behind && !mailbox->loop->is_behind) {
        server_client_request(self->relay->server, self->client, letter->content);
    } else if (turn_is_light(&self->unpark) && letter->number < LIGHT_READ_BYTES) {
        run_and_measure(self, letter->content);
    } else {
        tell_socket(self, open_set_reading, NULL, false);
        loop_defer(mailbox->loop, &self->unpark);
        park(self, letter->content);
    }
}

static void open_closed(const Letter *letter) {
    RelayedClient *self = letter->subject;
    if (self->client && !self->is_paused && self->parked.len > 0) {
        self->has_ended = true;
        return;
    }
    forget(self);
}

// ---- The listener's events, on the I/O thread ----

static void *on_opened(ClientSink *sink, Link *connection, const Credentials *credentials) {
    static const LinkEffects effects = {link_send, link_unsent, link_set_reading, link_close, NULL};
    Relay *relay = OWNER_OF(sink, Relay, sink);
    RelayedClient *self = allocate_zeroed(sizeof *self);
    *self = (RelayedClient){{&effects}, relay, .connection = connection};
    LIST_INSERT_HEAD(&relay->clients, self, place);

    Credentials *copy = arena_allocate(sink->arena, sizeof *copy);
    *copy = *credentials;
    copy->name = (char *)arena_copy(sink->arena, bytes_of(copy->name, strlen(copy->name) + 1)).data;
    tell_table(self, open_opened, copy);
    return self;
}

static void on_request(ClientSink *sink, void *client, const Enq__Request *request,
                       size_t frame_bytes) {
    mailbox_write(&OWNER_OF(sink, Relay, sink)->to_table,
                  (Letter){NULL, open_request, client, request, frame_bytes});
}

static void on_waits(ClientSink *sink, void *client) {
    (void)sink;
    tell_table(client, open_waits, NULL);
}

static void on_wrote(ClientSink *sink, void *client) {
    (void)sink;
    RelayedClient *self = client;
    // gRPC sends more than it was given.
    size_t unsent = self->connection->effects->unsent(self->connection);
    size_t written_bytes = self->given_bytes - MIN_OF(unsent, self->given_bytes);
    atomic_store_explicit(&self->written_bytes, written_bytes, memory_order_relaxed);
}

static void on_closed(ClientSink *sink, void *client) {
    (void)sink;
    note_closed(client);
}

void relay_init(Relay *relay, Server *server, size_t parked_bytes_max) {
    *relay = (Relay){.sink = {on_opened, on_request, NULL, on_waits, on_wrote, on_closed,
                              &relay->to_table.arena},
                     .server = server,
                     .parked_bytes_max = parked_bytes_max};
}

void relay_free(Relay *relay) {
    for (RelayedClient *self = LIST_FIRST(&relay->clients), *next; self; self = next) {
        next = LIST_NEXT(self, place);
        buffer_free(&self->parked);
        free(self);
    }
    mailbox_free(&relay->to_table);
    mailbox_free(&relay->to_sockets);
    arena_free(&relay->arena);
}
