// The operator's view into a server: lists, explanations, deletion, statistics and traces.
// Like the rest of the core it does no I/O.
#pragma once

#include "common/base/instant.h"
#include "common/base/platform.h"
#include "common/listing/list.h"
#include "enqserver/queue/waiters.h"
#include "proto/client.pb-c.h"

typedef struct Inspector Inspector;
typedef struct Client Client;

// What the core lends to an inspection.
typedef struct {
    Platform *platform;
    Instant now;
    State *state; // NULL unless this server leads. Only then are the next two set.
    Table *table;
    Waiters *waiters;
    Search *search; // The request's, unless this is its first try.
    bool serving;
    size_t connections;
    void *core;
    SessionConnected *session_connected;
    // Sends a reply with id 0 once the replica has acknowledged. False: the client is too far
    // behind, and nothing was queued.
    bool (*push)(void *core, Client *client, const Enq__Reply *reply);
} Inspection;

static inline bool hide_swept(void *table, RowView *row) {
    return table_hide_swept(table, row);
}

static inline Listing listing_of(const Inspection *inspection) {
    return (Listing){inspection->state, inspection->now, inspection->session_connected,
                     inspection->core,  hide_swept,      inspection->table};
}

static inline Enq__Holder inspected_holder(const Inspection *inspection, const RowView *row) {
    Listing listing = listing_of(inspection);
    return holder_of(&listing, row);
}

Inspector *inspector_new(Instant now);
void inspector_free(Inspector *inspector);

// Statistics are answered at once and in any role; everything else as any request is.
bool inspect_needs_table(const Enq__InspectRequest *request);

// Fills in the reply's result and `reply->detail`, which exists. Memory comes from `arena`.
// It may delete rows, so settle the waiters afterwards. Returns false if the table puts it off.
bool inspect_answer(Inspector *inspector, const Inspection *inspection, Client *client,
                    const AuditEntry *actor, bool is_operator, const Enq__InspectRequest *request,
                    Enq__Reply *reply, Arena *arena);

// A lock, release or hand-over was judged. `request` is NULL for a waiter, whose request was
// passed to inspect_queued.
void inspect_judged(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request, const Verdict *verdict, uint64_t waited_us);
void inspect_queued(Inspector *inspector, const Inspection *inspection, Ticket ticket,
                    const Enq__Request *request);
void inspect_session_ended(Inspector *inspector, bool expired);
void inspect_verified(Inspector *inspector);
// The replies to `requests` requests left, `latency_us` after the first of them arrived.
// `work_us` of that passed before their batch was sealed.
void inspect_committed(Inspector *inspector, Instant now, uint64_t requests, uint64_t work_us,
                       uint64_t latency_us);
void inspect_client_closed(Inspector *inspector, Client *client);
// About ten times a second.
void inspect_tick(Inspector *inspector, const Inspection *inspection);
