// The open clients, through fork and exit.
//
// A fork waits until no thread is inside a shared client, so the child gets each in one piece. The
// child's first call then drops the parent's connections and session, and starts its own.
#include "common/net/lookup.h"
#include "proto/libenq/library.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HALT_PATIENCE_US = 1000 * 1000
};

// Taken before a client's mutex.
static pthread_mutex_t clients_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, enq_client) clients;

#define EACH_CLIENT(client)                                                                        \
    for (enq_client * (client) = LIST_FIRST(&clients); (client);                                   \
         (client) = LIST_NEXT(client, in_process))

// ---- Fork ----

// The socket is closed before the event loop hears of it. A loop on epoll shares its set with the
// parent, and would otherwise take the parent's socket out.
static void drop_sockets(Connections *connections) {
    for (unsigned i = 0; i < connections->count; i++) {
        Connection *connection = &connections->all[i];
        if (connection->socket < 0)
            continue;
        close(connection->socket);
        if (connection->watched)
            connections->watch(connections->watch_context, connection->socket, 0);
        connection->socket = -1;
        connection->watched = 0;
    }
}

static void before_fork(void) {
    pthread_mutex_lock(&clients_mutex);
    EACH_CLIENT(client) {
        pthread_mutex_lock(&client->sharing.mutex);
    }
}

static void after_fork(void) {
    EACH_CLIENT(client) {
        pthread_mutex_unlock(&client->sharing.mutex);
    }
    pthread_mutex_unlock(&clients_mutex);
}

// The descriptors go at once, before the child can close them and use their numbers for others.
// Those of an event loop wait for the first call, because a callback may not be safe here.
static void after_fork_in_child(void) {
    EACH_CLIENT(client) {
        client->is_inherited = true;
        client->forks++;
        pump_forget_threads(client);
        if (client->is_shared)
            drop_sockets(&client->connections);
    }
    after_fork();
}

static void drop_connections(Connections *connections) {
    drop_sockets(connections);
    for (unsigned i = 0; i < connections->count; i++) {
        tls_stream_free(connections->all[i].tls);
        connections->all[i].tls = NULL;
    }
}

void process_adopt(enq_client *client) {
    drop_connections(&client->connections);
    client_label_process(client);
    pump_read_clock(client);
    client_core_forked(client->core);
}

// ---- Exit ----

static void watch_nothing(void *context, int fd, int events) {
    (void)context;
    (void)fd;
    (void)events;
}

// The code behind a callback may be gone by now, such as an interpreter.
static void say_goodbyes(void) {
    pthread_mutex_lock(&clients_mutex);
    EACH_CLIENT(client) {
        if (!client->closes_at_exit || client->is_inherited)
            continue;
        client->closes_at_exit = false;
        if (!client->is_shared)
            client->connections.watch = watch_nothing;
        client_say_goodbye(client, client->timeout_ms);
    }
    pthread_mutex_unlock(&clients_mutex);
}

// If exit was called from a signal handler, this very thread may hold the mutex.
static bool lock_in_time(pthread_mutex_t *mutex) {
    struct timespec until = timespec_of(steady_us() + HALT_PATIENCE_US);
    return pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &until) == 0;
}

// OpenSSL is about to free what a handshake on another thread would use.
static void halt_tls_clients(void) {
    if (!lock_in_time(&clients_mutex))
        return;
    EACH_CLIENT(client) {
        if (client->connections.tls && lock_in_time(&client->sharing.mutex)) {
            client->is_halted = true;
            pthread_mutex_unlock(&client->sharing.mutex);
        }
    }
    pthread_mutex_unlock(&clients_mutex);
}

// Only OpenSSL's first user can tell it to stay whole at exit. Exit handlers run last first, so
// the goodbyes come before any clean-up that another user has arranged.
static void prepare_tls(void) {
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    OPENSSL_atexit(halt_tls_clients);
    atexit(say_goodbyes);
}

void process_prepare_tls(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_tls);
}

// ---- The list ----

static void install_handlers(void) {
    lookup_watch_for_forks();
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    atexit(say_goodbyes);
}

void process_add(enq_client *client) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&clients_mutex);
    LIST_INSERT_HEAD(&clients, client, in_process);
    pthread_mutex_unlock(&clients_mutex);
}

bool process_remove(enq_client *client) {
    pthread_mutex_lock(&clients_mutex);
    LIST_REMOVE(client, in_process);
    pthread_mutex_unlock(&clients_mutex);
    if (client->is_inherited)
        drop_connections(&client->connections);
    return !client->is_inherited;
}
