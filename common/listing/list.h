// Listing rows a page at a time. It needs no index, so it works on a replica's copy too.
#pragma once

#include "common/listing/answer.h"
#include "common/state/state.h"

// Whether the session has a connection, and how much of its lease has passed in silence.
typedef bool SessionConnected(void *core, uint32_t session, uint64_t *silent_ms);

// What is listed.
typedef struct {
    const State *state;
    Instant now;
    SessionConnected *session_connected; // NULL on a replicator.
    void *core;
    // Corrects a row for what clients see of it, and returns false to leave it out. May be NULL.
    bool (*correct)(void *table, RowView *row);
    void *table;
} Listing;

// Who answers for the row. Without `session_connected`, a session's state is unknown.
Enq__Holder holder_of(const Listing *listing, const RowView *row);
Enq__Holder *holder_message(Enq__Holder holder, Arena *arena);

// Returns the work done, in rows scanned; it stops at about `rows_max`.
size_t list_answer(const Listing *listing, const Enq__ListRequest *request, size_t rows_max,
                   const Answer *answer);

// Answers one frame of a replicator's socket: appends the framed reply to `out`. `copy` is NULL if
// there is no whole copy. Returns false if `payload` is not a Request.
bool list_copy(const State *copy, Instant now, Bytes payload, Buffer *out);
