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
    LiveSessions *live;
    Inspector *inspector;

    Buffer labels; // Of the request being judged.
} Requests;

void requests_free(Requests *requests);
// The next two return false if the request is put off. A release, a hand-over or a promotion over
// many rows is put off once it has run, too: its cached reply leaves when the rows have been swept.
bool requests_run(Requests *requests, Client *client, const Enq__Request *request, Search *search);
// For a client without a session: a lock with a time to live, or a release with a serial. Both may
// run twice. Only a lock that may wait needs a reply slot of its own, and a give-up gets no reply.
bool requests_run_uncached(Requests *requests, Client *client, const Enq__Request *request,
                           Search *search);
// A token's check or a renewal. Either may run twice, so it has no reply slot.
bool requests_run_repeatable(Requests *requests, Client *client, const Enq__Request *request,
                             Search *search);
bool requests_has_run(const Requests *requests, const Client *client, const Enq__Request *request);
void requests_on_heartbeat(Requests *requests, const Client *client,
                           const Enq__Heartbeat *heartbeat);
TableService requests_table_service(Requests *requests);
// A WaiterFinished, with the Requests as its context.
void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict);
