// The hosts that a client dials, and their addresses.
#pragma once

#include "common/base/host_port.h"

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

typedef struct Lookup Lookup;

typedef struct {
    char name[HOST_BYTES_MAX + 1];
    char port[sizeof "65535"];
    char label[HOST_PORT_TEXT_BYTES]; // For people.
    struct addrinfo *addresses;       // NULL if the name is unknown.
    unsigned next_address;
    bool is_numeric;
    uint64_t looked_up_us;
    Lookup *lookup;           // In progress.
    struct sockaddr_un local; // Used instead if it has a family.
} Endpoint;

// Both return NULL, or what is wrong. `endpoints` is for hosts_free in either case.
const char *hosts_parse(const char *list, uint32_t default_port, uint64_t now_us,
                        Endpoint **endpoints, unsigned *count);
const char *hosts_local(const char *socket_path, Endpoint **endpoints, unsigned *count);
void hosts_free(Endpoint *endpoints, unsigned count);

// Makes a zeroed or used endpoint that of HOST:PORT, without blocking. False if it is malformed.
bool endpoint_learn(Endpoint *endpoint, const char *address, uint64_t now_us);

// Never blocks: an old name is looked up again on another thread, for a later dial to use.
// Returns how many addresses there are.
unsigned endpoint_refresh(Endpoint *endpoint, uint64_t now_us);
// There must be one.
const struct sockaddr *endpoint_address(const Endpoint *endpoint, unsigned index, socklen_t *len);
