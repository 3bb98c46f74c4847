#include "common/base/host_port.h"

#include <stdio.h>
#include <string.h>

bool host_port_split(const char *text, HostPort *parts) {
    const char *host = text, *host_end, *rest;
    if (*text == '[') {
        host_end = strchr(++host, ']');
        if (!host_end || host_end == host)
            return false;
        rest = host_end + 1;
    } else {
        const char *colon = strchr(text, ':');
        rest = host_end = colon && colon == strrchr(text, ':') ? colon : text + strlen(text);
    }
    if ((*rest && *rest != ':') || host_end - host > HOST_BYTES_MAX)
        return false;
    snprintf(parts->host, sizeof parts->host, "%.*s", (int)(host_end - host), host);
    parts->port = *rest ? rest + 1 : NULL;
    return true;
}

void host_port_format(char *text, size_t capacity, const char *host, uint32_t port) {
    snprintf(text, capacity, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}
