// The profiles that enqctl setup writes. Each folder gets DEFAULT.PFL, the cluster's settings,
// which every run writes anew, and enq.pfl, which is written once and is then the user's.
#pragma once

#include "deploy/enqctl/frame/command.h"

#define SHARED_PROFILE "DEFAULT.PFL"
#define OWN_PROFILE "enq.pfl"

typedef struct {
    Config *config;
    HostList addresses; // Further names of every server, such as a floating address.
    HostList removed;   // By this run.
    bool is_new;
    bool leaves_store; // This run has added a second host to a cluster with a store.
} ClusterPlan;

// What earlier runs saved in `folder`, with this run's hosts, addresses and settings on top. A bad
// one ends the program.
ClusterPlan plan_cluster(Ctl *ctl, const char *folder);

void write_shared_profile(Ctl *ctl, const ClusterPlan *plan, const char *folder);
// `host` is NULL for a client or an operator.
void write_own_profile(Ctl *ctl, const ClusterPlan *plan, const char *host, const char *folder);
