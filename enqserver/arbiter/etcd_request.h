// One POST to etcd's gateway, with libcurl. The struct serves for one request after another.
#pragma once

#include "common/net/name.h"
#include "enqserver/arbiter/etcd_settings.h"
#include "enqserver/arbiter/etcd_txn.h"

#include <curl/curl.h>

typedef struct {
    CURLM *multi;
    CURL *curl;
    bool running;
    Address address;
    struct curl_slist *headers, *route;
    Buffer reply;
    char error[CURL_ERROR_SIZE];
} EtcdRequest;

// `owner` becomes the handle's CURLOPT_PRIVATE.
void etcd_request_init(EtcdRequest *request, CURLM *multi, const char *url, const char *path,
                       const TlsFiles *tls, void *owner);
void etcd_request_free(EtcdRequest *request);

// Stops the one that is running. `address` is one of the name's. `token` may be NULL or empty.
void etcd_request_start(EtcdRequest *request, const Name *name, Address address, const char *token,
                        const char *body);
// For one that libcurl reports as done. Returns the HTTP status, or else 0 and sets `failure`.
long etcd_request_finish(EtcdRequest *request, CURLcode result, EtcdAnswer *failure);
