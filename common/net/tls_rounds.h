// Goes round a loop's TLS connections again and again, a few in each pass. It closes those whose
// other end is no longer trusted, and finds the client whose certificate expires first.
#pragma once

#include "common/base/expiry.h"

#include <pthread.h>
#include <sys/queue.h>
#include <uv.h>

typedef struct Connection Connection;

typedef struct {
    TAILQ_HEAD(, Connection) members; // The next to visit comes first.
    size_t count;
    size_t visits_left; // In this round.
    uv_timer_t timer;
    Expiry first_so_far;

    pthread_mutex_t mutex;
    Expiry first; // Of the last whole round.
} TlsRounds;

void tls_rounds_init(TlsRounds *rounds, uv_loop_t *uv);
void tls_rounds_close(TlsRounds *rounds);
// From the end of its handshake until it is closed.
void tls_rounds_add(TlsRounds *rounds, Connection *connection);
void tls_rounds_remove(TlsRounds *rounds, Connection *connection);
// From any thread: moves `first` forward to the expiry of this loop's clients.
void tls_rounds_first_expiry(TlsRounds *rounds, Expiry *first);
