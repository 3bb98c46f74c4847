#include "enqserver/daemon/clients.h"

#include "common/base/memory.h"
#include "common/net/listener.h"
#include "enqserver/daemon/client_listener.h"
#include "enqserver/daemon/io_thread.h"

#include <stdlib.h>

struct Clients {
    Server *server;
    Listener port;
    Admission admission;

    // Without threads.
    ClientListener listener;
    ClientSink sink;
    Arena arena;

    IoThread *threads[IO_THREADS_MAX];
    size_t thread_count, next_thread;
};

static Server *server_of(ClientSink *sink) {
    return OWNER_OF(sink, Clients, sink)->server;
}

static void *on_opened(ClientSink *sink, Link *link, const Credentials *credentials) {
    return server_client_opened(server_of(sink), link, credentials);
}

static void on_request(ClientSink *sink, void *client, const Enq__Request *request,
                       size_t frame_bytes) {
    (void)frame_bytes;
    server_client_request(server_of(sink), client, request);
    arena_reset(sink->arena);
}

// Waits for memory and readings of the clock would take a third of a plain lock's time.
static size_t on_requests(ClientSink *sink, void *client, const Pipeline *pipeline) {
    Server *server = server_of(sink);
    for (size_t i = 0; i < pipeline->count; i++)
        server_prefetch(server, pipeline->requests[i]);
    size_t ran = 0;
    bool was_quick;
    do
        was_quick = server_client_request(server, client, pipeline->requests[ran++]);
    while (ran < pipeline->count && connection_takes_input(pipeline->connection) &&
           (was_quick || steady_us() < pipeline->until_us));
    arena_reset(sink->arena);
    return ran;
}

static void on_waits(ClientSink *sink, void *client) {
    server_client_heard(server_of(sink), client);
}

static void on_closed(ClientSink *sink, void *client) {
    server_client_closed(server_of(sink), client);
}

static bool on_accepted(void *context, int socket) {
    Clients *clients = context;
    if (clients->thread_count > 0)
        return io_thread_accept(clients->threads[clients->next_thread++ % clients->thread_count],
                                socket);
    client_listener_accept(&clients->listener, socket);
    return true;
}

Clients *clients_open(Daemon *daemon, Server *server, int socket, Capacity capacity) {
    Clients *clients = allocate_zeroed(sizeof *clients);
    clients->server = server;
    clients->thread_count = daemon->config->io_threads;
    clients->admission = (Admission){daemon, capacity, MAX_OF(clients->thread_count, 1), 0};
    clients->sink = (ClientSink){on_opened, on_request, on_requests,    on_waits,
                                 NULL,      on_closed,  &clients->arena};
    client_listener_open(&clients->listener, &daemon->loop, &clients->admission, &clients->sink);
    for (size_t index = 0; index < clients->thread_count; index++)
        clients->threads[index] = io_thread_start(&clients->admission, server);
    listener_start(&clients->port, &daemon->loop, socket, on_accepted, clients);
    return clients;
}

void clients_end_pass(Clients *clients) {
    for (size_t index = 0; index < clients->thread_count; index++)
        io_thread_end_pass(clients->threads[index]);
    arena_reset(&clients->arena); // Of frames that never reached the core.
}

Expiry clients_first_expiry(Clients *clients) {
    Expiry first = {0};
    tls_rounds_first_expiry(&clients->admission.daemon->loop.tls_rounds, &first);
    for (size_t index = 0; index < clients->thread_count; index++)
        io_thread_first_expiry(clients->threads[index], &first);
    return first;
}

void clients_close(Clients *clients) {
    listener_close(&clients->port);
    client_listener_close(&clients->listener);
    for (size_t index = 0; index < clients->thread_count; index++)
        io_thread_stop(clients->threads[index]);
}

void clients_free(Clients *clients) {
    for (size_t index = 0; index < clients->thread_count; index++)
        io_thread_free(clients->threads[index]);
    arena_free(&clients->arena);
    free(clients);
}
