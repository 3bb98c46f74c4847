#include "enqserver/daemon/ports.h"

#include "common/base/memory.h"
#include "common/net/listener.h"
#include "common/net/name.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    OWN_DESCRIPTORS = 96, // Files, loops, an arbiter.
    DESCRIPTORS_PER_THREAD = 16 + ACCEPTS_PER_TURN,
    CLIENT_DESCRIPTORS_MIN = 16,
    // What the kernel queues for a client that does not read; more would starve other sockets.
    KERNEL_UNSENT_BYTES_MAX = 256 * KIB,
};

static int listen_on(const Daemon *daemon, Address address, const char *port_key, uint32_t port) {
    address_set_port(&address, (uint16_t)port);
    daemon_require_security(daemon, "enq/listen", &address.any);
    for (int waited_ms = 0;; waited_ms += PREDECESSOR_POLL_MS) {
        int socket = socket_listen(&address.any, address_len(&address)), error = errno;
        if (socket >= 0)
            return socket;
        if (error != EADDRINUSE || waited_ms >= PREDECESSOR_WAIT_MS) {
            char text[ADDRESS_TEXT_BYTES];
            address_format(&address.any, text);
            daemon_exit(daemon, EXIT_FAILURE, "cannot listen on %s (enq/listen, %s): %s", text,
                        port_key, strerror(error));
        }
        uv_sleep(PREDECESSOR_POLL_MS);
    }
}

Ports ports_open(const Daemon *daemon) {
    const Config *config = daemon->config;
    Address address = name_await_for_listening(daemon->kind->name, config->listen, 0);
    Ports ports = {listen_on(daemon, address, "enq/serverport", config->server_port), -1};
    setsockopt(ports.clients, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){KERNEL_UNSENT_BYTES_MAX},
               sizeof(int));
    if (config->replication == REPLICATION_TCP)
        ports.peers = listen_on(daemon, address, "enq/replicatorport", config->replicator_port);
    return ports;
}

Capacity capacity_within_descriptor_limit(const Daemon *daemon) {
    const Config *config = daemon->config;
    size_t reserved = OWN_DESCRIPTORS + REPLICATORS_MAX + PEER_NEWCOMERS_MAX +
                      OPERATOR_CONNECTIONS_RESERVED + config->io_threads * DESCRIPTORS_PER_THREAD;
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    size_t wanted = reserved + CONNECTIONS_MAX + CLIENT_NEWCOMERS_MAX;
    limit.rlim_cur = MAX_OF(limit.rlim_cur, MIN_OF(limit.rlim_max, wanted));
    setrlimit(RLIMIT_NOFILE, &limit);
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (limit.rlim_cur < reserved + CLIENT_DESCRIPTORS_MIN)
        daemon_exit(daemon, EXIT_FAILURE, "the limit of %zu open files is too low: raise it to %zu",
                    (size_t)limit.rlim_cur, wanted);

    size_t left = limit.rlim_cur - reserved;
    size_t newcomers = MIN_OF(left / 4, CLIENT_NEWCOMERS_MAX);
    return (Capacity){MIN_OF(left - newcomers, config->max_connections), newcomers};
}
