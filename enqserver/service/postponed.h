// Requests that the table has put off. They take turns at the end of each pass. A connection's
// requests run in order, so those that follow one that was put off wait behind it.
#pragma once

#include "enqserver/service/outbox.h"

// Returns false if the request is put off again.
typedef bool RunRequest(void *runner, Client *client, const Enq__Request *request, Search *search);

typedef struct {
    Context *context;
    const Node *node;
    Outbox *outbox;
    RunRequest *run;
    void *runner;

    TAILQ_HEAD(, RequestBacklog) ready, blocked;
    uint64_t progress_seen; // The table's, when the blocked ones were last made ready.
    size_t bytes;
} Postponed;

void postponed_init(Postponed *postponed, Outbox *outbox, RunRequest *run, void *runner);
// Whether a request of this size may start a backlog.
bool postponed_has_room(const Postponed *postponed, const Enq__Request *request);
// Copies the request to the end of the connection's backlog.
void postponed_add(Postponed *postponed, Client *client, const Enq__Request *request, bool has_run);
// Drops the connection's backlog, if it has one.
void postponed_discard(Postponed *postponed, Client *client);

// Runs requests for about a slice.
void postponed_work(Postponed *postponed);
bool postponed_has_work(const Postponed *postponed);
