#include "proto/libenq/hosts.h"

#include "common/base/memory.h"
#include "proto/libenq/threads.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PORT_MAX = 65535,
    ADDRESS_LIFE_US = 5 * 1000 * 1000,
};

// Whichever of its thread and its endpoint lets go last frees it.
struct Lookup {
    atomic_int holders;
    Endpoint copy;
};

static struct addrinfo *resolve(const Endpoint *endpoint, int flags) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    struct addrinfo *found = NULL;
    return getaddrinfo(endpoint->name, endpoint->port, &hints, &found) == 0 ? found : NULL;
}

static void let_go(Lookup *lookup) {
    if (atomic_fetch_sub(&lookup->holders, 1) > 1)
        return;
    if (lookup->copy.addresses)
        freeaddrinfo(lookup->copy.addresses);
    free(lookup);
}

static void *look_up(void *context) {
    Lookup *lookup = context;
    lookup->copy.addresses = resolve(&lookup->copy, 0);
    let_go(lookup);
    return NULL;
}

static void start_lookup(Endpoint *endpoint) {
    Lookup *lookup = allocate_zeroed(sizeof *lookup);
    lookup->holders = 2;
    lookup->copy = *endpoint;
    pthread_t thread;
    if (thread_start(&thread, look_up, lookup) != 0) {
        free(lookup);
        return;
    }
    pthread_detach(thread);
    endpoint->lookup = lookup;
}

// A failed look-up keeps the old addresses: the name server may be what is down.
static void finish_lookup(Endpoint *endpoint) {
    struct addrinfo *found = endpoint->lookup->copy.addresses;
    if (found) {
        endpoint->lookup->copy.addresses = endpoint->addresses;
        endpoint->addresses = found;
    }
    let_go(endpoint->lookup);
    endpoint->lookup = NULL;
}

unsigned endpoint_refresh(Endpoint *endpoint, uint64_t now_us) {
    if (endpoint->local.sun_family)
        return 1;
    if (endpoint->lookup && endpoint->lookup->holders == 1)
        finish_lookup(endpoint);
    bool is_old = !endpoint->is_numeric && now_us - endpoint->looked_up_us > ADDRESS_LIFE_US;
    if (is_old && !endpoint->lookup) {
        endpoint->looked_up_us = now_us;
        start_lookup(endpoint);
    }
    unsigned count = 0;
    for (struct addrinfo *address = endpoint->addresses; address; address = address->ai_next)
        count++;
    return count;
}

const struct sockaddr *endpoint_address(const Endpoint *endpoint, unsigned index, socklen_t *len) {
    if (endpoint->local.sun_family) {
        *len = sizeof endpoint->local;
        return (const struct sockaddr *)&endpoint->local;
    }
    const struct addrinfo *address = endpoint->addresses;
    while (index-- > 0)
        address = address->ai_next ? address->ai_next : endpoint->addresses;
    *len = address->ai_addrlen;
    return address->ai_addr;
}

static const char *parse_host(const char *item, unsigned long port, Endpoint *endpoint) {
    HostPort parts;
    if (!host_port_split(item, &parts) || !*parts.host)
        return "hosts: expected HOST[:PORT][,...]";
    if (parts.port)
        port = parts.port[strspn(parts.port, "0123456789")] ? 0 : strtoul(parts.port, NULL, 10);
    if (port == 0 || port > PORT_MAX)
        return "hosts: a port is a number from 1 to 65535";
    snprintf(endpoint->name, sizeof endpoint->name, "%s", parts.host);
    snprintf(endpoint->port, sizeof endpoint->port, "%lu", port);
    host_port_format(endpoint->label, sizeof endpoint->label, parts.host, (uint32_t)port);
    endpoint->addresses = resolve(endpoint, AI_NUMERICHOST);
    endpoint->is_numeric = endpoint->addresses != NULL;
    return NULL;
}

static void endpoint_clear(Endpoint *endpoint) {
    if (endpoint->lookup)
        let_go(endpoint->lookup);
    if (endpoint->addresses)
        freeaddrinfo(endpoint->addresses);
    *endpoint = (Endpoint){0};
}

bool endpoint_learn(Endpoint *endpoint, const char *address, uint64_t now_us) {
    endpoint_clear(endpoint);
    if (parse_host(address, 0, endpoint))
        return false;
    endpoint->looked_up_us = now_us;
    if (!endpoint->is_numeric)
        start_lookup(endpoint);
    return true;
}

const char *hosts_parse(const char *list, uint32_t default_port, uint64_t now_us,
                        Endpoint **endpoints, unsigned *count) {
    char *rest = strdup(list), *copy = rest;
    REQUIRE(copy != NULL);
    const char *problem = NULL;
    for (char *item; !problem && (item = strsep(&rest, ", \t\r\n"));) {
        if (!*item)
            continue;
        if (*count == SERVER_HOSTS_MAX) {
            problem = "hosts: more than 16";
            break;
        }
        *endpoints = grow_zeroed(*endpoints, *count, *count + 1, sizeof(Endpoint));
        Endpoint *endpoint = &(*endpoints)[(*count)++];
        endpoint->looked_up_us = now_us;
        problem = parse_host(item, default_port, endpoint);
        if (!problem && !endpoint->is_numeric)
            endpoint->addresses = resolve(endpoint, 0);
    }
    free(copy);
    return *count == 0 ? "hosts: the list is empty" : problem;
}

const char *hosts_local(const char *socket_path, Endpoint **endpoints, unsigned *count) {
    Endpoint *endpoint = *endpoints = allocate_zeroed(sizeof(Endpoint));
    *count = 1;
    if (strlen(socket_path) >= sizeof endpoint->local.sun_path)
        return "the socket's path is too long";
    endpoint->local.sun_family = AF_UNIX;
    memcpy(endpoint->local.sun_path, socket_path, strlen(socket_path));
    snprintf(endpoint->label, sizeof endpoint->label, "%s", socket_path);
    return NULL;
}

void hosts_free(Endpoint *endpoints, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        endpoint_clear(&endpoints[i]);
    free(endpoints);
}
