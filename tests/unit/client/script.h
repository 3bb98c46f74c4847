// A client core under a scripted clock and network. Its effects are written down as a trace:
// "dial 0", "0<hello", "0<lock a wait=50 undo", "close 0", where the number is the connection.
#pragma once

#include "common/base/limits.h"
#include "proto/libenq/core/client_core.h"

#include <criterion/criterion.h>

enum {
    LEASE_MS = 10000,
    TIMEOUT_MS = 3000,
    CLUSTER_ID = 77,
    A = 0, // The first connection of each host.
    B = CONNECTIONS_PER_HOST,
};

extern ClientCore *core;
extern const Enq__Request *last_sent;

void script_begin(ClientSettings settings);
// Two hosts, with the session welcomed on connection A in epoch 5, and the trace and events
// cleared.
void script_begin_attached(void);
void script_end(void);

// Runs a pass whenever the core asked for one.
void pass_ms(unsigned ms);
// The trace since it was last taken.
const char *take_trace(void);
#define EXPECT_TRACE(expected) cr_assert_str_eq(trace_after_pass(), expected)
const char *trace_after_pass(void);

void deliver(unsigned connection, Enq__Reply reply, const Enq__Detail *detail);
void reply_to(unsigned connection, uint64_t id, Enq__Result result, uint64_t token);
void answer_hello(unsigned connection, Enq__Result result);
void refuse_hello(unsigned connection, Enq__Detail detail);
void welcome(unsigned connection, uint64_t epoch);
void welcome_at_revision(unsigned connection, uint64_t epoch, uint32_t revision);
void answer_heartbeat(unsigned connection);
void announce_serving(unsigned connection);
void break_connection(unsigned connection);

enq_call start_call(const Enq__Request *request, CallOptions options);
enq_call start_lock_with(const char *argument, Enq__LockRequest lock, CallOptions options);
enq_call start_lock(const char *argument, uint32_t wait_ms);

// The call's result, or ENQ_PENDING.
enq_result result_of(enq_call call);
// The events so far, such as "late cancelled, in_doubt".
const char *take_events(void);
#define EXPECT_EVENTS(expected) cr_assert_str_eq(take_events(), expected)
