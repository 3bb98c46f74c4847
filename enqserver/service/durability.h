// Which replies wait for the backup file. One that reports a change to a detached owner does. So
// does one that finds nothing to give back, while an earlier release of that owner is not on disk:
// a power cut would bring the lock back, although its client was told that it is gone.
#pragma once

#include "common/base/buffer.h"

enum {
    DURABILITY_BUCKETS = 1024
};

// By the hash of an owner: the last batch in which it gave up a durable lock.
typedef struct {
    uint64_t loosened_in[DURABILITY_BUCKETS];
} Durability;

// What the last primary did is not known, so every owner counts as loosened in `batch`.
void durability_begin(Durability *durability, uint64_t batch);
// An empty owner stands for all.
void durability_note_loosened(Durability *durability, Bytes owner, uint64_t batch);
// May err towards true.
bool durability_is_pending(const Durability *durability, Bytes owner, uint64_t backed_up);
