// The rules of waiting, as questions about a Reference and a short list of waiters.
#pragma once

#include "tests/unit/table/reference.h"

enum {
    REFERENCE_WAITERS_MAX = 24
};

typedef struct {
    uint64_t id; // Rises with arrival.
    Caller caller;
    const Enq__LockRequest *request; // Borrowed.
    uint64_t deadline_us;
    uint64_t overtaken[REFERENCE_WAITERS_MAX]; // Ids; the rest are 0.
} ReferenceWaiter;

typedef struct {
    Reference *reference;
    ReferenceWaiter waiters[REFERENCE_WAITERS_MAX]; // In arrival order.
    size_t count;
} ReferenceQueue;

// Appends the request, which may overtake those that its owners block, and returns its index.
size_t reference_enqueue(ReferenceQueue *queue, const ReferenceWaiter *newcomer);
void reference_dequeue(ReferenceQueue *queue, size_t index);
// The answer that the waiter would get now. It changes nothing.
Enq__Result reference_judge_waiter(const ReferenceQueue *queue, size_t index);
bool reference_in_cycle(const ReferenceQueue *queue, size_t index);
