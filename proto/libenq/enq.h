// libenq: the C client of the enq lock cluster. docs/library.md is its manual.
//
// A client finds the serving server, keeps one session alive, and retries across reconnects and
// failovers so that each call takes effect once.
//
// Threads: any number of threads may share a client, unless it has a `watch` callback; then one
// thread uses it at a time. No call may overlap enq_close. A transaction is for one thread at a
// time.
//
// A client lasts as long as its process. After a lost session or a fork, the locks that it held are
// lost, and the next call opens a new session. An owner that has lost a lock fails to lock, hand
// over or commit, with ENQ_SESSION_LOST or ENQ_NOT_HELD, until it is released.
//
// Memory: the library copies what it is given. An enq_reply belongs to the calling thread, and is
// valid until that thread next calls a function that returns an enq_result or an enq_reply.
//
// Text is UTF-8, and NULL means "". Set each `size` to sizeof the struct, and zero what you omit.
#ifndef ENQ_H
#define ENQ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define ENQ_WILDCARD "\xEF\xBF\xBF" // U+FFFF: any one character of an argument.
#define ENQ_OWNER_SIZE 65           // Holds any owner id.
#define ENQ_ARGUMENT_SIZE 601       // Holds any argument.

typedef enum enq_result {
    ENQ_OK = 0,

    // Refusals and limits. Nothing changed.
    ENQ_FOREIGN_LOCK = 1,
    ENQ_OWN_LOCK = 2,
    ENQ_NO_OPTIMISTIC_LOCK = 3,
    ENQ_OWNER_IN_USE = 4,
    ENQ_QUEUED_AHEAD = 5,
    ENQ_DEADLOCK = 6,
    ENQ_CANCELLED = 7,
    ENQ_QUARANTINED = 8,
    ENQ_NOT_HELD = 9,
    ENQ_REFUSED = 10,
    ENQ_NOT_PERMITTED = 11,
    ENQ_TABLE_FULL = 20,
    ENQ_QUOTA_EXCEEDED = 21,
    ENQ_COUNT_OVERFLOW = 22,
    ENQ_LIMIT_EXCEEDED = 23,
    ENQ_INVALID = 30,
    ENQ_UNSUPPORTED_VERSION = 31,
    ENQ_SESSION_LOST = 32, // Its locks are gone for good. Release their owners.
    ENQ_NOT_SERVING = 33,

    ENQ_UNREACHABLE = 100,     // Timed out, and never sent. Nothing changed.
    ENQ_OUTCOME_UNKNOWN = 101, // Sent, and not answered. It is being undone: see ENQ_LATE_ANSWER.
    ENQ_PENDING = 102,         // From enq_wait: the call is still running.
} enq_result;

const char *enq_version(void);
// "ok", "foreign_lock" and so on.
const char *enq_result_name(enq_result result);

// ---- Clients ----

typedef struct enq_client enq_client;

// For display only.
typedef struct enq_labels {
    const char *user, *client, *transaction, *object, *host, *process;
} enq_labels;

enum {
    ENQ_READABLE = 1,
    ENQ_WRITABLE = 2,
};

typedef enum enq_state {
    ENQ_CONNECTING, // No session yet.
    ENQ_SAFE,       // The server cannot have expired the session.
    ENQ_IN_DOUBT,   // It soon could: stop relying on the locks. Becomes safe or lost.
    ENQ_LOST,
    ENQ_NO_LOCKS, // Only from enq_owner_state.
} enq_state;

enum {
    // If the client is still open at exit(), its session ends then, and not with its lease.
    ENQ_CLOSE_AT_EXIT = 1,
};

typedef struct enq_options {
    size_t size;
    const char *hosts;   // HOST[:PORT][,...], with IPv6 as [::1]:3200. Default 127.0.0.1.
    uint32_t port;       // For hosts without one. Default 3200.
    uint32_t timeout_ms; // How long a call may take beyond its wait. Default 10000.
    uint32_t lease_ms;   // Default: the server's.
    enq_labels labels;   // `user`, `host` and `process` default to this process's.
    const char *tls_ca, *tls_certificate, *tls_key; // PEM files: all three, or none for plain TCP.
    // Plugs the client into your event loop, in place of its background thread. Poll `fd` for
    // `events`, level-triggered, from now on; 0 means stop. It must not call the library.
    void (*watch)(void *context, int fd, int events);
    void *watch_context;
    // Called for each owner whose locks come into doubt (ENQ_IN_DOUBT), or that loses one
    // (ENQ_LOST). It runs on the thread that does the I/O, and must not block or call the library.
    void (*on_doubt)(void *context, const char *owner, enq_state state);
    void *doubt_context;
    // Above 0, only this cluster will do: the first eight hex digits of its table id.
    uint32_t cluster_id;
    uint32_t flags;
} enq_options;

// Starts connecting, and waits for nothing. `options` may be NULL.
enq_result enq_open(const enq_options *options, enq_client **client);
// One round trip, which shows that a server serves and the session lives. ENQ_SESSION_LOST while an
// owner of a lost session is not released.
enq_result enq_ping(enq_client *client);
// Ends the session and frees the client. If the session may hold locks, or a call is still being
// undone, waits up to `timeout_ms` for the server to confirm; without that, the lease ends them.
enq_result enq_close(enq_client *client, uint32_t timeout_ms);

// Both read the clock, so they are right even just after a pause.
// The session's state stays ENQ_LOST while an owner of a lost session is not released. Owners that
// a child has inherited count neither here nor in enq_ping.
enq_state enq_session_state(enq_client *client);
// The state of the locks that `owner` has taken through this client, and that end with a session.
// ENQ_LOST if it has lost one. For NULL: ENQ_NO_LOCKS if the current session holds none.
enq_state enq_owner_state(enq_client *client, const char *owner);

// ---- Replies ----

// An empty slot has the count 0. `owner` always names a holder: if the dialog slot is empty, it is
// the update owner. `update_owner` is "" if the update slot is empty.
typedef struct enq_row {
    const char *name, *argument, *owner, *update_owner;
    enq_labels labels;
    uint64_t token;
    uint64_t granted_at_s; // Unix time.
    uint32_t owner_count, update_count;
    char mode;
    char backup;           // The update slot is handed over.
    uint32_t time_left_ms; // Above 0 if, and only if, `owner` has a time to live.
} enq_row;

typedef enum enq_reply_kind {
    ENQ_ANSWER,
    // What became of a call that was given up. ENQ_OK: it took effect, and could not be undone.
    ENQ_LATE_ANSWER,
    ENQ_NOTICE, // `row` was taken from this session, for `cause`.
    ENQ_STATE_CHANGE,
} enq_reply_kind;

typedef enum enq_cause {
    ENQ_DELETED,  // By an operator.
    ENQ_PROMOTED, // Another owner promoted its own optimistic lock.
    ENQ_RELEASED, // Its owner was released from outside the session.
    ENQ_MISSED,   // Too many notices to keep: `count` are missing here, and `row` is NULL.
} enq_cause;

typedef uint64_t enq_call; // Names a started call. Never 0.

// Later versions may add fields at the end, here and in enq_row.
typedef struct enq_reply {
    enq_reply_kind kind;
    enq_result result;
    enq_call call;
    uint64_t tag;
    uint64_t token;           // The fencing token of a grant.
    uint64_t count;           // Slots released or handed over.
    const char *message;      // The cause, for people. Never NULL.
    const enq_row *row;       // The holder that a refusal names, or NULL.
    const uint32_t *not_held; // Indexes of the unlocks that found nothing.
    size_t not_held_count;
    const char *const *cycle; // ENQ_DEADLOCK: owners, each waiting for the next.
    size_t cycle_count;
    const enq_row *const *rows; // From enq_list.
    size_t row_count;
    uint32_t lock_index; // Which lock was refused.
    uint32_t retry_after_ms;
    enq_cause cause;
    enq_state state;
    // These two come with a grant or a renewal, if the owner has a time to live.
    uint32_t time_left_ms;
    uint64_t serial; // Names the owner's latest lock request: see enq_release_after.
    uint64_t cursor; // Where the next page of `rows` begins, or 0.
} enq_reply;

// The details of the last enq_result that this thread got. Never NULL.
const enq_reply *enq_last_reply(void);
// For bindings, whose finalizers may call the library before an earlier reply has been read: the
// calls that a thread makes between these two leave its reply as it was.
void *enq_save_reply(void);
void enq_restore_reply(void *saved);

// ---- Blocking calls ----

enum {
    ENQ_SCOPE_DIALOG = 1,
    ENQ_SCOPE_UPDATE = 2,
    ENQ_SCOPE_BOTH = 3,
};

typedef struct enq_entry {
    const char *name, *argument;
    char mode;           // One of "ESXORUVWC"; 0 means 'E'.
    unsigned char scope; // 0 means update to lock, and both to unlock.
} enq_entry;

enum {
    ENQ_DETACHED = 1,         // Locking: the owners outlive the session.
    ENQ_KEEP_HANDED_OVER = 2, // Releasing: leave handed-over slots alone.
    ENQ_KEEP_TRYING = 4,      // After a timeout, go on in the background instead of undoing.
    ENQ_DIALOG_ONLY = 8,      // Releasing: leave the update owner with the same id alone.
};

// Takes all of `locks` or none, then applies `unlocks`. Either list may be empty.
typedef struct enq_request {
    size_t size;
    const char *owner;
    const char *update_owner; // Default: the same id as `owner`.
    const enq_entry *locks;
    size_t lock_count;
    const enq_entry *unlocks;
    size_t unlock_count;
    const enq_labels *labels; // Each one that is set replaces the client's.
    uint32_t wait_ms;         // How long to queue for a lock that is held.
    uint32_t flags;
    // Above 0, `owner` belongs to no session, and ends this long after the grant unless it is
    // renewed. It has no update owner. Locking what it holds renews it, and does not count up.
    uint32_t ttl_ms;
    // Owners that can do nothing while this request waits, such as those of the locks around it.
    // They count as one party with `owner` in the search for deadlocks.
    const char *const *party;
    size_t party_count;
    // Above 0, the request is only about what `owner` has from the grant with this token. So a
    // late unlock or promotion cannot touch a later grant to the same owner.
    uint64_t token;
} enq_request;

// `token` may be NULL. Unlocks alone give ENQ_NOT_HELD if one finds its lock taken away.
enq_result enq_lock(enq_client *client, const enq_request *request, uint64_t *token);
// Clears the slots of the owners that are not NULL. `owner` alone stands for both owners with its
// id, as in a lock request, and leaves what is handed over.
enq_result enq_release(enq_client *client, const char *owner, const char *update_owner,
                       uint32_t flags);
enq_result enq_hand_over(enq_client *client, const char *update_owner, uint32_t flags);
// Gives an owner with a time to live at least `ttl_ms` from now, or with 0 what it last asked for.
// ENQ_NOT_HELD if it has ended or lost a lock; or, unless `token` is 0, has ended since that grant.
enq_result enq_renew(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token);
// The same, but ENQ_NOT_HELD unless the owner has the lock with this name and argument from that
// grant. For a token that has come back from a user.
enq_result enq_resume(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                      const char *name, const char *argument);
// Releases an owner with a time to live after `after_ms`, or with 0 at once. ENQ_REFUSED if the
// owner has locked again since the reply that had `serial` (or 0).
enq_result enq_release_after(enq_client *client, const char *owner, uint32_t after_ms,
                             uint64_t serial, uint32_t flags);
// One round trip, after which it is ENQ_OK only if neither owner has lost a lock. Each may be NULL.
enq_result enq_check_owners(enq_client *client, const char *owner, const char *update_owner);
// ENQ_OK if the grant with this token still holds the lock, else ENQ_NOT_HELD.
enq_result enq_check_token(enq_client *client, const char *name, const char *argument,
                           uint64_t token);

// A row must match every field that is set.
typedef struct enq_filter {
    size_t size;
    const char *name, *argument, *owner, *user;
} enq_filter;

// Puts one page, which may be empty, in enq_last_reply()->rows. Start with *cursor at 0, and go
// on until it is 0 again. `filter` may be NULL.
enq_result enq_list(enq_client *client, const enq_filter *filter, uint64_t *cursor);

// ---- Pipelined calls ----
//
// Calls run in the order started, up to 4096 uncollected at a time. They are sent together by the
// next enq_flush, or call that waits. Collect a call whose `tag` is 0 with enq_wait, and any other
// with enq_next. A start that fails has no answer to collect; one that succeeds leaves the thread's
// enq_reply alone. `call` may be NULL.

enq_result enq_start_lock(enq_client *client, const enq_request *request, uint64_t tag,
                          enq_call *call);
enq_result enq_start_release(enq_client *client, const char *owner, const char *update_owner,
                             uint32_t flags, uint64_t tag, enq_call *call);
enq_result enq_start_hand_over(enq_client *client, const char *update_owner, uint32_t flags,
                               uint64_t tag, enq_call *call);
enq_result enq_start_renew(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                           uint64_t tag, enq_call *call);
enq_result enq_start_resume(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                            const char *name, const char *argument, uint64_t tag, enq_call *call);
enq_result enq_start_release_after(enq_client *client, const char *owner, uint32_t after_ms,
                                   uint64_t serial, uint32_t flags, uint64_t tag, enq_call *call);
enq_result enq_start_check_token(enq_client *client, const char *name, const char *argument,
                                 uint64_t token, uint64_t tag, enq_call *call);
enq_result enq_start_check_owners(enq_client *client, const char *owner, const char *update_owner,
                                  uint64_t tag, enq_call *call);
enq_result enq_start_list(enq_client *client, const enq_filter *filter, uint64_t cursor,
                          uint64_t tag, enq_call *call);
enq_result enq_start_ping(enq_client *client, uint64_t tag, enq_call *call);

// The call's result; or ENQ_PENDING after `timeout_ms` (-1 for no limit) or a signal.
enq_result enq_wait(enq_client *client, enq_call call, int timeout_ms);
// The next tagged answer, late answer, notice or change of state; or NULL after `timeout_ms` or a
// signal. With a `watch` callback and a timeout of 0 it makes no system call.
const enq_reply *enq_next(enq_client *client, int timeout_ms);
// Ends a wait. Collect the call as usual: ENQ_CANCELLED, or its own answer if that came first.
void enq_cancel(enq_client *client, enq_call call);
// Gives an uncollected call up, as a timeout does. Returns 0 if there is no such call.
int enq_abandon(enq_client *client, enq_call call);

// For bindings with tasks that can be cancelled. A call that enq_next has returned can no longer be
// undone. So they leave it untagged and announce it. enq_next_announced then names it once it has
// its answer, and the task collects or abandons it. It waits as enq_next does, and returns 0 for
// nothing. It returns ENQ_NEWS once if events for enq_next have come since it last did.
#define ENQ_NEWS 1
void enq_announce(enq_client *client, enq_call call);
enq_call enq_next_announced(enq_client *client, int timeout_ms);

// Sends what is started. Returns the milliseconds until enq_process is due with an `fd` of -1.
int enq_flush(enq_client *client);
// For event loops: `fd` is ready for `events` (pass both on an error or hang-up), or -1 and time
// is up. Afterwards call enq_next until it returns NULL, start new calls, then call enq_flush.
void enq_process(enq_client *client, int fd, int events);

// ---- Transactions: a dialog owner, its update owner and a lock container ----

typedef struct enq_transaction enq_transaction;

// With a NULL `owner` it makes one up.
enq_result enq_transaction_open(enq_client *client, const char *owner, enq_transaction **opened);
// Releases all but what was handed over, and frees the transaction.
enq_result enq_transaction_close(enq_transaction *transaction);
const char *enq_transaction_owner(const enq_transaction *transaction);
const char *enq_transaction_update_owner(const enq_transaction *transaction);

enq_result enq_transaction_lock(enq_transaction *transaction, const enq_entry *entry,
                                uint32_t wait_ms, uint64_t *token);
enq_result enq_transaction_unlock(enq_transaction *transaction, const enq_entry *entry);

// The container sends what it collected as one request. Success empties it; a refusal does not.
// Unlocks alone that report a lost lock have had their effect, and so empty it too.
enq_result enq_transaction_collect_lock(enq_transaction *transaction, const enq_entry *entry);
enq_result enq_transaction_collect_unlock(enq_transaction *transaction, const enq_entry *entry);
enq_result enq_transaction_flush(enq_transaction *transaction, uint32_t wait_ms, uint64_t *token);
void enq_transaction_discard(enq_transaction *transaction);

// Both commits fail if a lock was lost, or is still in the container.
// With nothing to update: keeps every lock.
enq_result enq_transaction_commit(enq_transaction *transaction);
// Hands the update owner's locks over, and goes on with a new one. The update task ends by
// releasing the old one, whose id is put in `handed_over`.
enq_result enq_transaction_commit_update(enq_transaction *transaction,
                                         char handed_over[ENQ_OWNER_SIZE]);
// Releases the update owner's locks, empties the container, and goes on with a new update owner.
enq_result enq_transaction_rollback(enq_transaction *transaction);

// ---- Helpers ----

// An id that no other owner has.
void enq_make_owner(char owner[ENQ_OWNER_SIZE]);

typedef struct enq_field {
    const char *value; // Padded with blanks; NULL fills the field with wildcards.
    size_t width;      // In characters.
} enq_field;

// Joins fixed-width key fields. ENQ_INVALID if one does not fit, or contains ENQ_WILDCARD.
enq_result enq_make_argument(const enq_field *fields, size_t count,
                             char argument[ENQ_ARGUMENT_SIZE]);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
