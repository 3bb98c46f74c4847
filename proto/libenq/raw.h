// Any request of the protocol, for enq's own tools. Not installed: link `libenq_static`.
// The clients are ordinary ones, so all of enq.h works on them.
#pragma once

#include "proto/client.pb-c.h"
#include "proto/libenq/enq.h"

#include <stdbool.h>

typedef struct {
    // No session: talks to the one server in `hosts`, in any role. Implies `fail_fast`.
    bool observe;
    // Observes through this Unix socket, without TLS, instead of `hosts`.
    const char *socket_path;
    // Calls end with ENQ_UNREACHABLE as soon as no host accepts a connection.
    bool fail_fast;
    // enq_next also returns what the server sends unasked, as ENQ_ANSWER with `call` 0. So is the
    // answer to the Hello of each reconnection, after which a subscription must be renewed: it is
    // the one without `detail->inspect`.
    bool unasked;
    bool by_hand, force; // As in Hello.
    // Which of a name's addresses is dialled first. It wraps around.
    unsigned first_address;
    // After a lost session, every call fails with ENQ_SESSION_LOST.
    bool one_session;
} RawOptions;

enq_result raw_open(const enq_options *options, const RawOptions *raw, enq_client **opened);

// The library sets `id`, `slot` and `give_up`. After a reconnect it sends the request again,
// unless it changes the cluster: that ends with ENQ_OUTCOME_UNKNOWN if its connection breaks.
enq_result raw_start(enq_client *client, const Enq__Request *request, uint64_t tag, enq_call *call);
// Blocks. `reply` may be NULL.
enq_result raw_call(enq_client *client, const Enq__Request *request, const Enq__Reply **reply);

// The message behind enq_last_reply or enq_next, and valid as long. Neither it nor its `detail`
// is ever NULL; for a result of the library's own, it has only `result` and `detail->message`.
const Enq__Reply *raw_last_reply(void);

typedef struct {
    const char *server; // HOST:PORT of the current connection, or NULL.
    uint32_t session, lease_ms;
    uint64_t table_id, epoch; // As of the last Welcome.
    uint64_t renewed_us; // By since_boot_us. The session cannot expire before a lease from then.
} RawSession;

RawSession raw_session(enq_client *client);
