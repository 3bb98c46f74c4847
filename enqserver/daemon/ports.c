#include "enqserver/daemon/ports.h"

#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/net/listener.h"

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

static void set_port(const struct addrinfo *address, uint32_t port) {
    if (address->ai_family == AF_INET)
        ((struct sockaddr_in *)address->ai_addr)->sin_port = htons((uint16_t)port);
    else
        ((struct sockaddr_in6 *)address->ai_addr)->sin6_port = htons((uint16_t)port);
}

static int listen_on(const Daemon *daemon, const struct addrinfo *address, const char *port_key,
                     uint32_t port) {
    set_port(address, port);
    daemon_require_security(daemon, "enq/listen", address->ai_addr);
    for (int waited_ms = 0;; waited_ms += PREDECESSOR_POLL_MS) {
        int socket = socket_listen(address->ai_addr, address->ai_addrlen), error = errno;
        if (socket >= 0)
            return socket;
        if (error != EADDRINUSE || waited_ms >= PREDECESSOR_WAIT_MS) {
            char text[ADDRESS_TEXT_BYTES];
            address_format(address->ai_addr, text);
            daemon_exit(daemon, EXIT_FAILURE, "cannot listen on %s (enq/listen, %s): %s", text,
                        port_key, strerror(error));
        }
        uv_sleep(PREDECESSOR_POLL_MS);
    }
}

Ports ports_open(const Daemon *daemon) {
    const Config *config = daemon->config;
    struct addrinfo *address = NULL;
    int error =
        getaddrinfo(config->listen, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
    if (error)
        daemon_exit(daemon, EXIT_BAD_SETTING, "enq/listen: cannot resolve %s: %s", config->listen,
                    gai_strerror(error));
    Ports ports = {listen_on(daemon, address, "enq/serverport", config->server_port), -1};
    setsockopt(ports.clients, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){KERNEL_UNSENT_BYTES_MAX},
               sizeof(int));
    if (config->replication == REPLICATION_TCP)
        ports.peers = listen_on(daemon, address, "enq/replicatorport", config->replicator_port);
    freeaddrinfo(address);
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
