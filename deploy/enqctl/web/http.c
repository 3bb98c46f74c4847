// The HTTP server: who may ask for what.
#include "common/base/memory.h"
#include "deploy/enqctl/web/assets.h"
#include "deploy/enqctl/web/questions.h"
#include "deploy/enqctl/web/web.h"

#include <microhttpd.h>
#include <stdlib.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define API_PREFIX "/api/"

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

static Head send_json(FILE *body, unsigned status, json_t *document) {
    json_dumpf(document, body, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(document);
    return (Head){status, "application/json"};
}

static Head route_api(const Site *site, HttpRequest *request, const char *name, FILE *body) {
    if (request_is_cross_site(request))
        return refuse(body, MHD_HTTP_FORBIDDEN, "Other sites may not ask.");
    // A cookie would also go to every other port of this host. Authorization and the status 401
    // are left to a proxy's login.
    if (!secret_admits(&site->secret, request_header(request, "Enq-Secret")))
        return send_json(body, MHD_HTTP_FORBIDDEN, json_pack("{sb}", "needs_secret", true));
    json_t *answer = strcmp(name, "state") == 0 ? json_of_watch(site->watch)
                                                : question_answer(site->ctl, name, request);
    return answer ? send_json(body, MHD_HTTP_OK, answer)
                  : refuse(body, MHD_HTTP_NOT_FOUND, "No such page.");
}

static Head route(const Site *site, HttpRequest *request, const char *method, const char *path,
                  FILE *body) {
    if (!request_is_for_us(request, site->allowed_hosts))
        return refuse(body, MHD_HTTP_FORBIDDEN, "Unknown Host header; see --allow-host.");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(body, MHD_HTTP_METHOD_NOT_ALLOWED, "This site is read-only.");
    if (strcmp(path, "/metrics") == 0) {
        metrics_write(site, body);
        return (Head){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (site->only_metrics)
        return refuse(body, MHD_HTTP_FORBIDDEN, "Only /metrics is exposed; see --expose.");
    if (strncmp(path, API_PREFIX, strlen(API_PREFIX)) == 0)
        return route_api(site, request, path + strlen(API_PREFIX), body);
    for (const Asset *asset = assets; asset->path; asset++) {
        if (strcmp(path, asset->path) == 0) {
            fwrite(asset->data, 1, asset->size, body);
            return (Head){MHD_HTTP_OK, asset->type};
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
