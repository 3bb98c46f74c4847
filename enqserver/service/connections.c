#include "enqserver/service/connections.h"

#include "enqserver/service/auditing.h"
#include "enqserver/service/quarantine.h"
#include "enqserver/service/reply.h"

#include <stdlib.h>

Client *connections_open(Connections *connections, Link *link, const Credentials *credentials) {
    size_t name_size = strlen(credentials->name) + 1;
    Client *client = allocate_zeroed(sizeof *client + name_size);
    memcpy(client->name, credentials->name, name_size);
    client->link = link;
    client->serial = ++connections->last_serial;
    client->identity = credentials->identity;
    client->is_operator = credentials->is_operator;
    client->is_sessionless = client->greeted = credentials->is_sessionless;
    client->index = connections->node->clients.count;
    client_list_add(&connections->node->clients, client);
    return client;
}

static void client_free(Connections *connections, Client *client) {
    postponed_discard(&connections->postponed, client);
    outbox_discard(connections->outbox, client);
    Client *last = connections->node->clients.items[--connections->node->clients.count];
    connections->node->clients.items[client->index] = last;
    last->index = client->index;
    free(client->waits);
    free(client);
}

void connections_free(Connections *connections) {
    while (connections->node->clients.count > 0)
        client_free(connections, connections->node->clients.items[0]);
    free(connections->node->clients.items);
}

void connections_closed(Connections *connections, Client *client) {
    waits_cancel_all(connections->requests->waits, client);
    live_sessions_detach(connections->live, client);
    inspect_client_closed(connections->inspector, client);
    client_free(connections, client);
}

static void client_drop(Connections *connections, Client *client) {
    connections->context->files.platform->close(connections->context->files.platform, client->link);
    connections_closed(connections, client);
}

void connections_dismiss(Connections *connections) {
    for (uint32_t index = connections->node->clients.count; index-- > 0;) {
        if (connections->node->clients.items[index]->relies_on_table)
            client_drop(connections, connections->node->clients.items[index]);
    }
}

static bool has_requests_in_flight(const Client *client) {
    return client->wait_count > 0 || client->backlog || fifo_len(&client->marks) > 0;
}

// A session asks the other hosts by itself. One without must be told, and then repeats its calls.
void connections_announce_outage(Connections *connections) {
    Enq__Reply news = reply_of(connections->context, 0, ENQ__RESULT__NOT_SERVING, NULL);
    connections->has_announced_stall = false;
    for (uint32_t index = connections->node->clients.count; index-- > 0;) {
        Client *client = connections->node->clients.items[index];
        if (!client->is_sessionless)
            continue;
        outbox_send_now(connections->outbox, client, &news);
        if (connections->node->role == ROLE_PRIMARY && has_requests_in_flight(client))
            client_drop(connections, client);
    }
}

void connections_announce_service(Connections *connections) {
    Enq__Reply news = reply_of(connections->context, 0, ENQ__RESULT__OK, NULL);
    reply_detail(connections->context, &news)->now_serving = true;
    for (uint32_t index = 0; index < connections->node->clients.count; index++) {
        Client *client = connections->node->clients.items[index];
        if (client->awaits_service || client->is_sessionless)
            outbox_send_now(connections->outbox, client, &news);
        client->awaits_service = false;
    }
}

void connections_review_stall(Connections *connections) {
    bool is_stalled = connections->node->serving && commit_is_stalled(connections->commit);
    if (is_stalled == connections->has_announced_stall)
        return;
    connections->has_announced_stall = is_stalled;
    Enq__Reply news = reply_of(connections->context, 0,
                               is_stalled ? ENQ__RESULT__NOT_SERVING : ENQ__RESULT__OK, NULL);
    for (uint32_t index = 0; index < connections->node->clients.count; index++) {
        Client *client = connections->node->clients.items[index];
        if (client->is_sessionless)
            outbox_send_now(connections->outbox, client, &news);
    }
}

void connections_update_roster(Connections *connections, uint64_t table_id, const char *hosts) {
    if (!roster_update(&connections->roster, table_id, hosts))
        return;
    Enq__Reply news = reply_of(connections->context, 0, ENQ__RESULT__OK, NULL);
    roster_describe(&connections->roster, connections->context, &news);
    for (uint32_t index = 0; index < connections->node->clients.count; index++) {
        Client *client = connections->node->clients.items[index];
        if (client->learns_hosts)
            outbox_send_now(connections->outbox, client, &news);
    }
}

static bool push(void *core, Client *client, const Enq__Reply *reply) {
    Connections *connections = core;
    if (connections->node->role != ROLE_PRIMARY ||
        outbox_is_congested(connections->outbox, client, CLIENT_OUTPUT_PAUSE_BYTES))
        return false;
    outbox_hold(connections->outbox, client, reply);
    return true;
}

static bool session_is_connected(void *core, uint32_t session, uint64_t *silent_ms) {
    return live_sessions_is_connected(((Connections *)core)->live, session, silent_ms);
}

static Inspection inspection_of(Connections *connections) {
    Inspection inspection = node_inspection(connections->node, connections->context);
    inspection.core = connections;
    inspection.session_connected = session_is_connected;
    inspection.push = push;
    return inspection;
}

void connections_tick(Connections *connections) {
    if (connections->node->serving) {
        if (connections->live->to_check == 0)
            connections->live->to_check = connections->live->number_end;
        quarantine_tick(connections->commit);
        // An empty batch, so that the service clock runs while nobody asks for anything.
        connections->commit->wanted |=
            connections->commit->acknowledged == connections->node->state->batch;
    }
    Inspection inspection = inspection_of(connections);
    inspect_tick(connections->inspector, &inspection);
}

static void refuse_now(Connections *connections, Client *client, uint64_t id, Enq__Result result,
                       const char *message) {
    Enq__Reply reply = reply_of(connections->context, id, result, message);
    client->awaits_service |= result == ENQ__RESULT__NOT_SERVING;
    outbox_send_now(connections->outbox, client, &reply);
}

static Enq__Reply answer_to_hello(Connections *connections, const Client *client, uint64_t id,
                                  Enq__Result result, const char *message) {
    Enq__Reply reply = reply_of(connections->context, id, result, message);
    if (client->learns_hosts)
        roster_describe(&connections->roster, connections->context, &reply);
    return reply;
}

static void send_elsewhere(Connections *connections, Client *client, uint64_t id, const char *why) {
    Enq__Reply reply = answer_to_hello(connections, client, id, ENQ__RESULT__NOT_SERVING, why);
    client->why_no_session = ENQ__RESULT__NOT_SERVING;
    client->awaits_service = true;
    outbox_send_now(connections->outbox, client, &reply);
}

static void give_session(Connections *connections, Client *client, const Enq__Request *request) {
    uint32_t number = live_sessions_admit(connections->live, client, request);
    if (number == 0)
        return;
    Client *earlier = connections->live->by_number[number].client;
    client->round = request->hello->round;
    if (earlier && client->round != 0 && client->round <= earlier->round) {
        send_elsewhere(connections, client, request->id,
                       "it serves this session on another connection");
        return;
    }
    if (earlier)
        client_drop(connections, earlier);
    quarantine_cover_lease(
        connections->node, connections->context,
        sessions_get(&connections->node->state->sessions, number)->profile.lease_ms);
    live_sessions_attach(connections->live, client, number, request->hello,
                         answer_to_hello(connections, client, request->id, ENQ__RESULT__OK, NULL));
}

static void seek_session(Connections *connections, Client *client, const Enq__Request *request) {
    const Node *node = connections->node;
    if (node_leads(node))
        roster_update(&connections->roster, node->state->record.table_id, NULL);
    Enq__Reply refusal =
        reply_of(connections->context, request->id, ENQ__RESULT__NOT_SERVING, NULL);
    if (roster_turns_away(&connections->roster, connections->context, request->hello, &refusal)) {
        client->why_no_session = refusal.result;
        outbox_send_now(connections->outbox, client, &refusal);
        return;
    }
    client->learns_hosts = request->hello->learns_hosts;
    if (node->serving)
        give_session(connections, client, request);
    else
        send_elsewhere(connections, client, request->id,
                       node_why_not_serving(node, connections->context));
}

static void greet(Connections *connections, Client *client, const Enq__Request *request) {
    if (request->hello->version != PROTOCOL_VERSION) {
        refuse_now(connections, client, request->id, ENQ__RESULT__UNSUPPORTED_VERSION,
                   "this server speaks version 1 of the protocol");
        return;
    }
    client->greeted = true;
    client->is_by_hand = request->hello->by_hand;
    client->forces = request->hello->force;
    if (client->session != 0) {
        refuse_now(connections, client, request->id, ENQ__RESULT__INVALID,
                   "this connection has a session already");
    } else if (request->hello->observe) {
        client->why_no_session = ENQ__RESULT__INVALID;
        refuse_now(connections, client, request->id, ENQ__RESULT__OK, NULL);
    } else {
        seek_session(connections, client, request);
    }
}

static bool inspect(Connections *connections, Client *client, const Enq__Request *request,
                    Search *search) {
    bool needs_table = inspect_needs_table(request->inspect);
    // A session rides out a short loss of the replica; an observer is told at once.
    if (needs_table && !connections->node->serving && client->session == 0) {
        refuse_now(connections, client, request->id, ENQ__RESULT__NOT_SERVING,
                   node_why_not_serving(connections->node, connections->context));
        return true;
    }
    if (outbox_is_congested(connections->outbox, client,
                            CLIENT_OUTPUT_BYTES_MAX - REPLY_FRAME_BYTES_MAX)) {
        refuse_now(connections, client, request->id, ENQ__RESULT__LIMIT_EXCEEDED,
                   "too many replies wait for this connection to read them");
        return true;
    }
    Enq__Reply reply = reply_of(connections->context, request->id, ENQ__RESULT__OK, NULL);
    reply_detail(connections->context, &reply);
    Inspection inspection = inspection_of(connections);
    inspection.search = search;
    uint64_t durable_before = needs_table ? table_durable_changes(inspection.table) : 0;
    const char *action = audit_inspection_name(request->inspect);
    AuditEntry actor = audit_entry_for(client, action);
    if (!inspect_answer(connections->inspector, &inspection, client, &actor, client->is_operator,
                        request->inspect, &reply, &connections->context->arena))
        return false;
    if (action && reply.result != ENQ__RESULT__OK)
        audit_outcome(connections->context, client, action, &reply);
    reply.durable = needs_table && table_durable_changes(inspection.table) != durable_before;
    if (needs_table)
        outbox_hold(connections->outbox, client, &reply);
    else
        outbox_send_now(connections->outbox, client, &reply);
    return true;
}

static void answer_without_session(Connections *connections, Client *client, uint64_t id) {
    if (client->why_no_session == ENQ__RESULT__NOT_SERVING ||
        connections->node->role != ROLE_PRIMARY) {
        refuse_now(connections, client, id, ENQ__RESULT__NOT_SERVING, "say Hello again");
        return;
    }
    outbox_hold_result(connections->outbox, client, id, client->why_no_session,
                       "this connection has no session");
}

static bool run_in_session(Connections *connections, Client *client, const Enq__Request *request,
                           Search *search) {
    switch (request->body_case) {
    case ENQ__REQUEST__BODY_LOCK:
    case ENQ__REQUEST__BODY_RELEASE:
    case ENQ__REQUEST__BODY_HAND_OVER:
        return requests_run(connections->requests, client, request, search);
    case ENQ__REQUEST__BODY_CHECK_TOKEN:
    case ENQ__REQUEST__BODY_RENEW:
        return requests_run_repeatable(connections->requests, client, request, search);
    case ENQ__REQUEST__BODY_GOODBYE:
        live_sessions_close(connections->live, client->session, false);
        break;
    case ENQ__REQUEST__BODY_HEARTBEAT:
        live_sessions_catch_up(connections->live, client->session);
        requests_on_heartbeat(connections->requests, client, request->heartbeat);
        break;
    default:
        break;
    }
    outbox_hold_result(connections->outbox, client, request->id, ENQ__RESULT__OK, NULL);
    return true;
}

// It only asks whether the server serves, so its reply must not be overtaken by such news.
static void answer_heartbeat(Connections *connections, Client *client, uint64_t id) {
    connections_review_stall(connections);
    refuse_now(connections, client, id,
               connections->has_announced_stall ? ENQ__RESULT__NOT_SERVING : ENQ__RESULT__OK, NULL);
}

static bool run_sessionless(Connections *connections, Client *client, const Enq__Request *request,
                            Search *search) {
    bool serving = connections->node->serving;
    if (request->give_up == ENQ__GIVE_UP__GO_ON && !serving)
        refuse_now(connections, client, request->id, ENQ__RESULT__NOT_SERVING,
                   node_why_not_serving(connections->node, connections->context));
    else if (request->body_case == ENQ__REQUEST__BODY_HEARTBEAT)
        answer_heartbeat(connections, client, request->id);
    else if (request->body_case == ENQ__REQUEST__BODY_LOCK ||
             request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return requests_run_uncached(connections->requests, client, request, search);
    else
        return requests_run_repeatable(connections->requests, client, request, search);
    return true;
}

static bool run(void *runner, Client *client, const Enq__Request *request, Search *search) {
    if (request->body_case == ENQ__REQUEST__BODY_INSPECT)
        return inspect(runner, client, request, search);
    if (client->session != 0)
        return run_in_session(runner, client, request, search);
    if (client->is_sessionless)
        return run_sessionless(runner, client, request, search);
    answer_without_session(runner, client, request->id);
    return true;
}

void connections_init(Connections *connections) {
    postponed_init(&connections->postponed, connections->outbox, run, connections);
    roster_update(&connections->roster, 0, connections->context->settings.hosts);
}

static void run_in_order(Connections *connections, Client *client, const Enq__Request *request) {
    bool is_its_turn = !client->backlog || request->body_case == ENQ__REQUEST__BODY_HEARTBEAT;
    if (is_its_turn && run(connections, client, request, NULL))
        return;
    bool has_run = requests_has_run(connections->requests, client, request);
    if (client->backlog || has_run || postponed_has_room(&connections->postponed, request))
        postponed_add(&connections->postponed, client, request, has_run);
    else
        outbox_hold_result(connections->outbox, client, request->id, ENQ__RESULT__LIMIT_EXCEEDED,
                           "too many slow requests are waiting for their turn");
}

bool connections_request(Connections *connections, Client *client, const Enq__Request *request) {
    if (client->session != 0) {
        // The connection is about to be closed, and the client will ask the next primary.
        if (connections->node->role == ROLE_DRAINING)
            return true;
        live_sessions_renew(connections->live, client->session);
    }
    if (request->id == 0 || request->body_case == ENQ__REQUEST__BODY__NOT_SET)
        refuse_now(connections, client, request->id, ENQ__RESULT__INVALID,
                   "a request needs an id above 0 and a body that this server knows");
    else if (request->body_case == ENQ__REQUEST__BODY_HELLO)
        greet(connections, client, request);
    else if (!client->greeted)
        refuse_now(connections, client, request->id, ENQ__RESULT__INVALID,
                   "the first request must be a Hello");
    else if (request->body_case == ENQ__REQUEST__BODY_CLUSTER)
        return false;
    else
        run_in_order(connections, client, request);
    return true;
}
