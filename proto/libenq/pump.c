// Who does a client's I/O.
//
// A caller that waits does it itself, with no hand-off. If several wait, one leads: it polls, and
// wakes the rest after each pass. The background thread steps in only when no caller has led for a
// moment, and steps back as soon as one does. A client in an event loop has no thread and no lock.
#include "proto/libenq/library.h"
#include "proto/libenq/threads.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    NAP_MS_MIN = 10,
    NAP_MS_MAX = 250,
    NAPS_PER_LEASE = 10,
};

static unsigned forks;

static void count_fork(void) {
    forks++;
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

void pump_read_clock(enq_client *client) {
    client->connections.now_us = since_boot_us();
    client_core_set_time(client->core, client->connections.now_us);
}

int pump_ms_until(const enq_client *client, uint64_t until_us) {
    uint64_t now_us = client->connections.now_us;
    if (until_us <= now_us)
        return 0;
    return (int)MIN_OF((until_us - now_us - 1) / US_PER_MS + 1, INT_MAX);
}

bool pump_enter(enq_client *client) {
    if (client->forks != forks)
        return false;
    if (client->is_shared)
        pthread_mutex_lock(&client->sharing.mutex);
    return true;
}

void pump_leave(enq_client *client) {
    if (client->is_shared)
        pthread_mutex_unlock(&client->sharing.mutex);
}

static void wake(const Poller *poller) {
    eventfd_write(poller->wake, 1);
}

void pump_flush(enq_client *client, bool finished_a_call) {
    Sharing *sharing = &client->sharing;
    server_connections_flush(&client->connections);
    Poller *poller = sharing->leader.is_polling ? &sharing->leader : &sharing->background;
    if (poller->is_polling && (finished_a_call || sharing->sockets_changed ||
                               client_core_due_us(client->core) < poller->until_us))
        wake(poller);
}

static void note_changed_sockets(void *context, int fd, int events) {
    (void)fd;
    (void)events;
    ((Sharing *)context)->sockets_changed = true;
}

// ---- One pass ----

typedef struct {
    struct pollfd fds[1 + DIALLED_MAX]; // The wake-up first.
    nfds_t count;
} PollSet;

static void add_sockets(PollSet *set, const Connections *connections) {
    for (const Connection *connection = connections->all;
         connection < connections->all + connections->count; connection++) {
        short events = (short)((connection->watched & ENQ_READABLE ? POLLIN : 0) |
                               (connection->watched & ENQ_WRITABLE ? POLLOUT : 0));
        if (events)
            set->fds[set->count++] = (struct pollfd){.fd = connection->socket, .events = events};
    }
}

// Leaves the client meanwhile. False if a signal arrived.
static bool sleep_in_poll(enq_client *client, PollSet *set, int timeout_ms) {
    pump_leave(client);
    bool interrupted = poll(set->fds, set->count, timeout_ms) < 0;
    if (set->fds[0].revents)
        eventfd_read(set->fds[0].fd, &(eventfd_t){0});
    pump_enter(client);
    pump_read_clock(client);
    return !interrupted;
}

// Input comes before the timers, so that after a stall nothing times out whose answer is there.
static bool make_pass(enq_client *client, Poller *poller, uint64_t until_us) {
    server_connections_flush(&client->connections);
    PollSet set;
    set.fds[0] = (struct pollfd){.fd = poller->wake, .events = POLLIN};
    set.count = 1;
    add_sockets(&set, &client->connections);
    client->sharing.sockets_changed = false;
    uint64_t due_us = client_core_due_us(client->core);
    poller->until_us = MIN_OF(until_us, due_us);
    poller->is_polling = true;
    bool undisturbed = sleep_in_poll(client, &set, pump_ms_until(client, poller->until_us));
    if (!poller->is_polling)
        return true;
    poller->is_polling = false;

    for (nfds_t i = 1; i < set.count; i++) {
        short ready = set.fds[i].revents;
        int events = (ready & ~POLLOUT ? ENQ_READABLE : 0) | (ready & ~POLLIN ? ENQ_WRITABLE : 0);
        if (events)
            server_connections_ready(&client->connections, set.fds[i].fd, events);
    }
    client_core_end_pass(client->core);
    server_connections_flush(&client->connections);
    return undisturbed;
}

// It drops whatever its poll finds.
static void dismiss_background(Sharing *sharing) {
    if (sharing->background.is_polling)
        wake(&sharing->background);
    sharing->background.is_polling = false;
}

static bool lead(enq_client *client, uint64_t until_us) {
    Sharing *sharing = &client->sharing;
    dismiss_background(sharing);
    bool undisturbed = make_pass(client, &sharing->leader, until_us);
    sharing->led_at_us = client->connections.now_us;
    if (client->is_shared)
        pthread_cond_broadcast(&sharing->passed);
    return undisturbed;
}

static void follow(enq_client *client, uint64_t until_us) {
    Sharing *sharing = &client->sharing;
    pump_flush(client, false);
    uint64_t at_us = steady_us() + pump_ms_until(client, until_us) * US_PER_MS;
    struct timespec at = timespec_of(at_us);
    pthread_cond_clockwait(&sharing->passed, &sharing->mutex, CLOCK_MONOTONIC, &at);
    pump_read_clock(client);
}

bool pump_wait(enq_client *client, uint64_t until_us) {
    if (client->sharing.leader.is_polling)
        follow(client, until_us);
    else if (!lead(client, until_us))
        return false;
    return client->connections.now_us < until_us;
}

// ---- The background thread ----

// While a caller waits for long, so do the naps; a heartbeat is never late by more than one.
static int nap_ms(const enq_client *client) {
    const Sharing *sharing = &client->sharing;
    if (!sharing->leader.is_polling)
        return pump_ms_until(client, sharing->led_at_us + NAP_MS_MIN * US_PER_MS);
    uint32_t lease_ms = client_core_status(client->core).lease_ms;
    return (int)MAX_OF(MIN_OF(lease_ms / NAPS_PER_LEASE, NAP_MS_MAX), NAP_MS_MIN);
}

static void *run_background(void *context) {
    enq_client *client = context;
    Sharing *sharing = &client->sharing;
    pump_enter(client);
    while (!sharing->is_stopping) {
        int nap = nap_ms(client);
        if (nap > 0) {
            PollSet set = {.fds = {{.fd = sharing->background.wake, .events = POLLIN}}, .count = 1};
            sleep_in_poll(client, &set, nap);
        } else {
            make_pass(client, &sharing->background, NEVER);
        }
    }
    pump_leave(client);
    return NULL;
}

void pump_init(enq_client *client, const enq_options *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    client->forks = forks;
    client->is_shared = !options->watch;
    client->connections.watch = options->watch ? options->watch : note_changed_sockets;
    client->connections.watch_context = options->watch ? options->watch_context : &client->sharing;
    client->sharing = (Sharing){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .passed = PTHREAD_COND_INITIALIZER,
                                .leader.wake = -1,
                                .background.wake = -1};
}

int pump_start(enq_client *client) {
    Sharing *sharing = &client->sharing;
    pump_read_clock(client);
    client_core_end_pass(client->core);
    if (!client->is_shared)
        return 0;
    sharing->led_at_us = client->connections.now_us;
    sharing->leader.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sharing->background.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (sharing->leader.wake < 0 || sharing->background.wake < 0)
        return errno;
    int error = thread_start(&sharing->thread, run_background, client);
    sharing->is_running = error == 0;
    return error;
}

static void close_if_open(int fd) {
    if (fd >= 0)
        close(fd);
}

void pump_stop(enq_client *client) {
    Sharing *sharing = &client->sharing;
    if (sharing->is_running) {
        pump_enter(client);
        sharing->is_stopping = true;
        sharing->background.is_polling = false;
        wake(&sharing->background);
        pump_leave(client);
        pthread_join(sharing->thread, NULL);
    }
    close_if_open(sharing->leader.wake);
    close_if_open(sharing->background.wake);
}

// If the fork caught another thread inside the client, nothing in it can be trusted.
void pump_disinherit(enq_client *client) {
    if (pthread_mutex_trylock(&client->sharing.mutex) != 0)
        return;
    close_if_open(client->sharing.leader.wake);
    close_if_open(client->sharing.background.wake);
    for (unsigned i = 0; i < client->connections.count; i++)
        close_if_open(client->connections.all[i].socket);
}
