// The server's listening sockets, and how many connections its descriptors allow.
#pragma once

#include "common/daemon/daemon.h"

typedef struct {
    int clients;
    int peers; // -1 with a store.
} Ports;

// Binds enq/listen, or exits. It waits for as long as that is a name without an address.
Ports ports_open(const Daemon *daemon);

typedef struct {
    size_t connections; // Of clients that have said Hello, the operators' reserve aside.
    size_t newcomers;   // Of those that have not.
} Capacity;

// Raises the descriptor limit, and keeps clients far enough below it that files and replication
// always find a descriptor. Exits if it is too low for that.
Capacity capacity_within_descriptor_limit(const Daemon *daemon);
