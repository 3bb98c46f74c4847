// Socket addresses.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

// In a replicator's state directory. It speaks the client protocol, without TLS.
#define REPLICATOR_SOCKET_NAME "replicator.sock"

enum {
    ADDRESS_TEXT_BYTES = 64
};

bool address_is_loopback(const struct sockaddr *address);
// "127.0.0.1:3200" or "[::1]:3200"; "local" for a Unix socket.
void address_format(const struct sockaddr *address, char text[ADDRESS_TEXT_BYTES]);

// The address of the socket `name` in an open directory, however long the directory's path is.
// It is valid while `directory` stays open.
struct sockaddr_un address_in_directory(int directory, const char *name);
