// Locks, releases and hand-overs. This is where promise 3 is kept: each runs once, and its reply is
// cached in the same batch as its effects.
#pragma once

#include "enqserver/service/live_sessions.h"

typedef struct {
    Context *context;
    const Node *node;
    Commit *commit;
    Outbox *outbox;
    const Waits *waits;
    const LiveSessions *live;
    Inspector *inspector;

    Buffer labels; // Of the request being judged.
} Requests;

void requests_free(Requests *requests);
void requests_run(Requests *requests, Client *client, const Enq__Request *request);
void requests_check_token(Requests *requests, Client *client, const Enq__Request *request);
// A WaiterFinished, with the Requests as its context.
void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict);
