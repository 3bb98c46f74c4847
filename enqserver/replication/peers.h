// The replicators that have a link to this server.
#pragma once

#include "common/base/host_port.h"
#include "common/state/channel.h"
#include "common/state/upkeep.h"
#include "enqserver/replication/authority.h"

// An enq.StandbyStatus.
typedef struct {
    char address[HOST_BYTES_MAX + 1];
    Enq__Warmth warmth;
    uint64_t lag_batches, lag_bytes;
    int64_t expiry_s;
} Standby;

// The latest enq.ReplicatorView from a peer.
typedef struct {
    uint64_t identity; // 0 until it has greeted.
    char host[HOST_BYTES_MAX + 1];
    bool is_replica;
    uint64_t table_id;
    uint64_t granted;
    uint64_t active;
    Record prepared;
    Record inherited;
    Record copy;
    uint64_t batch;
    uint64_t locks;
    uint32_t standbys;
    Standby standby_list[SERVER_HOSTS_MAX];
    bool loss;
    bool recovers;
    bool leaving;
    char hosts[HOST_LIST_TEXT_BYTES];
    char waiting_for[REASON_BYTES];
    char disk_problem[REASON_BYTES];
    char standby_problem[REASON_BYTES];
    bool backup_fails;
    Enq__SharedSettings settings;
    Upkeep upkeep;
} ReplicatorView;

// The stream to one replicator.
typedef struct {
    Record table; // Zero while there is none.
    uint64_t sent;
    uint64_t acknowledged;
    uint64_t backed_up;
    uint32_t covered_lease_ms;
    bool is_catching_up; // It resumes, and has not been sent all that it missed.
    bool in_sync;        // It has acknowledged since its snapshot.
    uint64_t in_sync_since_us;
} Feed;

typedef struct Peer {
    Channel channel;
    ReplicatorView view;
    Feed feed;
    uint64_t grant_seen;
    uint64_t streams_seen;
    uint64_t refused_until_us;
    bool asked_to_retire;
    bool refuses_to_retire;  // Its disk has not let it, and still has a problem.
    uint64_t passed_over_in; // The epoch in which an operator chose another replica.
} Peer;

typedef struct {
    const Context *context;
    const Authority *authority;

    Peer *items[REPLICATORS_MAX];
    size_t count;
} Peers;

#define EACH_PEER(peers, peer)                                                                     \
    for (Peer *const *each_ = (peers)->items, *(peer);                                             \
         each_ < (peers)->items + (peers)->count && ((peer) = *each_); each_++)

// NULL if there are too many.
Peer *peers_add(Peers *peers, Link *link);
// Frees it, and leaves its link as it is.
void peers_remove(Peers *peers, Peer *peer);

// Each returns NULL if no such replicator is connected.
Peer *peer_named(const Peers *peers, uint64_t identity);
Peer *replica_peer(const Peers *peers);

// Pings them all while the server waits for its disk.
Keepalive peers_keepalive(Peers *peers);

bool peer_is_replica(const Peers *peers, const Peer *peer);
// Whether the record would allow a grant from it.
bool peer_may_grant(const Peers *peers, const Peer *peer);
bool peer_is_silent(const Peers *peers, const Peer *peer);
bool peer_is_too_far_behind(const Peers *peers, const Peer *peer);
bool peer_shares_host(const Peers *peers, const Peer *peer);
