// A throwaway cluster on loopback: two servers, a replicator and a place for a spare.
#pragma once

#include "deploy/enqctl/drill/drill.h"

#include <sys/types.h>

typedef struct {
    const char *name;
    char **argv;
    pid_t pid; // 0 while it does not run.
} Daemon;

typedef struct {
    Drill *drill;
    char *folder;
    Daemon servers[2], replicators[2];
} LocalCluster;

// Points the drill's configuration at the new cluster. Starts nothing.
void local_open(LocalCluster *cluster, Drill *drill);
// Ends the daemons. Removes their files, unless `keeps_files`.
void local_close(LocalCluster *cluster, bool keeps_files);
// Gives the drill up if a daemon has ended by itself.
void local_check(LocalCluster *cluster);

void daemon_start(LocalCluster *cluster, Daemon *daemon);
// Waits for the end after SIGTERM and SIGKILL.
void daemon_signal(LocalCluster *cluster, Daemon *daemon, int signal_number);
