// An application: the real client core in a simulated process. It reports to the checker, and opens
// a new session whenever it has lost one.
#pragma once

#include "proto/libenq/core/client_core.h"
#include "tests/sim/history.h"
#include "tests/sim/world/process.h"

enum {
    CALLS_IN_FLIGHT_MAX = 128
};

typedef struct {
    uint32_t wait_ms, timeout_ms;
    bool keep_trying; // After the timeout, instead of undoing the call.
} Patience;

typedef struct {
    Owner *owner; // NULL if this place is free.
    Patience patience;
    enq_call name; // 0 until it is started.
    bool cancel;
    Action *done;
    void *subject;
} Errand;

typedef struct {
    Process process;
    ClientDriver driver;
    ClientCore *core;
    Tenancy *session;
    bool was_safe; // At the start of this pass.
    Link *lines[HOSTS_MAX * CONNECTIONS_PER_HOST];
    Errand errands[CALLS_IN_FLIGHT_MAX];
    size_t errand_end;
} Application;

extern Application applications[CLIENTS_MAX];

// Starts nothing yet.
void applications_begin(void);

// The application must be alive. `done`, which may be NULL, runs once the owner's call is over,
// even if the process dies.
void application_call(Application *application, Owner *owner, CallKind kind, Patience patience,
                      Action *done, void *subject);
void application_cancel(Application *application, const Owner *owner);
enq_state application_state(Application *application);
