// Sessions as a primary sees them: opening and resuming, leases, and notices.
#pragma once

#include "enqserver/service/outbox.h"
#include "enqserver/service/waits.h"

// What a primary knows of a session beyond what is replicated.
typedef struct {
    Client *client;
    uint64_t heard_us; // On the service clock.
    uint64_t notices;
    uint64_t notices_sent; // To the present connection, or missed by it for good.
} LiveSession;

typedef struct {
    Context *context;
    const Node *node;
    Commit *commit;
    Outbox *outbox;
    const Waits *waits;
    Inspector *inspector;

    LiveSession *by_number;
    uint32_t number_end;
    uint32_t last_number;
    uint32_t to_check; // The leases of the numbers below this are due to be looked at.
    uint32_t expired;  // Since that began.
} LiveSessions;

// As the server becomes the primary, and as it ceases to lead.
void live_sessions_begin(LiveSessions *live);
void live_sessions_end(LiveSessions *live);

// Opens or finds the session that a Hello asks for. Returns 0 once it has refused the Hello.
uint32_t live_sessions_admit(LiveSessions *live, Client *client, const Enq__Request *request);
// Gives the session, which has no connection, to this one, and answers the Hello.
// Adds the Welcome to `reply`, and sends it.
void live_sessions_attach(LiveSessions *live, Client *client, uint32_t number,
                          const Enq__Hello *hello, Enq__Reply reply);
void live_sessions_detach(LiveSessions *live, Client *client);
void live_sessions_close(LiveSessions *live, uint32_t number, bool expired);
// Ends sessions whose lease has run out, for a slice, while `to_check` is above 0.
void live_sessions_expire(LiveSessions *live);

static inline void live_sessions_renew(LiveSessions *live, uint32_t number) {
    live->by_number[number].heard_us = live->commit->service_us;
}

// Sends the notices that were held back because the client was not reading.
void live_sessions_catch_up(LiveSessions *live, uint32_t number);
bool live_sessions_is_connected(const LiveSessions *live, uint32_t number, uint64_t *silent_ms);
// A TableService's `taken_away`, with the LiveSessions as its context.
void live_sessions_notify(void *context, uint32_t number, int cause, const RowView *row);
