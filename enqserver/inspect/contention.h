// The keys that collided most in the last five to ten minutes, in fixed memory.
//
// A key hashes to a set of a few places. A newcomer to a full set wears down the lightest entry
// and takes its place at zero, so a hot key outlasts any number of keys that collide once.
#pragma once

#include "common/listing/answer.h"

typedef struct Contention Contention;

Contention *contention_new(Instant now);
void contention_free(Contention *contention);
void contention_count(Contention *contention, Bytes name, Bytes argument);
void contention_tick(Contention *contention, Instant now);
// Sets the contended keys of `top`, at most `count`.
void contention_report(const Contention *contention, Instant now, size_t count, Enq__Top *top,
                       Arena *arena);
