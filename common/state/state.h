// Everything that is replicated: the lock table, the sessions and the quarantine.
#pragma once

#include "common/records/records.h"
#include "common/state/record.h"
#include "common/state/sessions.h"

typedef struct {
    uint64_t checksum, locks;
} StateRecount;

typedef struct {
    Record record;  // Under which this copy was last written. Not part of the checksum.
    uint64_t batch; // The last batch in it. Not part of the checksum.
    Records *records;
    Sessions sessions;
    uint64_t quarantine_ms;      // Above 0 from an accepted loss until a server has sat it out.
    StateRecount before_recount; // The incremental totals when a recount began.
} State;

State *state_new(void);
void state_free(State *state); // NULL is fine.

// A new table that holds only the durable locks of `remains`, which may be NULL. Its tokens
// start above `token_floor` and above those of `remains`.
State *state_found(const State *remains, uint64_t token_floor, uint64_t quarantine_ms);

// Returns false if the deltas are malformed; the state is then unusable.
bool state_apply(State *state, Bytes deltas);
void state_end_quarantine(State *state, Buffer *deltas);

// Zeroed at the start of a snapshot.
typedef struct {
    bool table_done;
    uint64_t position;
} SnapshotCursor;

// Appends about `bytes` of deltas; returns true at the end. The state may change between steps, as
// long as the receiver applies those deltas too, in order with the steps.
bool state_snapshot_step(const State *state, SnapshotCursor *cursor, size_t bytes, Buffer *out);

uint64_t state_checksum(const State *state);

// Recomputes the totals from every record, in short steps between which the state may change. The
// last step returns true, and sets *result to what the totals really were at the beginning.
void state_recount_begin(State *state);
bool state_recount_step(State *state, StateRecount *result);
void state_recount_abandon(State *state);
// All the steps at once, for a state that nobody waits for.
uint64_t state_recompute_checksum(State *state);
