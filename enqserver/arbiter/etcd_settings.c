#include "enqserver/arbiter/etcd_settings.h"

#include "common/base/host_port.h"
#include "common/base/text.h"
#include "common/net/address.h"
#include "enqserver/arbiter/etcd_login.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ETCD_CLIENT_PORT "2379"

static bool refuse(const char *key, const char *value, const char *cause) {
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of_string(value));
    buffer_append(&printable, "", 1);
    fprintf(stderr, "enqserver: %s: '%s': %s\n", key, (char *)printable.data, cause);
    buffer_free(&printable);
    return false;
}

typedef struct {
    char *scheme, *user, *host, *port, *path, *query;
} UrlParts;

// A part that is absent stays NULL, as do all if the text is no URL.
static UrlParts url_parts_of(const char *text) {
    UrlParts parts = {0};
    CURLU *url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK) {
        curl_url_get(url, CURLUPART_SCHEME, &parts.scheme, 0);
        curl_url_get(url, CURLUPART_USER, &parts.user, 0);
        curl_url_get(url, CURLUPART_HOST, &parts.host, 0);
        curl_url_get(url, CURLUPART_PORT, &parts.port, 0);
        curl_url_get(url, CURLUPART_PATH, &parts.path, 0);
        curl_url_get(url, CURLUPART_QUERY, &parts.query, 0);
    }
    curl_url_cleanup(url);
    return parts;
}

static void url_parts_free(UrlParts *parts) {
    curl_free(parts->scheme);
    curl_free(parts->user);
    curl_free(parts->host);
    curl_free(parts->port);
    curl_free(parts->path);
    curl_free(parts->query);
}

static const char *fault_of(const Config *config, const UrlParts *url) {
    if (!url->host || strlen(url->host) > HOST_BYTES_MAX || url->user || url->query ||
        strcmp(url->path, "/") != 0 ||
        (strcmp(url->scheme, "https") != 0 && strcmp(url->scheme, "http") != 0))
        return "expected https://HOST[:PORT] or http://HOST[:PORT]";
    if (strcmp(url->scheme, "https") == 0)
        return NULL;
    if (config->etcd_tls.ca || config->etcd_tls.cert)
        return "certificates are set for etcd, so use https";
    if (!host_is_loopback(url->host) && config->security != SECURITY_NONE)
        return "beyond loopback use https, or set enq/security = none";
    return NULL;
}

static EtcdEndpoint endpoint_of(const UrlParts *url) {
    const char *port = url->port ? url->port : ETCD_CLIENT_PORT;
    EtcdEndpoint endpoint = {.port = (uint16_t)strtoul(port, NULL, 10)};
    snprintf(endpoint.url, sizeof endpoint.url, "%s://%s:%s", url->scheme, url->host, port);
    HostPort parts = {0};
    host_port_split(url->host, &parts);
    memcpy(endpoint.host, parts.host, sizeof endpoint.host);
    return endpoint;
}

static bool add_endpoint(const Config *config, const char *text, EtcdEndpoints *endpoints) {
    UrlParts url = url_parts_of(text);
    const char *fault = endpoints->count == ETCD_ENDPOINTS_MAX ? "there are too many endpoints"
                                                               : fault_of(config, &url);
    if (!fault)
        endpoints->items[endpoints->count++] = endpoint_of(&url);
    url_parts_free(&url);
    return !fault || refuse("enq/etcd/endpoints", text, fault);
}

static bool is_readable(const char *key, const char *path) {
    return !path || access(path, R_OK) == 0 || refuse(key, path, strerror(errno));
}

static bool has_credentials(const char *path) {
    const char *problem = NULL;
    if (path)
        free(etcd_login_request(path, &problem));
    return !problem || refuse("enq/etcd/credentials", path, problem);
}

bool etcd_settings_read(const Config *config, EtcdEndpoints *endpoints) {
    char *list = strdup(config->etcd_endpoints);
    bool good = true;
    endpoints->count = 0;
    for (char *rest = list, *text; good && (text = strtok_r(rest, ", \t", &rest));)
        good = add_endpoint(config, text, endpoints);
    free(list);
    if (good && endpoints->count == 0)
        return refuse("enq/etcd/endpoints", config->etcd_endpoints, "expected at least one URL");
    return good && is_readable("enq/etcd/ca", config->etcd_tls.ca) &&
           is_readable("enq/etcd/cert", config->etcd_tls.cert) &&
           is_readable("enq/etcd/cert_key", config->etcd_tls.key) &&
           has_credentials(config->etcd_credentials);
}
