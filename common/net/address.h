// Socket addresses.
#pragma once

#include "common/base/limits.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

// In a replicator's state directory. It speaks the client protocol, without TLS.
#define REPLICATOR_SOCKET_NAME "replicator.sock"

enum {
    ADDRESS_TEXT_BYTES = 64
};

// An IP address with its port.
typedef union {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
} Address;

typedef struct {
    Address items[NAME_ADDRESSES_MAX];
    size_t count;
} Addresses;

// False unless `text` is an IP address. Asks no name server.
bool address_parse(const char *text, uint16_t port, Address *address);
Address address_from(const struct sockaddr *address);
socklen_t address_len(const Address *address);
void address_set_port(Address *address, uint16_t port);
// Its index, or else the count.
size_t addresses_find(const Addresses *addresses, const Address *address);

bool address_is_loopback(const struct sockaddr *address);
// For "localhost" and loopback addresses, also in brackets. Asks no name server.
bool host_is_loopback(const char *host);
// "127.0.0.1:3200" or "[::1]:3200"; "local" for a Unix socket.
void address_format(const struct sockaddr *address, char text[ADDRESS_TEXT_BYTES]);

// The address of the socket `name` in an open directory, however long the directory's path is.
// It is valid while `directory` stays open.
struct sockaddr_un address_in_directory(int directory, const char *name);
