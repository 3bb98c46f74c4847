// HOST:PORT as text. An IPv6 address has brackets when a port follows it.
#pragma once

#include "common/base/limits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HOST_PORT_TEXT_BYTES = HOST_BYTES_MAX + sizeof "[]:65535",
    HOST_LIST_TEXT_BYTES = SERVER_HOSTS_MAX * HOST_PORT_TEXT_BYTES,
};

typedef struct {
    char host[HOST_BYTES_MAX + 1]; // Without brackets. It may be empty.
    const char *port;              // Points into the text. NULL if there is none.
} HostPort;

// Takes HOST, HOST:PORT, IPV6, [IPV6] or [IPV6]:PORT, and leaves the check of each part to the
// caller. False if the brackets are wrong or the host is too long.
bool host_port_split(const char *text, HostPort *parts);
void host_port_format(char *text, size_t capacity, const char *host, uint32_t port);
