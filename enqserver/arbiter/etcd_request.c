#include "enqserver/arbiter/etcd_request.h"

#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static size_t receive(char *data, size_t size, size_t count, void *context) {
    Buffer *reply = context;
    if (reply->len + size * count > ETCD_REPLY_BYTES_MAX)
        return CURL_WRITEFUNC_ERROR;
    buffer_append(reply, data, size * count);
    return size * count;
}

void etcd_request_init(EtcdRequest *request, CURLM *multi, const char *url, const char *path,
                       const TlsFiles *tls, void *owner) {
    char whole_url[ETCD_URL_BYTES + 32];
    snprintf(whole_url, sizeof whole_url, "%s%s", url, path);
    CURL *curl = curl_easy_init();
    REQUIRE(curl != NULL);
    *request = (EtcdRequest){.multi = multi, .curl = curl};
    curl_easy_setopt(curl, CURLOPT_URL, whole_url);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, owner);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); // Never one from the environment.
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    // Giving up a request must close its connection, which HTTP/2 would keep though it is dead.
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ETCD_CALL_MS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request->reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, request->error);
    // etcd 3.4 stops there.
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls->cert);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls->key);
    // So that each new connection reads the files, and shows the certificate that is there now.
    curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    if (tls->ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, tls->ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); // Or the system's authorities count too.
    }
}

static void stop(EtcdRequest *request) {
    if (request->running)
        curl_multi_remove_handle(request->multi, request->curl);
    request->running = false;
    curl_slist_free_all(request->headers);
    curl_slist_free_all(request->route);
    request->headers = request->route = NULL;
}

void etcd_request_free(EtcdRequest *request) {
    stop(request);
    curl_easy_cleanup(request->curl);
    buffer_free(&request->reply);
}

static void add_line(struct curl_slist **list, const char *start, const char *rest) {
    char *line = NULL;
    REQUIRE(asprintf(&line, "%s%s", start, rest) >= 0);
    *list = curl_slist_append(*list, line);
    REQUIRE(*list != NULL);
    free(line);
}

void etcd_request_start(EtcdRequest *request, const Name *name, Address address, const char *token,
                        const char *body) {
    stop(request);
    add_line(&request->headers, "Content-Type: ", "application/json");
    if (token && *token)
        add_line(&request->headers, "Authorization: ", token);
    // libcurl's own look-ups would each take a thread, and be believed for a minute.
    if (!name->is_numeric) {
        char text[ADDRESS_TEXT_BYTES];
        address_format(&address.any, text);
        add_line(&request->route, "::", text);
    }
    request->address = address;
    request->reply.len = 0;
    request->running = true;
    curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(request->curl, CURLOPT_CONNECT_TO, request->route);
    curl_easy_setopt(request->curl, CURLOPT_COPYPOSTFIELDS, body);
    REQUIRE(curl_multi_add_handle(request->multi, request->curl) == CURLM_OK);
}

long etcd_request_finish(EtcdRequest *request, CURLcode result, EtcdAnswer *failure) {
    long status = 0;
    if (result == CURLE_OK)
        curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 0)
        *failure = etcd_problem(
            "no answer",
            bytes_of_string(*request->error ? request->error : curl_easy_strerror(result)));
    stop(request);
    return status;
}
