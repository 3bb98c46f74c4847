// The enqueue server's decisions. Events and the time go in; effects come out through Platform,
// Disk and Arbiter. One thread makes every call.
//
// A driver's loop pass is: server_set_time, the events, server_end_pass, then one write per link.
#pragma once

#include "common/base/instant.h"
#include "common/files/files.h"
#include "enqserver/replication/arbiter.h"
#include "enqserver/service/settings.h"
#include "proto/client.pb-c.h"

typedef struct Server Server;
typedef struct Client Client;
typedef struct Node Node;
typedef struct Peer Peer;

// `arbiter` is NULL if the record lives in the state directory. Reads the state directory.
Server *server_new(const ServerSettings *settings, Files files, Arbiter *arbiter, Instant now);
// Has no effects, so it also serves to clean up after a simulated crash.
void server_free(Server *server);

// Only the table size, the quota and the leases may differ from before.
void server_reconfigure(Server *server, const ServerSettings *settings);

void server_set_time(Server *server, Instant now);
// Commits what the events changed, and runs what is due. Returns the steady time at which it wants
// the next pass; a time that has passed means "poll, but do not sleep". A link whose queue drains,
// and a finished disk job, must also cause a pass.
uint64_t server_end_pass(Server *server);

Client *server_client_opened(Server *server, Link *link, const Credentials *credentials);
// Optional, for a request that will run in a moment. It has no effect but on the cache.
void server_prefetch(Server *server, const Enq__Request *request);
// The request is only borrowed. Returns true if it surely took next to no time.
bool server_client_request(Server *server, Client *client, const Enq__Request *request);
// Its input waits for the server to get round to it, which must not count against its lease.
void server_client_heard(Server *server, Client *client);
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

// For a simulator: the table's and the queue's own count of their work. It is 0 unless the server
// leads, and only differences within one lead have a meaning.
uint64_t server_spent_ns(const Server *server);
// Likewise, to look at.
const Node *server_node(const Server *server);
