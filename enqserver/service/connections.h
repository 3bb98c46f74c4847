// Client connections, and which part of the server each request goes to.
#pragma once

#include "enqserver/service/postponed.h"
#include "enqserver/service/requests.h"
#include "enqserver/service/roster.h"

typedef struct {
    Context *context;
    Node *node;
    Commit *commit;
    Outbox *outbox;
    LiveSessions *live;
    Requests *requests;
    Inspector *inspector;

    Postponed postponed;
    uint64_t last_serial;
    Roster roster;
    bool has_announced_stall;
} Connections;

// Once the pointers are set.
void connections_init(Connections *connections);
// Has no effects.
void connections_free(Connections *connections);
Client *connections_open(Connections *connections, Link *link, const Credentials *credentials);
void connections_closed(Connections *connections, Client *client);
// Returns false for a command to the cluster, which is the caller's to run.
bool connections_request(Connections *connections, Client *client, const Enq__Request *request);

// As roster_update. Tells the clients that asked for it of a change.
void connections_update_roster(Connections *connections, uint64_t table_id, const char *hosts);
// Once in each ping interval: leases, the quarantine, statistics and traces.
void connections_tick(Connections *connections);
// Tells those that were turned away that the server serves now.
void connections_announce_service(Connections *connections);
// The server has stopped serving. Tells those without a session. Unless it is handing over, it also
// closes those of them that have requests in flight.
void connections_announce_outage(Connections *connections);
// Tells those without a session when a stall begins and when it ends. Their calls go on waiting.
void connections_review_stall(Connections *connections);
// Closes those that rely on the table, and drops their held replies. They retry wherever it goes.
void connections_dismiss(Connections *connections);
