// Listing rows a page at a time. It needs no index, so it works on a replica's copy too.
#pragma once

#include "enqserver/inspect/answer.h"
#include "enqserver/inspect/inspect.h"

// Who answers for the row. Without `session_connected`, a session's state is unknown.
Enq__Holder holder_of(const Inspection *inspection, const RowView *row);
Enq__Holder *holder_message(Enq__Holder holder, Arena *arena);

// Returns the work done, in rows scanned; it stops at about `rows_max`.
size_t list_answer(const Inspection *inspection, const Enq__ListRequest *request, size_t rows_max,
                   const Answer *answer);

// Answers one frame of a replicator's socket: appends the framed reply to `out`. `copy` is NULL if
// there is no whole copy. Returns false if `payload` is not a Request.
bool list_copy(const State *copy, Instant now, Bytes payload, Buffer *out);
