// The relay does what a replicated server must do on the wire, and nothing else: one read for each
// client, one write to the replica for each loop pass, and the replies after its acknowledgement.
#include "common/base/memory.h"
#include "tests/bench/yardstick/yardstick.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int fd;
    size_t odd_bytes; // Of a request that is not whole yet.
    size_t debts;
} Link;

typedef struct {
    Link *link;
    size_t requests;
    uint64_t due_at; // When this many requests are acknowledged.
} Debt;

typedef struct {
    int poller;
    Link listener, replica;
    Buffer debts;
    uint64_t received, forwarded, acknowledged;
} Relay;

static void free_if_unused(Link *link) {
    if (link->fd < 0 && link->debts == 0)
        free(link);
}

static void pay_debts(Relay *relay) {
    Debt *debts = (Debt *)relay->debts.data;
    size_t paid = 0, count = relay->debts.len / sizeof *debts;
    for (; paid < count && debts[paid].due_at <= relay->acknowledged; paid++) {
        Link *link = debts[paid].link;
        send_zeros(link->fd, debts[paid].requests * RELAY_REPLY_BYTES);
        link->debts--;
        free_if_unused(link);
    }
    buffer_consume(&relay->debts, paid * sizeof *debts);
}

static void take_requests(Relay *relay, Link *link, size_t bytes) {
    link->odd_bytes += bytes;
    size_t requests = link->odd_bytes / RELAY_REQUEST_BYTES;
    link->odd_bytes -= requests * RELAY_REQUEST_BYTES;
    if (relay->replica.fd < 0) {
        send_zeros(link->fd, requests); // The replica acknowledges each with one byte.
        return;
    }
    relay->received += requests;
    link->debts++;
    buffer_append(&relay->debts, &(Debt){link, requests, relay->received}, sizeof(Debt));
}

static void handle(Relay *relay, Link *link) {
    if (link == &relay->listener) {
        Link *client = allocate_zeroed(sizeof *client);
        client->fd = accept(link->fd, NULL, NULL);
        watch_input(relay->poller, client->fd, client);
        return;
    }
    static uint8_t input[READ_BYTES_MAX];
    ssize_t bytes = recv(link->fd, input, sizeof input, 0);
    if (link == &relay->replica) {
        demand(bytes > 0, "the replica is gone");
        relay->acknowledged += (uint64_t)bytes;
        pay_debts(relay);
    } else if (bytes > 0) {
        take_requests(relay, link, (size_t)bytes);
    } else {
        close(link->fd);
        link->fd = -1;
        free_if_unused(link);
    }
}

void relay_serve(Endpoint own, const Endpoint *replica) {
    Relay relay = {.poller = epoll_create1(0), .replica.fd = replica ? connect_to(*replica) : -1};
    if (replica)
        watch_input(relay.poller, relay.replica.fd, &relay.replica);
    relay.listener.fd = listen_at(own);
    watch_input(relay.poller, relay.listener.fd, &relay.listener);
    for (;;) {
        struct epoll_event ready[EVENTS_MAX];
        int count = epoll_wait(relay.poller, ready, EVENTS_MAX, -1);
        for (int i = 0; i < count; i++)
            handle(&relay, ready[i].data.ptr);
        send_zeros(relay.replica.fd, (relay.received - relay.forwarded) * RELAY_REQUEST_BYTES);
        relay.forwarded = relay.received;
    }
}
