#include "deploy/enqctl/web/request.h"

#include "common/base/host_port.h"

#include <microhttpd.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

const char *request_header(HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request, MHD_HEADER_KIND, name);
}

const char *request_parameter(HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request, MHD_GET_ARGUMENT_KIND, name);
}

// Compares the hosts alone, whatever their ports.
static bool is_listed(const char *list, const char *host) {
    for (const char *item = list; *item; item += strspn(item, ", ")) {
        size_t len = strcspn(item, ", ");
        char text[HOST_PORT_TEXT_BYTES];
        snprintf(text, sizeof text, "%.*s", (int)len, item);
        HostPort listed;
        if (host_port_split(text, &listed) && strcasecmp(listed.host, host) == 0)
            return true;
        item += len;
    }
    return false;
}

void format_own_address(int socket, char text[ADDRESS_TEXT_BYTES]) {
    struct sockaddr_storage own = {0};
    getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    address_format((struct sockaddr *)&own, text);
}

bool request_is_for_us(HttpRequest *request, const char *allowed_hosts) {
    const char *header = request_header(request, "Host");
    HostPort asked;
    if (!header || !host_port_split(header, &asked) || !*asked.host ||
        (asked.port && asked.port[strspn(asked.port, "0123456789")]))
        return false;
    char dialled[ADDRESS_TEXT_BYTES];
    format_own_address(
        MHD_get_connection_info(request, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, dialled);
    return is_listed(dialled, asked.host) || is_listed(allowed_hosts, asked.host);
}

bool request_is_cross_site(HttpRequest *request) {
    const char *site = request_header(request, "Sec-Fetch-Site");
    return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}
