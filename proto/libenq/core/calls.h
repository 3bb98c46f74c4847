// The steps of a call's life, for calls.c, giving_up.c and session_end.c.
#pragma once

#include "proto/libenq/core/internal.h"

// The body may finish `call`.
#define EACH_RUNNING(call, core)                                                                   \
    for (Call * (call) = TAILQ_FIRST(&(core)->calls.running), *following;                          \
         (call) && (following = TAILQ_NEXT(call, in_running), true); (call) = following)

static inline bool is_session_grant(const Call *call, uint64_t token) {
    return token != 0 && !call->effect.is_sessionless;
}

static inline bool call_has_uncollected_grant(const Call *call) {
    return call->claimed && !call->running && call->answer.result == ENQ_OK &&
           call->answer.token != 0;
}

// The server caches the replies to these, so they run once and can be given up.
bool call_changes_locks(const Call *call);
void call_run(Calls *calls, Call *call);
void call_stop(Calls *calls, Call *call);
void call_send(ClientCore *core, Call *call);
void call_expect_nothing(Calls *calls, Call *call);
void call_finish_locally(ClientCore *core, Call *call, OwnAnswer answer);
// True if the call is over without having been sent.
bool call_ends_at_home(ClientCore *core, Call *call);
// The caller waits no longer. What may have changed a lock runs on until the server has its say.
void call_let_go(ClientCore *core, Call *call);
