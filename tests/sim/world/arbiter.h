// The outside authority: one record, reached over the simulated network.
#pragma once

#include "enqserver/replication/arbiter.h"
#include "tests/sim/world/process.h"

typedef struct {
    Record record;
    unsigned lost_one_in;    // How often a call's answer is lost; 0 for never.
    unsigned delayed_one_in; // How often a call takes effect only after its caller gave up.
    bool refuses_writes;
} Authority;

extern Authority authority;

// A server's connection to the authority.
typedef struct {
    Arbiter arbiter;
    Process *process;
    void (*answered)(Process *process, Record current, const char *problem);
    bool waiting;
    bool claim_is_open; // It has asked for a new epoch with the same replica, and got no answer.
} ArbiterClient;

void authority_begin(void);
void authority_end(void);

// For each start of the process.
void arbiter_client_reset(ArbiterClient *client, Process *process,
                          void (*answered)(Process *, Record, const char *));
