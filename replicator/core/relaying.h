// Keeping the standbys warm: the replica sends each a snapshot of its copy, and then passes on the
// batches that it applies. Nothing waits for a standby.
//
// A stream lasts no longer than its link, and than the copy that it comes from. So a standby never
// has a batch that the copy lacks, and a grant only has to follow what was sent before it.
#pragma once

#include "replicator/core/internal.h"

void relaying_on_view(Replicator *replicator, Host *host, const Enq__ServerView *view);
// For the message of a batch that the copy has just taken.
void relaying_on_batch(Replicator *replicator, Bytes payload);
// Call in each pass before anything starts a stream, grants or sends a chunk.
void relaying_send_batches(Replicator *replicator);
void relaying_ensure_stream(Replicator *replicator, Host *host);
void relaying_end_all(Replicator *replicator);
void relaying_decide(Replicator *replicator);
// Returns true if it has more to do without waiting.
bool relaying_continue_snapshots(Replicator *replicator);

Enq__Warmth relaying_warmth(const Replicator *replicator, const Host *host);
void relaying_describe(const Replicator *replicator, const Host *host, Enq__StandbyStatus *status);
