// --vouch-for: the hosts that the operator confirms are down.
#pragma once

#include "deploy/enqctl/frame/connect.h"

typedef struct {
    char *names[SERVER_HOSTS_MAX]; // Without a port, as the daemons name them.
    size_t count;
    uint32_t surveyed; // A bit for each of the survey's hosts.
} ConfirmedHosts;

// Each must be the HOST or HOST:PORT of a host that was surveyed, or that a daemon has in its
// enq/serverhost. Anything else ends the program.
ConfirmedHosts parse_confirmed_hosts(Ctl *ctl, const Survey *survey);
