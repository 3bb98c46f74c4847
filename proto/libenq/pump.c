// Who does a client's I/O.
//
// A caller that waits does it itself, with no hand-off. If several wait, one leads: it polls, and
// wakes those whose answers have come. The background thread steps in only when no caller has led
// for a moment, and steps back as soon as one does. A client in an event loop has no thread and no
// lock.
#include "common/base/threads.h"
#include "proto/libenq/library.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    NAP_MS_MIN = 10,
    NAP_MS_MAX = 250,
    NAPS_PER_LEASE = 10,
};

// It sleeps on a semaphore, because a signal does not end a wait for a condition variable.
struct Follower {
    LIST_ENTRY(Follower) in_followers;
    enq_call awaited;
    sem_t woken;
    bool is_woken;
};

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

static void take_mutex(enq_client *client) {
    if (client->is_shared)
        pthread_mutex_lock(&client->sharing.mutex);
}

bool pump_enter(enq_client *client) {
    take_mutex(client);
    if (client->is_inherited && !client->is_halted) {
        process_adopt(client);
        client->is_inherited = pump_start(client) != 0;
    }
    if (!client->is_inherited && !client->is_halted)
        return true;
    pump_leave(client);
    return false;
}

void pump_leave(enq_client *client) {
    if (client->is_shared)
        pthread_mutex_unlock(&client->sharing.mutex);
}

static void wake(const Poller *poller) {
    eventfd_write(poller->wake, 1);
}

static void wake_follower(Follower *follower) {
    LIST_REMOVE(follower, in_followers);
    follower->is_woken = true;
    sem_post(&follower->woken);
}

static void wake_answered_followers(enq_client *client) {
    for (Follower *follower = LIST_FIRST(&client->sharing.followers), *next; follower;
         follower = next) {
        next = LIST_NEXT(follower, in_followers);
        if (client_core_is_ready(client->core, follower->awaited))
            wake_follower(follower);
    }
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
    take_mutex(client);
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
    bool is_dismissed = !poller->is_polling;
    poller->is_polling = false;
    if (is_dismissed || client->is_halted)
        return true;

    for (nfds_t i = 1; i < set.count; i++) {
        short ready = set.fds[i].revents;
        int events = (ready & ~POLLOUT ? ENQ_READABLE : 0) | (ready & ~POLLIN ? ENQ_WRITABLE : 0);
        if (events)
            server_connections_ready(&client->connections, set.fds[i].fd, events);
    }
    client_core_end_pass(client->core);
    server_connections_flush(&client->connections);
    wake_answered_followers(client);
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
    return undisturbed;
}

static bool follow(enq_client *client, enq_call awaited, uint64_t until_us) {
    pump_flush(client, false);
    struct timespec at = timespec_of(steady_us() + pump_ms_until(client, until_us) * US_PER_MS);
    Follower follower = {.awaited = awaited};
    sem_init(&follower.woken, 0, 0);
    LIST_INSERT_HEAD(&client->sharing.followers, &follower, in_followers);
    pump_leave(client);
    bool interrupted = sem_clockwait(&follower.woken, CLOCK_MONOTONIC, &at) < 0 && errno == EINTR;
    take_mutex(client);
    if (!follower.is_woken)
        LIST_REMOVE(&follower, in_followers);
    sem_destroy(&follower.woken);
    pump_read_clock(client);
    return !interrupted;
}

void pump_wait(enq_client *client, enq_call awaited, int timeout_ms) {
    if (client_core_is_ready(client->core, awaited))
        return;
    Sharing *sharing = &client->sharing;
    const uint64_t *now_us = &client->connections.now_us;
    pump_read_clock(client);
    uint64_t until_us = timeout_ms < 0 ? NEVER : *now_us + (uint64_t)timeout_ms * US_PER_MS;
    bool undisturbed;
    do
        undisturbed =
            sharing->leader.is_polling ? follow(client, awaited, until_us) : lead(client, until_us);
    while (undisturbed && *now_us < until_us && !client->is_halted &&
           !client_core_is_ready(client->core, awaited));
    // Somebody has to poll for those that still wait.
    if (!sharing->leader.is_polling && !LIST_EMPTY(&sharing->followers))
        wake_follower(LIST_FIRST(&sharing->followers));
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
    take_mutex(client);
    while (!sharing->is_stopping && !client->is_halted) {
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
    client->is_shared = !options->watch;
    client->connections.watch = options->watch ? options->watch : note_changed_sockets;
    client->connections.watch_context = options->watch ? options->watch_context : &client->sharing;
    client->sharing =
        (Sharing){.mutex = PTHREAD_MUTEX_INITIALIZER, .leader.wake = -1, .background.wake = -1};
}

static bool open_poller(Poller *poller) {
    if (poller->wake < 0)
        poller->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return poller->wake >= 0;
}

static void close_poller(Poller *poller) {
    if (poller->wake >= 0)
        close(poller->wake);
    *poller = (Poller){.wake = -1};
}

int pump_start(enq_client *client) {
    Sharing *sharing = &client->sharing;
    pump_read_clock(client);
    client_core_end_pass(client->core);
    if (!client->is_shared)
        return 0;
    sharing->led_at_us = client->connections.now_us;
    if (!open_poller(&sharing->leader) || !open_poller(&sharing->background))
        return errno;
    int error = thread_start(&sharing->thread, run_background, client);
    sharing->is_running = error == 0;
    return error;
}

void pump_stop(enq_client *client) {
    Sharing *sharing = &client->sharing;
    if (sharing->is_running) {
        take_mutex(client);
        sharing->is_stopping = true;
        sharing->background.is_polling = false;
        wake(&sharing->background);
        pump_leave(client);
        pthread_join(sharing->thread, NULL);
    }
    pump_forget_threads(client);
}

void pump_forget_threads(enq_client *client) {
    Sharing *sharing = &client->sharing;
    sharing->is_running = false;
    LIST_INIT(&sharing->followers);
    close_poller(&sharing->leader);
    close_poller(&sharing->background);
}
