// The hosts that a client dials. Nothing here blocks.
#pragma once

#include "common/base/host_port.h"
#include "common/net/name.h"

typedef struct {
    Name name;
    char label[HOST_PORT_TEXT_BYTES]; // For people.
    unsigned next_address;            // Where the next dial begins.
    unsigned tls_refusals;            // In a row.
    struct sockaddr_un local;         // Used instead of the name if it has a family.
} Endpoint;

// Both return NULL, or what is wrong. `endpoints` is for hosts_free in either case.
const char *hosts_parse(const char *list, uint32_t default_port, unsigned first_address,
                        Endpoint **endpoints, unsigned *count);
const char *hosts_local(const char *socket_path, Endpoint **endpoints, unsigned *count);
void hosts_free(Endpoint *endpoints, unsigned count);

// Makes a zeroed or used endpoint that of HOST:PORT. False if it is malformed.
bool endpoint_learn(Endpoint *endpoint, const char *address);
