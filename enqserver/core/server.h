// The enqueue server's decisions. Events and the time go in; effects come out through Platform,
// Disk and Arbiter. One thread makes every call.
//
// A driver's loop pass is: server_set_time, the events, server_end_pass, then one write per link.
#pragma once

#include "common/base/instant.h"
#include "common/files/files.h"
#include "enqserver/core/arbiter.h"
#include "proto/client.pb-c.h"

typedef struct Server Server;
typedef struct Client Client;
typedef struct Peer Peer;

// The strings must outlive the server.
typedef struct {
    const char *host; // This machine's name, to tell whether a replicator shares it.
    const char *state_dir;
    const char *store_path;  // NULL to replicate over TCP.
    const char *backup_path; // With a store.
    size_t table_bytes;
    unsigned quota_percent;
    uint32_t failover_timeout_ms;
    uint32_t lease_ms;
    uint32_t max_lease_ms;
    size_t snapshot_chunk_bytes; // SNAPSHOT_CHUNK_BYTES, or less in a test.
    size_t backlog_bytes_max;    // BACKLOG_BYTES_MAX, or less in a test.
} ServerSettings;

// `arbiter` is NULL if the record lives in the state directory. Reads the state directory.
Server *server_new(const ServerSettings *settings, Files files, Arbiter *arbiter, Instant now);
// Has no effects, so it also serves to clean up after a simulated crash.
void server_free(Server *server);

void server_set_time(Server *server, Instant now);
// Commits what the events changed, and runs what is due. Returns the steady time at which it wants
// the next pass; a time that has passed means "poll, but do not sleep". A link whose queue drains,
// and a finished disk job, must also cause a pass.
uint64_t server_end_pass(Server *server);

typedef struct {
    uint64_t identity; // A hash of the certificate's subject; 0 without TLS.
    bool is_operator;  // True without TLS.
    const char *name;  // For logs: the certificate's name and the address. Copied.
} Credentials;

Client *server_client_opened(Server *server, Link *link, const Credentials *credentials);
// The request is only borrowed.
void server_client_request(Server *server, Client *client, const Enq__Request *request);
// The link broke, or sent a bad frame and the driver closed it.
void server_client_closed(Server *server, Client *client);

// A replicator's connection. NULL if there are too many: the core has then closed the link.
Peer *server_peer_opened(Server *server, Link *link);
// Part of a long frame has arrived, which shows that the other side is alive.
void server_peer_heard(Server *server, Peer *peer);
void server_peer_frame(Server *server, Peer *peer, Bytes payload);
void server_peer_closed(Server *server, Peer *peer);

// The answer to the arbiter's one outstanding call: the record as it now stands (zero if there is
// none), or a `problem` if that is unknown.
void server_arbiter_answered(Server *server, Record current, const char *problem);

// Begins a clean stop. Go on with passes until server_has_stopped.
void server_stop(Server *server);
bool server_has_stopped(const Server *server);
bool server_is_serving(const Server *server);
