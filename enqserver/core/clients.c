// Client connections, and which part of the core each request goes to.
#include "enqserver/core/internal.h"

#include <stdlib.h>

Client *server_client_opened(Server *server, Link *link, const Credentials *credentials) {
    size_t name_size = strlen(credentials->name) + 1;
    Client *client = allocate_zeroed(sizeof *client + name_size);
    memcpy(client->name, credentials->name, name_size);
    client->link = link;
    client->identity = credentials->identity;
    client->is_operator = credentials->is_operator;
    client->index = server->clients.count;
    client_list_add(&server->clients, client);
    return client;
}

void client_free(Server *server, Client *client) {
    outbox_discard(server, client);
    Client *last = server->clients.items[--server->clients.count];
    server->clients.items[client->index] = last;
    last->index = client->index;
    free(client->waits);
    free(client);
}

void server_client_closed(Server *server, Client *client) {
    presence_detach(server, client);
    commands_forget_client(server, client);
    inspect_client_closed(server->inspector, client);
    client_free(server, client);
}

void client_drop(Server *server, Client *client) {
    server->files.platform->close(server->files.platform, client->link);
    server_client_closed(server, client);
}

// Their held replies are dropped: the clients retry wherever the table goes.
void clients_dismiss(Server *server) {
    for (uint32_t index = server->clients.count; index-- > 0;) {
        if (server->clients.items[index]->relies_on_table)
            client_drop(server, server->clients.items[index]);
    }
}

void clients_announce_service(Server *server) {
    Enq__Reply news = reply_of(server, 0, ENQ__RESULT__OK, NULL);
    reply_detail(server, &news)->now_serving = true;
    for (uint32_t index = 0; index < server->clients.count; index++) {
        Client *client = server->clients.items[index];
        if (client->awaits_service)
            outbox_send_now(server, client, &news);
        client->awaits_service = false;
    }
}

bool clients_push(void *core, Client *client, const Enq__Reply *reply) {
    Server *server = core;
    if (server->role != ROLE_PRIMARY ||
        outbox_is_congested(server, client, CLIENT_OUTPUT_PAUSE_BYTES))
        return false;
    outbox_hold(server, client, reply);
    return true;
}

static void refuse_now(Server *server, Client *client, uint64_t id, Enq__Result result,
                       const char *message) {
    Enq__Reply reply = reply_of(server, id, result, message);
    client->awaits_service |= result == ENQ__RESULT__NOT_SERVING;
    outbox_send_now(server, client, &reply);
}

static void greet(Server *server, Client *client, const Enq__Request *request) {
    if (request->hello->version != PROTOCOL_VERSION) {
        refuse_now(server, client, request->id, ENQ__RESULT__UNSUPPORTED_VERSION,
                   "this server speaks version 1 of the protocol");
        return;
    }
    client->greeted = true;
    if (client->session != 0) {
        refuse_now(server, client, request->id, ENQ__RESULT__INVALID,
                   "this connection has a session already");
    } else if (request->hello->observe) {
        client->why_no_session = ENQ__RESULT__INVALID;
        refuse_now(server, client, request->id, ENQ__RESULT__OK, NULL);
    } else if (!server->serving) {
        client->why_no_session = ENQ__RESULT__NOT_SERVING;
        refuse_now(server, client, request->id, ENQ__RESULT__NOT_SERVING,
                   status_why_not_serving(server));
    } else {
        presence_on_hello(server, client, request);
    }
}

static void inspect(Server *server, Client *client, const Enq__Request *request) {
    bool needs_table = inspect_needs_table(request->inspect);
    // A session rides out a short loss of the replica; an observer is told at once.
    if (needs_table && !server->serving && client->session == 0) {
        refuse_now(server, client, request->id, ENQ__RESULT__NOT_SERVING,
                   status_why_not_serving(server));
        return;
    }
    if (outbox_is_congested(server, client, CLIENT_OUTPUT_BYTES_MAX - REPLY_FRAME_BYTES_MAX)) {
        refuse_now(server, client, request->id, ENQ__RESULT__LIMIT_EXCEEDED,
                   "too many replies wait for this connection to read them");
        return;
    }
    Enq__Reply reply = reply_of(server, request->id, ENQ__RESULT__OK, NULL);
    reply_detail(server, &reply);
    server->inspection.connections = server->clients.count;
    inspect_answer(server->inspector, &server->inspection, client, client->name,
                   client->is_operator, request->inspect, &reply, &server->arena);
    if (needs_table)
        outbox_hold(server, client, &reply);
    else
        outbox_send_now(server, client, &reply);
}

static void answer_without_session(Server *server, Client *client, uint64_t id) {
    if (client->why_no_session == ENQ__RESULT__NOT_SERVING || server->role != ROLE_PRIMARY) {
        refuse_now(server, client, id, ENQ__RESULT__NOT_SERVING, "say Hello again");
        return;
    }
    Enq__Reply reply =
        reply_of(server, id, client->why_no_session, "this connection has no session");
    outbox_hold(server, client, &reply);
}

static void run_in_session(Server *server, Client *client, const Enq__Request *request) {
    switch (request->body_case) {
    case ENQ__REQUEST__BODY_LOCK:
    case ENQ__REQUEST__BODY_RELEASE:
    case ENQ__REQUEST__BODY_HAND_OVER:
        requests_run(server, client, request);
        return;
    case ENQ__REQUEST__BODY_CHECK_TOKEN:
        requests_check_token(server, client, request);
        return;
    case ENQ__REQUEST__BODY_GOODBYE:
        presence_end_session(server, client->session, false);
        break;
    default:
        break;
    }
    Enq__Reply reply = reply_of(server, request->id, ENQ__RESULT__OK, NULL);
    outbox_hold(server, client, &reply);
}

static void dispatch(Server *server, Client *client, const Enq__Request *request) {
    if (request->id == 0 || request->body_case == ENQ__REQUEST__BODY__NOT_SET)
        refuse_now(server, client, request->id, ENQ__RESULT__INVALID,
                   "a request needs an id above 0 and a body that this server knows");
    else if (request->body_case == ENQ__REQUEST__BODY_HELLO)
        greet(server, client, request);
    else if (!client->greeted)
        refuse_now(server, client, request->id, ENQ__RESULT__INVALID,
                   "the first request must be a Hello");
    else if (request->body_case == ENQ__REQUEST__BODY_CLUSTER)
        commands_run(server, client, request);
    else if (request->body_case == ENQ__REQUEST__BODY_INSPECT)
        inspect(server, client, request);
    else if (client->session == 0)
        answer_without_session(server, client, request->id);
    else
        run_in_session(server, client, request);
}

void server_client_request(Server *server, Client *client, const Enq__Request *request) {
    if (client->session != 0) {
        // The connection is about to be closed, and the client will ask the next primary.
        if (server->role == ROLE_DRAINING)
            return;
        server->presences[client->session].heard_us = server->service_us;
    }
    dispatch(server, client, request);
    if (server->role == ROLE_PRIMARY) {
        waiters_settle(server->waiters, server_now_us(server), server_now_s(server));
        if (server->commit.deltas.len >= BATCH_SEAL_BYTES)
            commit_seal(server);
    }
    if (server->arena.blocks)
        arena_reset(&server->arena);
}
