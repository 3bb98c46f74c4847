// The enq/etcd settings, checked.
#pragma once

#include "common/config/config.h"

enum {
    ETCD_URL_BYTES = HOST_BYTES_MAX + 32
};

typedef struct {
    char url[ETCD_URL_BYTES]; // SCHEME://HOST:PORT
    char host[HOST_BYTES_MAX + 1];
    uint16_t port;
} EtcdEndpoint;

typedef struct {
    EtcdEndpoint items[ETCD_ENDPOINTS_MAX];
    size_t count;
} EtcdEndpoints;

// Returns false if a setting is bad, after printing which and why on standard error.
bool etcd_settings_read(const Config *config, EtcdEndpoints *endpoints);
