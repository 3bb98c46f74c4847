#include "common/net/tls_rounds.h"

#include "common/net/connection.h"

#include <stdio.h>

enum {
    VISITS_PER_PASS = 128,
    // Closing costs system calls, and a revoked client may have thousands of connections.
    VISITS_PER_CLOSE = 8,
};

// A daemon tells its own expiry, which is that of its files and not of an old handshake.
static void note_expiry(TlsRounds *rounds, const Connection *connection) {
    Expiry *first = &rounds->first_so_far;
    int64_t at_s = tls_peer_expiry_s(connection->tls);
    if (connection->is_urgent || !expires_before(at_s, first))
        return;
    TlsIdentity identity;
    tls_peer_identity(connection->tls, &identity);
    first->at_s = at_s;
    snprintf(first->whose, sizeof first->whose, "%s at %s", identity.name, connection->address);
}

// Returns what it cost, in visits.
static unsigned visit_next(TlsRounds *rounds) {
    Connection *connection = TAILQ_FIRST(&rounds->members);
    TAILQ_REMOVE(&rounds->members, connection, in_rounds);
    TAILQ_INSERT_TAIL(&rounds->members, connection, in_rounds);
    if (tls_review(connection->tls) != TLS_DISTRUSTED) {
        note_expiry(rounds, connection);
        return 1;
    }
    connection_break(connection, tls_problem(connection->tls));
    return VISITS_PER_CLOSE;
}

static void go_on(uv_timer_t *timer) {
    TlsRounds *rounds = OWNER_OF(timer, TlsRounds, timer);
    Loop *loop = OWNER_OF(rounds, Loop, tls_rounds);
    loop_enter(loop);
    loop_wake(loop);
    if (rounds->visits_left == 0)
        rounds->visits_left = rounds->count;
    for (unsigned spent = 0; spent < VISITS_PER_PASS && rounds->visits_left && rounds->count;
         rounds->visits_left--)
        spent += visit_next(rounds);
    if (rounds->visits_left > 0 && rounds->count > 0) {
        uv_timer_start(timer, go_on, 1, 0);
        return;
    }
    pthread_mutex_lock(&rounds->mutex);
    rounds->first = rounds->count > 0 ? rounds->first_so_far : (Expiry){0};
    pthread_mutex_unlock(&rounds->mutex);
    rounds->first_so_far = (Expiry){0};
    rounds->visits_left = 0;
    if (rounds->count > 0)
        uv_timer_start(timer, go_on, CERTIFICATE_CHECK_INTERVAL_MS / 2, 0);
}

void tls_rounds_add(TlsRounds *rounds, Connection *connection) {
    TAILQ_INSERT_TAIL(&rounds->members, connection, in_rounds);
    rounds->count++;
    if (!uv_is_active((uv_handle_t *)&rounds->timer))
        uv_timer_start(&rounds->timer, go_on, CERTIFICATE_CHECK_INTERVAL_MS / 2, 0);
}

void tls_rounds_remove(TlsRounds *rounds, Connection *connection) {
    TAILQ_REMOVE(&rounds->members, connection, in_rounds);
    rounds->count--;
}

void tls_rounds_first_expiry(TlsRounds *rounds, Expiry *first) {
    pthread_mutex_lock(&rounds->mutex);
    if (expires_before(rounds->first.at_s, first))
        *first = rounds->first;
    pthread_mutex_unlock(&rounds->mutex);
}

void tls_rounds_init(TlsRounds *rounds, uv_loop_t *uv) {
    *rounds = (TlsRounds){.mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&rounds->members);
    uv_timer_init(uv, &rounds->timer);
}

void tls_rounds_close(TlsRounds *rounds) {
    uv_close((uv_handle_t *)&rounds->timer, NULL);
}
