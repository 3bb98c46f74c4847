#include "common/base/host_port.h"
#include "common/base/memory.h"
#include "deploy/enqctl/web/web.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define JAVASCRIPT "text/javascript; charset=utf-8"

static const unsigned char index_html[] = {
#include "deploy/enqctl/web/index.html.h"
};
static const unsigned char page_css[] = {
#include "deploy/enqctl/web/page.css.h"
};
static const unsigned char page_js[] = {
#include "deploy/enqctl/web/page.js.h"
};
static const unsigned char plot_js[] = {
#include "deploy/enqctl/web/plot.js.h"
};

static const struct {
    const char *path, *type;
    const void *data;
    size_t size;
} assets[] = {
    {"/", "text/html; charset=utf-8", index_html, sizeof index_html},
    {"/page.css", "text/css; charset=utf-8", page_css, sizeof page_css},
    {"/page.js", JAVASCRIPT, page_js, sizeof page_js},
    {"/plot.js", JAVASCRIPT, plot_js, sizeof plot_js},
};

static const char *const fixed_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
};

typedef struct {
    unsigned status;
    const char *type;
} Head;

static Head refuse(FILE *body, unsigned status, const char *reason) {
    fprintf(body, "%s\n", reason);
    return (Head){status, PLAIN_TEXT};
}

static Head send_json(FILE *body, json_t *document) {
    json_dumpf(document, body, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(document);
    return (Head){MHD_HTTP_OK, "application/json"};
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

static void format_own_address(int socket, char text[ADDRESS_TEXT_BYTES]) {
    struct sockaddr_storage own = {0};
    getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    address_format((struct sockaddr *)&own, text);
}

// Without this, any web site could point a name of its own at this address and read the locks.
static bool host_is_ours(const Site *site, struct MHD_Connection *connection) {
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    HostPort asked;
    if (!header || !host_port_split(header, &asked) || !*asked.host ||
        (asked.port && asked.port[strspn(asked.port, "0123456789")]))
        return false;
    char dialled[ADDRESS_TEXT_BYTES];
    format_own_address(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        dialled);
    return is_listed(dialled, asked.host) || is_listed(site->allowed_hosts, asked.host);
}

static const char *parameter(struct MHD_Connection *connection, const char *name) {
    const char *value = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

static Head send_locks(const Site *site, struct MHD_Connection *connection, FILE *body) {
    const char *cursor = parameter(connection, "cursor");
    if (cursor[strspn(cursor, "0123456789")])
        return refuse(body, MHD_HTTP_BAD_REQUEST, "The cursor must be a number.");
    return send_json(body, api_locks(site, parameter(connection, "search"),
                                     strcmp(parameter(connection, "orphan"), "true") == 0,
                                     strtoull(cursor, NULL, 10)));
}

static Head route(const Site *site, struct MHD_Connection *connection, const char *method,
                  const char *path, FILE *body) {
    if (!host_is_ours(site, connection))
        return refuse(body, MHD_HTTP_FORBIDDEN, "Unknown Host header; see --allow-host.");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(body, MHD_HTTP_METHOD_NOT_ALLOWED, "This site is read-only.");
    if (strcmp(path, "/metrics") == 0) {
        metrics_write(site, body);
        return (Head){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (site->only_metrics)
        return refuse(body, MHD_HTTP_FORBIDDEN, "Only /metrics is exposed; see --expose.");
    if (strcmp(path, "/api/state") == 0)
        return send_json(body, api_state(site));
    if (strcmp(path, "/api/locks") == 0)
        return send_locks(site, connection, body);
    for (size_t i = 0; i < ARRAY_COUNT(assets); i++) {
        if (strcmp(path, assets[i].path) == 0) {
            fwrite(assets[i].data, 1, assets[i].size, body);
            return (Head){MHD_HTTP_OK, assets[i].type};
        }
    }
    return refuse(body, MHD_HTTP_NOT_FOUND, "No such page.");
}

// An answer to the first call, as here, makes the library discard any body and close afterwards.
static enum MHD_Result handle(void *site, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request_state) {
    (void)version, (void)upload, (void)upload_size, (void)request_state;
    char *data = NULL;
    size_t size = 0;
    FILE *body = open_memstream(&data, &size);
    REQUIRE(body != NULL);
    Head head = route(site, connection, method, path, body);
    REQUIRE(fclose(body) == 0);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, data, MHD_RESPMEM_MUST_FREE);
    REQUIRE(response != NULL);
    MHD_add_response_header(response, "Content-Type", head.type);
    for (size_t i = 0; i < ARRAY_COUNT(fixed_headers); i++)
        MHD_add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, head.status, response);
    MHD_destroy_response(response);
    return queued;
}

struct MHD_Daemon *http_start(Site *site, const struct sockaddr *address,
                              char bound[ADDRESS_TEXT_BYTES]) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                     (address->sa_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
    // clang-format off
    struct MHD_Daemon *daemon = MHD_start_daemon(flags, 0, NULL, NULL, handle, site,
        MHD_OPTION_SOCK_ADDR, address,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)WEB_CONNECTIONS_MAX,
        MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)WEB_CONNECTIONS_MAX / 4,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)WEB_IDLE_S_MAX,
        MHD_OPTION_END);
    // clang-format on
    if (daemon)
        format_own_address(MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd,
                           bound);
    return daemon;
}

void http_stop(struct MHD_Daemon *daemon) {
    MHD_stop_daemon(daemon);
}
