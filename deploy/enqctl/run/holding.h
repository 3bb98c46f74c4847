// The locks of `enqctl run`, from their grant to their release.
//
// They belong to the session, which libenq keeps alive. With --at-least they must outlive enqctl,
// so their owner has a time to live instead, and is renewed by a lease at a time.
#pragma once

#include "deploy/enqctl/frame/connect.h"

typedef struct {
    const char *result, *cause; // NULL while the locks are not known to be lost.
} Loss;

// Set the first three, and zero the rest.
typedef struct {
    enq_client *client;
    const char *owner;
    uint32_t at_least_ms;

    uint64_t token;
    uint32_t lease_ms;
    uint64_t granted_us;
    uint64_t confirmed_us;    // As in Deadlines.
    uint64_t renewal_sent_us; // 0 unless one is unanswered.
    Loss loss;
} Holding;

// With `at_least_ms`, the client must have its session already.
enq_result holding_take(Holding *holding, enq_request request);
// Waits for news until `timeout_ms` or a signal, and updates `confirmed_us` and `loss`.
void holding_watch(Holding *holding, int timeout_ms);
// Lets the locks go, now or once their minimum has passed, and closes the client. False if no
// server confirmed that within `timeout_ms`.
bool holding_release(Holding *holding, bool keeps_minimum, uint32_t timeout_ms);
