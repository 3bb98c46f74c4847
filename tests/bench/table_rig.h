// A serving table to take timings on.
#pragma once

#include "enqserver/queue/waiters.h"

enum {
    ARGUMENT_CHARS = 25,
    OWNER_CHARS = 24,
};

typedef struct {
    Table *table;
    Waiters *waiters;
    Buffer deltas;
    uint64_t waiters_granted;
    double slowest_ms; // Of the steps of rig_fill.
} Rig;

typedef struct {
    char text[3 * ARGUMENT_CHARS + 1];
    size_t len;
} Word;

// A letter, then the number in as many digits as it takes to reach `chars`.
Word word_of(char letter, uint64_t number, size_t chars);
// Wildcards replace the characters whose bits are set.
Word with_wildcards(const Word *word, uint32_t positions);
// Numbers that look random, and never repeat.
uint64_t scattered(uint64_t number);
// Processor time, the kernel's included, so that other processes do not count.
double now_ms(void);

Rig *rig_new(size_t bytes_max);
void rig_free(Rig *rig);
// Each requires this result.
void rig_lock(Rig *rig, const Word *owner, const Word *argument, Enq__Mode mode,
              Enq__Result result);
void rig_unlock(Rig *rig, const Word *owner, const Word *argument, Enq__Mode mode);
void rig_wait(Rig *rig, const Word *owner, const Word *argument);
// As `enqctl bench --fill` does, but under the same name as all the other locks.
void rig_fill(Rig *rig, uint64_t rows, bool scatter);
