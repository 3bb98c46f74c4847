// What the benchmarks hold enq against: Valkey with WAIT, etcd's lock service, and a relay with no
// logic, which is about the most that replication over TCP can do on a machine.
#pragma once

#include "common/base/buffer.h"
#include "common/base/histogram.h"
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

typedef enum {
    LOAD_RELAY,
    LOAD_VALKEY,
    LOAD_VALKEY_AOF, // It gets WAITAOF instead of WAIT.
    LOAD_ENQ_GRPC,
    LOAD_ETCD_GRPC,
} LoadTarget;

typedef struct {
    LoadTarget target;
    Endpoint server;
    size_t connections, depth;
    double seconds;
    Workload workload;
} LoadShape;

// The method, and the JSON on standard output, are those of enqctl bench.
void load_run(LoadShape shape);
// The depth is the number of callers that share a connection. Each has one call at a time.
void grpc_load_run(LoadShape shape);
// Each latency is that of a round with this many operations.
void print_figures(const Histogram *latencies_us, size_t operations, uint64_t elapsed_us);
// Sets the keys and owners that enqctl bench --fill leaves with --per-owner 4.
void load_fill(Endpoint valkey, Workload workload, uint64_t count);
