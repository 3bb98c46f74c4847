// What the parts of the server's core share. docs/architecture.md says how they fit together.
#pragma once

#include "common/base/fifo.h"
#include "common/base/limits.h"
#include "common/state/channel.h"
#include "common/state/link_timer.h"
#include "enqserver/core/server.h"
#include "enqserver/inspect/inspect.h"
#include "enqserver/store/store.h"

#include <inttypes.h>
#include <linux/limits.h>

#define LOG(server, topic, level, ...)                                                             \
    platform_log((server)->files.platform, LOG_TOPIC_##topic, LOG_##level##_LEVEL, __VA_ARGS__)

enum {
    REASON_BYTES = 512
};

// ---- Clients ----

typedef struct {
    Waiter *waiter; // NULL if nothing waits in this slot.
    uint64_t id;
    uint64_t since_us;
} Wait;

struct Client {
    Link *link;
    uint32_t index; // In Server.clients.
    uint32_t session;
    Enq__Result why_no_session;
    uint64_t identity;
    bool is_operator;
    bool greeted;
    bool awaits_service;  // It was told NOT_SERVING.
    bool relies_on_table; // It must reconnect if this server stops being the primary.
    bool reading_paused;

    Fifo held;              // Replies that wait for an acknowledgement.
    Fifo marks;             // Which batch each stretch of them waits for.
    uint32_t holding_index; // In Server.holding, while there are marks.

    Wait *waits; // By slot.
    uint32_t wait_slots;
    uint32_t wait_count;
    char name[];
};

typedef struct {
    Client **items;
    uint32_t count;
    uint32_t capacity;
} ClientList;

// What a primary knows of a session beyond what is replicated.
typedef struct {
    Client *client;
    uint64_t heard_us; // On the service clock.
    uint64_t notices;
} Presence;

// An operator's command whose answer comes later.
typedef struct {
    Client *client; // NULL if there is none, or it has left.
    uint64_t id;
} Order;

// ---- Replication ----

// The latest enq.ReplicatorView from a peer.
typedef struct {
    uint64_t identity; // 0 until it has greeted.
    char host[HOST_BYTES_MAX + 1];
    bool is_replica;
    uint64_t granted;
    uint64_t active;
    Record prepared;
    Record inherited;
    Record copy;
    uint64_t batch;
    uint64_t locks;
    uint32_t standbys;
    bool loss;
    char waiting_for[REASON_BYTES];
} ReplicatorView;

// The stream to one replicator.
typedef struct {
    Record table; // Zero while there is none.
    uint64_t sent;
    uint64_t acknowledged;
    uint64_t backed_up;
    bool level; // It has acknowledged since its snapshot.
    uint64_t level_since_us;
} Feed;

struct Peer {
    Channel channel;
    ReplicatorView view;
    Feed feed;
    uint64_t grant_seen;
    uint64_t refused_until_us;
    bool asked_to_retire;
};

// Batches that the second copy has not acknowledged.
typedef struct {
    Buffer deltas; // Of the open batch, whose number is state->batch + 1.
    bool wanted;   // A reply waits for the open batch, even if it stays empty.
    uint64_t requests;
    uint64_t first_request_us;

    Fifo frames;
    Fifo entries;
    uint64_t frames_dropped_bytes;
    uint64_t oldest; // The batch of the first entry.

    uint64_t acknowledged;
    uint64_t backed_up;
} Commit;

typedef enum {
    ROLE_STANDBY,  // It may keep a table, but answers nothing from it.
    ROLE_LOADING,  // It has a grant, and the replica's copy is arriving.
    ROLE_INDEXING, // It has a grant and a whole table.
    ROLE_CLAIMING, // It is advancing the record.
    ROLE_PRIMARY,
    ROLE_DRAINING, // It runs no more requests, and steps down once the last are acknowledged.
    ROLE_COUNT,
} Role;

typedef struct {
    Record record;
    bool founding;
    State *incoming; // NULL if the server's own table is to be used.
    uint64_t since_us;
} Takeover;

typedef enum {
    CHANGE_NONE,
    CHANGE_PENDING,
    CHANGE_DONE,
    CHANGE_LOST, // The record moved elsewhere first.
} ChangeStatus;

typedef enum {
    CHANGE_FOUND,   // As CHANGE_ADVANCE, or there is no record yet.
    CHANGE_ADVANCE, // The record names the same replica, and a lower epoch.
    CHANGE_ADOPT,   // The record is in the epoch of this server's table.
    CHANGE_RECOVER, // The record is still the one whose table the operator gave up.
} ChangeKind;

// The record, and the one change to it that may be under way.
typedef struct {
    Record record; // The newest known. Kept in the state directory.
    uint64_t token_ceiling;
    Record unfinished; // An adoption that a clean stop cut short. Kept there too.

    ChangeStatus status;
    ChangeKind kind;
    Record wanted;
    char replica_host[HOST_BYTES_MAX + 1];

    Arbiter *arbiter;
    Record seen; // The arbiter's last answer.
    bool call_outstanding;
    bool swap_unresolved;
    uint64_t call_at_us;
    char problem[REASON_BYTES]; // Empty if the arbiter can be relied on.
    bool reachable;
} Authority;

typedef enum {
    ADOPTION_NONE,
    ADOPTION_CHOOSING,  // An operator asked, and no spare is level yet.
    ADOPTION_PREPARING, // From here on no batch leaves, so the spare stays level.
    ADOPTION_RETIRING,  // Without an arbiter: the old replica is asked to stand down.
    ADOPTION_SWAPPING,
} AdoptionStage;

// The change of the replica. Accepting a loss is one too, with a new table.
typedef struct {
    AdoptionStage stage;
    bool recovers;
    bool old_is_dead;
    uint64_t spare; // Its identity.
    Record from;
    Record wanted;
    uint64_t deadline_us;
    uint64_t stay_until_us; // An operator's choice is not overruled before then.
    Order order;
    Order finished; // Answered once the server serves again.
} Adoption;

typedef struct {
    bool running;
    Order order;
    Enq__Verification result;
} Audit;

struct Server {
    ServerSettings settings;
    Files files;
    LinkTimer timer;
    Arena arena;
    Buffer frame;
    Buffer labels;
    uint64_t process;
    uint64_t started_us;
    uint64_t decide_at_us; // Events that bear on the role set it to 0.
    bool stopping;
    bool saved;
    char record_path[PATH_MAX];
    char copy_path[PATH_MAX];

    Role role;
    bool serving;
    uint64_t takeovers;
    uint64_t drain_until_us;
    State *state; // Whole, or NULL.
    bool state_is_indexed;
    bool copy_file_exists;
    Takeover takeover;
    Authority authority;
    Adoption adoption;
    Audit audit;
    Commit commit;

    Peer *peers[REPLICATORS_MAX];
    size_t peer_count;
    uint64_t replica_seen_us; // When the recorded replica was last connected.
    Store *store;
    char store_problem[REASON_BYTES];

    ClientList clients;
    ClientList holding;
    size_t held_bytes;

    // While it is the primary.
    Waiters *waiters;
    Presence *presences; // By session number.
    uint32_t presence_end;
    uint32_t next_session;
    uint64_t service_us; // Leases run on this clock, which stands still without acknowledgements.
    uint64_t service_read_us;

    Inspector *inspector;
    Inspection inspection;
};

#define EACH_PEER(server, peer)                                                                    \
    for (Peer **each_ = (server)->peers, *(peer);                                                  \
         each_ < (server)->peers + (server)->peer_count && ((peer) = *each_); each_++)

static inline uint64_t server_now_us(const Server *server) {
    return server->timer.now.steady_us;
}

static inline uint64_t server_now_s(const Server *server) {
    return server->timer.now.wall_us / (1000 * US_PER_MS);
}

static inline uint64_t server_random(Server *server) {
    return server->files.platform->random(server->files.platform);
}

static inline bool server_leads(const Server *server) {
    return server->role == ROLE_PRIMARY || server->role == ROLE_DRAINING;
}

static inline bool adoption_holds_batches(const Server *server) {
    return server->adoption.stage >= ADOPTION_PREPARING;
}

// outbox.c
void client_list_add(ClientList *list, Client *client);
Bytes reply_encode(Server *server, const Enq__Reply *reply);
Enq__Reply reply_of(Server *server, uint64_t id, Enq__Result result, const char *message);
Enq__Detail *reply_detail(Server *server, Enq__Reply *reply);
void outbox_send_now(Server *server, Client *client, const Enq__Reply *reply);
void outbox_hold(Server *server, Client *client, const Enq__Reply *reply);
void outbox_hold_frame(Server *server, Client *client, Bytes frame, bool until_backed_up);
void outbox_release(Server *server);
void outbox_discard(Server *server, Client *client);
bool outbox_is_congested(Server *server, Client *client, size_t bytes_max);

// clients.c
void client_drop(Server *server, Client *client);
void client_free(Server *server, Client *client);
void clients_announce_service(Server *server);
void clients_dismiss(Server *server);
bool clients_push(void *core, Client *client, const Enq__Reply *reply);

// presence.c
void presences_begin(Server *server);
void presences_end(Server *server);
void presences_expire(Server *server);
void presence_on_hello(Server *server, Client *client, const Enq__Request *request);
void presence_end_session(Server *server, uint32_t session, bool expired);
void presence_detach(Server *server, Client *client);
void presence_notify(void *context, uint32_t session, int cause, const RowView *row);
bool presence_is_connected(void *core, uint32_t session, uint64_t *silent_ms);
const char *labels_append(Buffer *out, const Enq__Labels *labels);

// requests.c
void requests_run(Server *server, Client *client, const Enq__Request *request);
void requests_check_token(Server *server, Client *client, const Enq__Request *request);
void requests_finish_wait(void *context, Ticket ticket, const Verdict *verdict);
void requests_cancel_waits(Server *server, Client *client);
uint64_t quarantine_length_ms(const Server *server);
uint32_t quarantine_left_ms(const Server *server);

// commit.c
void commit_reset(Server *server);
void commit_free(Commit *commit);
void commit_seal(Server *server);
void commit_acknowledged(Server *server, uint64_t batch, uint64_t backed_up);
bool commit_frames_after(const Server *server, uint64_t batch, Bytes *frames);
void commit_trim(Server *server);

// peers.c
void peer_drop(Server *server, Peer *peer, const char *why);
void peers_drop_dead(Server *server);
Peer *peer_named(const Server *server, uint64_t identity);
Peer *replica_peer(const Server *server);
bool peer_is_replica(const Server *server, const Peer *peer);
bool peer_is_silent(const Server *server, const Peer *peer);
bool peer_is_too_far_behind(const Server *server, const Peer *peer);
bool peer_shares_host(const Server *server, const Peer *peer);

// views.c
void views_on_view(Server *server, Peer *peer, const Enq__ReplicatorView *view);
void views_send(Server *server, bool ping);
bool views_asks(const Server *server, const Peer *peer);

// feed.c
void feed_stop(Peer *peer);
void feeds_decide(Server *server);
void feeds_send_batches(Server *server);
bool feeds_continue_snapshots(Server *server);
void feed_on_ack(Server *server, Peer *peer, const Enq__Ack *ack);

// role.c
const char *role_name(Role role);
void role_take_over(Server *server, Record record, State *incoming, bool founding);
void role_on_grant(Server *server, Peer *peer, const Enq__Grant *grant);
void role_on_chunk(Server *server, Peer *peer, const Enq__Chunk *chunk);
void role_stand_by(Server *server, const char *why);
void role_drain(Server *server, const char *why);
void role_replace_table(Server *server, State *state);
bool role_holds_table(const Server *server);
bool role_decide(Server *server);

// authority.c
void authority_load(Server *server, Arbiter *arbiter);
void authority_learn(Server *server, Record record, uint64_t token_ceiling);
void authority_note_unfinished(Server *server, Record wanted);
void authority_begin_change(Server *server, ChangeKind kind, Record wanted, const Peer *replica);
ChangeStatus authority_take_outcome(Server *server);
bool authority_allows(const Server *server, ChangeKind kind, Record wanted);
bool authority_is_sound(const Server *server);
uint64_t authority_decide(Server *server);

// adoption.c
const char *adoption_order(Server *server, Order order, const Enq__Adopt *request);
const char *adoption_recover(Server *server, Order order, const Enq__Recover *request);
const char *adoption_disown(Server *server, uint64_t epoch);
void adoption_on_refusal(Server *server, Peer *peer, const char *reason);
void adoption_on_link_lost(Server *server, const Peer *peer);
void adoption_decide(Server *server);

// commands.c
void commands_run(Server *server, Client *client, const Enq__Request *request);
void commands_forget_client(Server *server, const Client *client);
void order_answer(Server *server, Order *order, Enq__Result result, const char *message);
void audit_finish(Server *server, uint64_t batch, uint64_t checksum, uint64_t locks);
void audit_abandon(Server *server);
void audit_begin(Server *server);

// status.c
const char *status_why_not_serving(Server *server);
Enq__Status *status_describe(Server *server);

// stored.c
void stored_open(Server *server);
const char *stored_recover(Server *server);
bool stored_pass(Server *server);
