// Keeping the copy in sync with one server's table, and acknowledging it.
#pragma once

#include "replicator/core/internal.h"

void copy_replace(Replicator *replicator, State *copy);
void source_end(Replicator *replicator);
void following_on_stream(Replicator *replicator, Host *host, const Enq__Stream *stream);
void following_on_batch(Replicator *replicator, const Enq__Batch *batch, Bytes payload);
void following_on_chunk(Replicator *replicator, const Enq__Chunk *chunk);
void following_on_audit(Replicator *replicator);
// Returns true if it has more to do without waiting.
bool following_continue_audit(Replicator *replicator);
void following_acknowledge(Replicator *replicator);
