// A client's decisions: finding the serving server, the session's lease, ids, reply slots and
// retries. Events and the time go in; effects come out through ClientDriver. One thread calls at a
// time.
//
// A driver's pass is: client_core_set_time, the events and new calls, client_core_end_pass, one
// write per connection, and then collecting what has finished.
#pragma once

#include "common/base/buffer.h"
#include "common/base/instant.h"
#include "proto/client.pb-c.h"
#include "proto/libenq/enq.h"

#define SESSION_LOST_MESSAGE "the session has ended, and its locks are gone"
#define UNANSWERED_MESSAGE "the session was lost before the answer came"

typedef struct ClientCore ClientCore;

// Connections are numbered. Each host has two numbers, so that a silent connection can be kept
// while a fresh one is tried.
enum {
    CONNECTIONS_PER_HOST = 2
};

// No effect calls back into the core before it returns.
typedef struct ClientDriver ClientDriver;
struct ClientDriver {
    // Starts connecting to host `connection / CONNECTIONS_PER_HOST`. Sends may follow at once, and
    // wait.
    void (*dial)(ClientDriver *driver, unsigned connection);
    // Queues a copy of one whole frame.
    void (*send)(ClientDriver *driver, unsigned connection, Bytes frame);
    // The core gets no further event from this connection.
    void (*close)(ClientDriver *driver, unsigned connection);
    // Host number `host`, which has no connection, is from now on `address`: HOST:PORT as a server
    // gave it. False if that is malformed. NULL if the driver can dial only the settings' hosts.
    bool (*name_host)(ClientDriver *driver, unsigned host, const char *address);
    // The search still waits on this connection, so the driver may try another of the host's
    // addresses. Returns what holds it up, if it knows, or NULL. May itself be NULL.
    const char *(*hurry)(ClientDriver *driver, unsigned connection);
};

typedef struct {
    unsigned host_count;
    const char *const *host_names; // HOST:PORT, or NULL. Must outlive the core.
    uint32_t lease_ms;             // 0 for the server's default.
    const Enq__Labels *labels;     // Or NULL. Must outlive the core.
    bool observe, fail_fast, unasked, by_hand, force, one_session; // See raw.h.
    uint32_t cluster_id; // See enq.h, also for the callback.
    void (*on_doubt)(void *context, const char *owner, enq_state state);
    void *doubt_context;
} ClientSettings;

// The time is on a clock that counts suspend. The first pass dials.
ClientCore *client_core_new(const ClientSettings *settings, ClientDriver *driver, uint64_t now_us);
// Has no effects.
void client_core_free(ClientCore *core);

void client_core_set_time(ClientCore *core, uint64_t now_us);
// Runs what is due. Returns the time at which it wants the next pass, or NEVER.
uint64_t client_core_end_pass(ClientCore *core);
// That time again, after further events or calls.
uint64_t client_core_due_us(const ClientCore *core);

// Takes the whole frames at the start of `input`, and returns their length; give it the rest again
// with what follows. It may close the connection meanwhile; `input` must stay valid until it
// returns.
size_t client_core_received(ClientCore *core, unsigned connection, Bytes input);
// The TLS handshake is done. It may have taken long in a rush, and the Hello only leaves now.
void client_core_secured(ClientCore *core, unsigned connection);
// The connection failed or broke, and the driver closed it. `problem` is for people, and copied.
void client_core_broke(ClientCore *core, unsigned connection, const char *problem);
// The same, for a cause that trying again will not cure, such as a bad certificate.
void client_core_rejected(ClientCore *core, unsigned connection, const char *problem);
// This is now the child of a fork. The session and the calls under way stay with the parent.
void client_core_forked(ClientCore *core);

typedef struct {
    uint64_t tag;        // 0 to collect with client_core_take, else with client_core_next.
    uint32_t timeout_ms; // Beyond the request's wait_ms.
    bool keep_trying;    // See ENQ_KEEP_TRYING.
    // For a heartbeat: NULL, or two owners. It then fails if one of these has lost a lock.
    const Bytes *checked;
} CallOptions;

// Copies the request's body, which is anything but a Hello; a Goodbye ends the last session. Fails
// with ENQ_SESSION_LOST (and no other will follow), ENQ_LIMIT_EXCEEDED (no reply slot is free) or
// ENQ_INVALID (too long for a frame).
enq_result client_core_start(ClientCore *core, const Enq__Request *request, CallOptions options,
                             enq_call *name);
void client_core_cancel(ClientCore *core, enq_call name);
// False if the call is unknown or was collected.
bool client_core_abandon(ClientCore *core, enq_call name);

typedef struct {
    enq_reply_kind kind;
    enq_result result;
    enq_call call;
    uint64_t tag, token, serial;
    uint32_t time_left_ms;
    uint64_t count; // In an ENQ_NOTICE without `reply`: how many notices were missed.
    enq_state state;
    bool is_local; // The answer is not the server's.
    bool is_durable;
    // A packed enq.Reply if there is more to tell. Valid until the next call into the core.
    Bytes reply;
} ClientEvent;

// ENQ_PENDING, ENQ_INVALID for a call that is unknown or tagged, or ENQ_OK with its answer.
enq_result client_core_take(ClientCore *core, enq_call name, ClientEvent *answer);
// False if nothing has happened.
bool client_core_next(ClientCore *core, ClientEvent *event);
void client_core_announce(ClientCore *core, enq_call name);
// As enq_next_announced, without the wait.
enq_call client_core_next_announced(ClientCore *core);

// No call has these names.
enum {
    AWAITS_NEXT = 1,
    AWAITS_ANNOUNCED = 2,
};

// Whether client_core_take has more than ENQ_PENDING for this call; or whether client_core_next or
// client_core_next_announced has something.
bool client_core_is_ready(const ClientCore *core, enq_call awaited);

typedef struct {
    enq_state state; // Of the latest session, at the time last set.
    uint32_t holding_owners, owners_of_lost_sessions; // Neither counts what a fork inherited.
    int connection;                                   // Where the session is attached, or -1.
    uint32_t session, lease_ms;
    uint64_t table_id, epoch, renewed_us;
    bool leaves_something; // It may hold locks, or has calls that the server has yet to answer.
} ClientStatus;

ClientStatus client_core_status(const ClientCore *core);
enq_state client_core_owner_state(const ClientCore *core, Bytes owner);
