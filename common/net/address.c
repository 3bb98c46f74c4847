#include "common/net/address.h"

#include "common/base/host_port.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

bool address_parse(const char *text, uint16_t port, Address *address) {
    struct addrinfo *found = NULL;
    if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        return false;
    *address = address_from(found->ai_addr);
    address_set_port(address, port);
    freeaddrinfo(found);
    return true;
}

Address address_from(const struct sockaddr *address) {
    Address copy = {.v6.sin6_family = address->sa_family};
    memcpy(&copy, address, address_len(&copy));
    return copy;
}

socklen_t address_len(const Address *address) {
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

void address_set_port(Address *address, uint16_t port) {
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons(port);
}

size_t addresses_find(const Addresses *addresses, const Address *address) {
    size_t at = 0;
    while (at < addresses->count &&
           memcmp(&addresses->items[at].any, &address->any, address_len(address)) != 0)
        at++;
    return at;
}

bool address_is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    if (address->sa_family != AF_INET6)
        return address->sa_family == AF_UNIX;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) ||
           (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

bool host_is_loopback(const char *host) {
    HostPort parts;
    Address address;
    return strcasecmp(host, "localhost") == 0 ||
           (host_port_split(host, &parts) && address_parse(parts.host, 0, &address) &&
            address_is_loopback(&address.any));
}

void address_format(const struct sockaddr *address, char text[ADDRESS_TEXT_BYTES]) {
    char ip[INET6_ADDRSTRLEN];
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        inet_ntop(AF_INET, &v4->sin_addr, ip, sizeof ip);
        host_port_format(text, ADDRESS_TEXT_BYTES, ip, ntohs(v4->sin_port));
    } else if (address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr)) // An IPv4 peer of a socket that is bound to "::".
            inet_ntop(AF_INET, &v6->sin6_addr.s6_addr[12], ip, sizeof ip);
        else
            inet_ntop(AF_INET6, &v6->sin6_addr, ip, sizeof ip);
        host_port_format(text, ADDRESS_TEXT_BYTES, ip, ntohs(v6->sin6_port));
    } else {
        snprintf(text, ADDRESS_TEXT_BYTES, "local");
    }
}

struct sockaddr_un address_in_directory(int directory, const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
    return address;
}
