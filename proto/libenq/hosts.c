#include "proto/libenq/hosts.h"

#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PORT_MAX = 65535
};

static const char *parse_host(const char *item, unsigned long port, Endpoint *endpoint) {
    HostPort parts;
    if (!host_port_split(item, &parts) || !*parts.host)
        return "hosts: expected HOST[:PORT][,...]";
    if (parts.port)
        port = parts.port[strspn(parts.port, "0123456789")] ? 0 : strtoul(parts.port, NULL, 10);
    if (port == 0 || port > PORT_MAX)
        return "hosts: a port is a number from 1 to 65535";
    name_init(&endpoint->name, parts.host, (uint16_t)port);
    host_port_format(endpoint->label, sizeof endpoint->label, parts.host, (uint32_t)port);
    return NULL;
}

// The name is looked up at once, so that a failover needs no name server.
bool endpoint_learn(Endpoint *endpoint, const char *address) {
    name_clear(&endpoint->name);
    *endpoint = (Endpoint){0};
    if (parse_host(address, 0, endpoint))
        return false;
    name_refresh(&endpoint->name);
    return true;
}

const char *hosts_parse(const char *list, uint32_t default_port, unsigned first_address,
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
        endpoint->next_address = first_address;
        problem = parse_host(item, default_port, endpoint);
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
        name_clear(&endpoints[i].name);
    free(endpoints);
}
