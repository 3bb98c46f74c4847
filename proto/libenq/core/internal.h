// What the parts of the client core share.
#pragma once

#include "common/base/arena.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/wire/codec.h"
#include "proto/libenq/core/client_core.h"
#include "proto/libenq/core/holders.h"
#include "proto/libenq/core/timeouts.h"

#include <sys/queue.h>

enum {
    NO_CONNECTION = -1,
    PROBLEM_BYTES = 200,
};

// What a call means for the owners that it names.
typedef struct {
    uint32_t locks[ENQ_SCOPE_BOTH + 1], unlocks[ENQ_SCOPE_BOTH + 1]; // By scope.
    uint32_t promotions;
    bool asks_for_locks;
    bool is_sessionless; // Its locks are detached, or have a time to live.
    bool checks_owners;
    OwnerId owner, other;
    const OwnerId *update_owner; // One of those two.
} Effect;

// A call has two lives. It is *running* until the server has given its last answer, and *claimed*
// until the caller has collected or abandoned it. Its reply slot is reused only when both are over,
// so that a grant can be undone for as long as the caller does not know of it.
typedef struct Call Call;
struct Call {
    enq_call name; // Its id, or 0 while the reply slot is free.
    Envelope envelope;
    CallOptions options;
    Buffer body;
    Effect effect;

    bool running, claimed;
    bool answered;        // The caller's answer is ready.
    bool maybe_ran;       // It was sent on some connection.
    bool is_prompt;       // It is sent, and does not wait, so silence is suspicious.
    bool is_command;      // It changes the cluster, and must not be repeated.
    bool frees_one_grant; // It cannot touch a later grant, so it can be repeated at any time.
    bool is_announced;    // See enq_announce.
    bool is_listed;       // It is among the answered or the announced.
    uint8_t replies_due;  // On this connection.
    uint8_t revision;     // The least Welcome.revision of a server that understands it.
    uint64_t started_us;
    uint64_t sent_us;       // First, on this connection.
    uint64_t wait_until_us; // 0 if it does not wait.
    uint64_t deadline_us;

    ClientEvent answer;
    Buffer reply; // Holds the answer's bytes.

    TAILQ_ENTRY(Call) in_running;
    TAILQ_ENTRY(Call) in_answered; // Or among the free.
};

typedef TAILQ_HEAD(CallList, Call) CallList;

typedef struct {
    Call **by_reply_slot;
    uint32_t reply_slot_count;
    CallList running; // By id, which is the order in which they must run.
    CallList answered, announced, free;
    bool holds_back; // Some calls are unsent, because the session was in doubt.
    uint32_t prompt_count, waiting_count;
    uint64_t due_us; // No deadline is earlier.
} Calls;

typedef enum {
    HOST_CLOSED,
    HOST_GREETED,
    HOST_STANDING_BY,
} HostPhase;

// The search's attempt on one host.
typedef struct {
    const char *name; // NULL for a host that is not in use.
    char *learned;    // Owns the name, if that came from the cluster.
    HostPhase phase;
    unsigned connection;
    uint64_t hello_id, hello_sent_us, hello_round;
    uint64_t due_us;
    uint32_t patience_us;
    bool is_listed; // The cluster has named it, so it is one server, and no proxy or alias.
    bool failed, rejected, is_of_other_cluster;
    char problem[PROBLEM_BYTES];
} Host;

typedef struct QueuedEvent QueuedEvent;

typedef struct {
    STAILQ_HEAD(, QueuedEvent) queue;
    QueuedEvent *taken; // Its bytes are still lent to the driver.
    size_t bytes;
    uint64_t dropped;
    bool has_news; // See ENQ_NEWS.
} Events;

typedef struct {
    Buffer key; // Empty until the first Welcome.
    uint32_t number, lease_ms, revision;
    uint64_t table_id, epoch;
    uint64_t renewed_us; // When the latest answered request was sent.
    uint64_t beat_id;    // 0 if no heartbeat is out.
    uint64_t beat_sent_us;
    uint64_t quiet_since_us; // Since when the server has owed an answer and given none.
    uint64_t notices_seen;
    bool lost;
    enq_state reported;
} ClientSession;

struct ClientCore {
    ClientSettings settings;
    ClientDriver *driver;
    uint64_t now_us;
    uint64_t sequence;
    bool wants_pass;

    int connection; // The one that calls go to.
    bool has_connected, searching;
    uint64_t search_began_us, hurry_at_us;
    uint64_t round, last_round, round_ends_us; // See Hello.round.
    Host *hosts;                               // Those of the settings first.
    unsigned host_count;
    bool has_host_list;  // From the cluster.
    uint32_t cluster_id; // 0 until it belongs to one.

    ClientSession session;
    Calls calls;
    Holders owners;
    Events events;

    Buffer frame;
    Arena arena;
};

#define EACH_HOST(host, core)                                                                      \
    for (Host * (host) = (core)->hosts; (host) < (core)->hosts + (core)->host_count; (host)++)     \
        if ((host)->name)

static inline Host *current_host(const ClientCore *core) {
    return core->connection == NO_CONNECTION
               ? NULL
               : &core->hosts[core->connection / CONNECTIONS_PER_HOST];
}

static inline bool learns_hosts(const ClientCore *core) {
    return core->driver->name_host && !core->settings.observe;
}

// A reply carries only the id, so the id carries the reply slot.
static inline uint64_t next_id(ClientCore *core, uint32_t slot) {
    return ++core->sequence * REPLY_SLOTS_MAX + slot;
}

// A reply, and the bytes that it came from if it has more than the plain fields.
typedef struct {
    const Enq__Reply *reply;
    Bytes rich;
    bool is_local; // It is the library's own.
} Received;

// calls.c: a call's life on the wire
// Sends the calls that the current connection has not carried yet.
void calls_send_unsent(ClientCore *core);
void calls_forget_connection(ClientCore *core);
// False if no call has the reply's id.
bool calls_received(ClientCore *core, Received received);
void calls_refuse_all(ClientCore *core, Received refusal);

// giving_up.c
void calls_run_timers(ClientCore *core);
void calls_time_out_all(ClientCore *core);

// session_end.c
// Those that were never sent stay for the next session, if `keeps_unsent`.
void calls_end_with_session(ClientCore *core, bool keeps_unsent);

// holdings.c: which owners hold locks
typedef struct {
    Holder *dialog, *update; // Each may be NULL, and they may be the same.
} NamedHolders;

static inline Loss loss_of(NamedHolders named) {
    Loss dialog = named.dialog ? named.dialog->loss : LOSS_NONE;
    Loss update = named.update ? named.update->loss : LOSS_NONE;
    return MAX_OF(dialog, update);
}

// Sets the call's effect.
void holdings_describe(Call *call, const Enq__Request *request);
NamedHolders holdings_named_by(const ClientCore *core, const Call *call);
// Books the call's last answer.
void holdings_settle(ClientCore *core, const Call *call, const Enq__Reply *reply);
// Takes a grant off the books that its caller will never see.
void holdings_take_back(ClientCore *core, const Call *call);

// losses.c: owners that have lost locks
typedef struct {
    enq_result result;
    const char *message; // NULL if the server has the say.
} OwnAnswer;

#define NO_OWN_ANSWER ((OwnAnswer){0})

void losses_hit_all(ClientCore *core, Loss loss);
void losses_inherit_all(ClientCore *core);
// The session has come into doubt.
void losses_warn_all(ClientCore *core);
void losses_take_notice(ClientCore *core, const Enq__Notice *notice);
// For a call that is still unsent.
OwnAnswer losses_judge_request(ClientCore *core, Call *call);
// For the server's OK.
OwnAnswer losses_judge_success(const ClientCore *core, const Call *call, const Enq__Reply *reply);

// reply_slots.c: a call's life with its caller
void reply_slots_init(Calls *calls);
void reply_slots_free(Calls *calls);
Call *reply_slots_claim(Calls *calls);
Call *reply_slots_find_claimed(const Calls *calls, enq_call name);
// Hands the result to the caller, or reports it as late if the caller has gone.
void reply_slots_answer(ClientCore *core, Call *call, Received received);
// `base` is NULL, or the server's reply that this one replaces.
void reply_slots_answer_locally(ClientCore *core, Call *call, OwnAnswer answer,
                                const Enq__Reply *base);
// Puts another answer in the place of one that has not been collected.
void reply_slots_correct(ClientCore *core, Call *call, OwnAnswer answer);
// Of the calls that may be sent again.
uint64_t reply_slots_lowest_id(const Calls *calls, uint64_t otherwise);
void reply_slots_unclaim(Calls *calls, Call *call);
void reply_slots_recycle_if_over(Calls *calls, Call *call);

// known_hosts.c
void known_hosts_init(ClientCore *core);
void known_hosts_free(ClientCore *core);
// Takes the hosts that a reply names, if any. Only the serving server's list also removes some.
void known_hosts_learn(ClientCore *core, const Enq__Reply *reply, bool is_from_serving);

// search.c
void search_include(ClientCore *core, Host *host);
void search_close_attempt(ClientCore *core, Host *host);
void search_begin(ClientCore *core);
void search_end(ClientCore *core);
// Gives up the current connection, which is closed, and looks for another.
void search_after_break(ClientCore *core, const char *problem);
void search_received(ClientCore *core, Host *host, Received received);
void search_failed(ClientCore *core, Host *host, const char *problem);
void search_run_timers(ClientCore *core);
uint64_t search_due_us(const ClientCore *core);
// Appends what each host last did.
void search_describe(const ClientCore *core, Buffer *text);
// Closes the current connection.
void search_hang_up(ClientCore *core, const char *problem);

// session.c
enq_state session_state(const ClientCore *core);
void session_welcomed(ClientCore *core, const Enq__Welcome *welcome, uint64_t hello_sent_us);
// A request that will be answered at once is about to be sent.
void session_expect_answer(ClientCore *core);
// The server is alive and serving.
void session_heard(ClientCore *core);
void session_renewed(ClientCore *core, uint64_t sent_us);
void session_received(ClientCore *core, Received received);
void session_lose(ClientCore *core);
// Looks for a new session in the place of the lost one.
void session_begin_anew(ClientCore *core);
void session_run_timers(ClientCore *core);
uint64_t session_due_us(const ClientCore *core);
uint64_t session_beat_interval_us(const ClientCore *core);

// events.c
void events_init(Events *events);
void events_free(Events *events);
void events_push(Events *events, ClientEvent event);
bool events_pop(Events *events, ClientEvent *event);
