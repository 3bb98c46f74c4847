// What the parts of libenq share.
#pragma once

#include "common/base/arena.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "proto/libenq/connections.h"
#include "proto/libenq/raw.h"

#include <pthread.h>

// A thread that sleeps in poll, and can be woken.
typedef struct {
    int wake; // An eventfd, or -1.
    bool is_polling;
    uint64_t until_us;
} Poller;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t passed; // The leader has made a pass.
    Poller leader;         // The one caller that polls for all that wait.
    uint64_t led_at_us;
    bool sockets_changed;
    Poller background;
    pthread_t thread;
    bool is_running, is_stopping;
} Sharing;

struct enq_client {
    Connections connections;
    ClientCore *core;
    uint32_t timeout_ms;
    bool is_observer;
    bool is_shared; // It has no `watch` callback, so it has a mutex and a background thread.
    unsigned forks; // Of this process's ancestry, when the client was opened.
    Arena scratch;  // For the request being started.
    Sharing sharing;
    Enq__Labels labels;
    const char *host_names[SERVER_HOSTS_MAX];
    Arena kept;
};

// pump.c: who does the I/O, and when
void pump_init(enq_client *client, const enq_options *options);
// Dials. Returns 0 or an errno.
int pump_start(enq_client *client);
void pump_stop(enq_client *client);
// False, with nothing to leave, if the client was inherited through fork.
bool pump_enter(enq_client *client);
void pump_leave(enq_client *client);
void pump_read_clock(enq_client *client);
// Writes what is queued, and lets whoever polls know of the change.
void pump_flush(enq_client *client, bool finished_a_call);
// Does I/O, or lets another caller do it, once. False if `until_us` has come or a signal arrived.
bool pump_wait(enq_client *client, uint64_t until_us);
int pump_ms_until(const enq_client *client, uint64_t until_us);
// Closes the child's copies of the descriptors, and touches nothing that the parent relies on.
void pump_disinherit(enq_client *client);

// requests.c
// Enters and leaves the client.
enq_result start_request(enq_client *client, const Enq__Request *request, uint32_t flags,
                         uint64_t tag, enq_call *call);
// The result of a blocking call whose start returned `started`.
enq_result finish_call(enq_client *client, enq_result started, const enq_call *call);
// Reads a struct that begins with its size, as an older or newer program has built it. Returns it
// in this version's layout, in `*copy` if need be. NULL if it is smaller than its first release,
// which ended with `first_last`, or sets a field that this version lacks.
#define READ_SIZED(given, copy, first_last)                                                        \
    read_sized(given, copy, sizeof *(copy),                                                        \
               offsetof(__typeof__(*(copy)), first_last) + sizeof(copy)->first_last)
const void *read_sized(const void *given, void *copy, size_t known_size, size_t first_size);
Enq__Labels labels_message(const enq_labels *labels);

// replies.c: the calling thread's enq_reply
const enq_reply *reply_from_event(const ClientEvent *event);
// Sets a result of the library's own, and returns it.
enq_result reply_plainly(enq_result result);
__attribute__((format(printf, 2, 3))) enq_result reply_because(enq_result result,
                                                               const char *format, ...);
enq_result reply_inherited(void);
void reply_add_rows(Enq__Row *const *messages, size_t count);

// The modes' letters, in the order of enq.Mode.
#define MODE_LETTERS "ESXORUVWC"
