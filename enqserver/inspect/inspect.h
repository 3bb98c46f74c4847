// The operator's view into a server: lists, explanations, deletion, statistics and traces.
// Like the rest of the core it does no I/O.
#pragma once

#include "common/base/instant.h"
#include "common/base/platform.h"
#include "common/state/state.h"
#include "common/table/waiters.h"
#include "proto/client.pb-c.h"

typedef struct Inspector Inspector;
typedef struct Client Client;

// What the core lends to an inspection.
typedef struct {
    Platform *platform;
    Instant now;
    State *state; // NULL, with `waiters`, unless this server is the primary.
    Waiters *waiters;
    bool serving;
    size_t connections;
    void *core;
    // Whether the session has a connection, and how much of its lease has passed in silence.
    bool (*session_connected)(void *core, uint32_t session, uint64_t *silent_ms);
    // Sends a reply with id 0 once the replica has acknowledged. False: the client is too far
    // behind, and nothing was queued.
    bool (*push)(void *core, Client *client, const Enq__Reply *reply);
} Inspection;

Inspector *inspector_new(Instant now);
void inspector_free(Inspector *inspector);

// Statistics are answered at once and in any role; everything else as any request is.
bool inspect_needs_table(const Enq__InspectRequest *request);

// Fills in the reply's result and `reply->detail`, which exists. Memory comes from `arena`.
// It may delete rows, so settle the waiters afterwards.
void inspect_answer(Inspector *inspector, const Inspection *inspection, Client *client,
                    const char *client_name, bool is_operator, const Enq__InspectRequest *request,
                    Enq__Reply *reply, Arena *arena);

// A lock, release or hand-over was judged. `request` is NULL for a waiter, whose request was
// passed to inspect_queued.
void inspect_judged(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request, const Verdict *verdict, uint64_t waited_us);
void inspect_queued(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request);
void inspect_session_ended(Inspector *inspector, uint32_t session, bool expired);
void inspect_verified(Inspector *inspector);
// The replies to `requests` requests left, `latency_us` after the first of them arrived.
// `work_us` of that passed before their batch was sealed.
void inspect_committed(Inspector *inspector, Instant now, uint64_t requests, uint64_t work_us,
                       uint64_t latency_us);
void inspect_client_closed(Inspector *inspector, Client *client);
// About ten times a second.
void inspect_tick(Inspector *inspector, const Inspection *inspection);
