// What a driver tells the server about itself and about each client.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The strings must outlive the server.
typedef struct {
    const char *host;  // This machine's name, to tell whether a replicator shares it.
    const char *hosts; // For clients: HOST:PORT[,...], or NULL if none is configured.
    const char *state_dir;
    const char *store_path;  // NULL to replicate over TCP.
    const char *backup_path; // With a store.
    bool store_is_shared;    // Several hosts may run the server.
    size_t table_bytes;
    unsigned quota_percent;
    uint32_t failover_timeout_ms;
    uint32_t lease_ms;
    uint32_t max_lease_ms;
    size_t snapshot_chunk_bytes; // SNAPSHOT_CHUNK_BYTES, or less in a test.
    size_t backlog_bytes_max;    // BACKLOG_BYTES_MAX, or less in a test.
    uint32_t slice_ns;           // 0 for SLICE_NS, or less in a test.
    // Only for the status. Each text may be NULL.
    const char *arbiter_name, *etcd_key;
    uint32_t replicator_port;
} ServerSettings;

typedef struct {
    uint64_t identity; // A hash of the certificate's subject; 0 without TLS.
    bool is_operator;  // True without TLS.
    const char *name;  // "NAME at ADDRESS" with a certificate, else "ADDRESS". Copied.
    // It says no Hello and gets no session, like a gRPC connection.
    bool is_sessionless;
} Credentials;
