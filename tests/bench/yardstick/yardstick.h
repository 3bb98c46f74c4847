// What tests/bench/compare holds enq against: Valkey with WAIT, and a relay with no logic, which is
// about the most that replication over TCP can do on a machine.
#pragma once

#include "common/base/buffer.h"
#include "deploy/enqctl/bench/workload.h"

#include <sys/epoll.h>

enum {
    RELAY_REQUEST_BYTES = 96,
    RELAY_REPLY_BYTES = 16,
    READ_BYTES_MAX = 1 << 18,
    EVENTS_MAX = 1024,
};

typedef struct {
    const char *host; // IPv4.
    uint16_t port;
} Endpoint;

// Prints the message and exits with 1.
void demand(bool condition, const char *message);
int listen_at(Endpoint endpoint);
int connect_to(Endpoint endpoint);
// Turns Nagle's delay off, and polls `fd` for input.
void watch_input(int poller, int fd, void *context);
// Blocks. False if the peer is gone.
bool send_all(int fd, Bytes bytes);
bool send_zeros(int fd, size_t count);

// Answers each request once `replica` has; with a NULL `replica` it is the replica.
_Noreturn void relay_serve(Endpoint own, const Endpoint *replica);

typedef struct {
    bool is_valkey;       // Otherwise the relay.
    bool waits_for_disks; // Valkey gets WAITAOF instead of WAIT.
    Endpoint server;
    size_t connections, depth;
    double seconds;
    Workload workload;
} LoadShape;

// The method, and the JSON on standard output, are those of enqctl bench.
void load_run(LoadShape shape);
// Sets the keys and owners that enqctl bench --fill leaves with --per-owner 4.
void load_fill(Endpoint valkey, Workload workload, uint64_t count);
