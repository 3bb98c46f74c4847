// What the parts of libenq share.
#pragma once

#include "common/base/arena.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "proto/libenq/connections.h"
#include "proto/libenq/raw.h"

#include <pthread.h>
#include <sys/queue.h>

// A thread that sleeps in poll, and can be woken.
typedef struct {
    int wake; // An eventfd, or -1.
    bool is_polling;
    uint64_t until_us;
} Poller;

typedef struct Follower Follower;

typedef struct {
    pthread_mutex_t mutex;
    LIST_HEAD(, Follower) followers; // The callers that wait while another polls.
    Poller leader;                   // The one caller that polls for all that wait.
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
    bool closes_at_exit;
    bool is_inherited; // Through a fork, and not used since.
    bool is_halted;    // The process is exiting, and OpenSSL is gone.
    unsigned forks;    // That it has been inherited through.
    LIST_ENTRY(enq_client) in_process;
    Arena scratch; // For the request being started.
    Sharing sharing;
    Enq__Labels labels;
    bool labels_its_process; // The label `process` is the default.
    const char *host_names[SERVER_HOSTS_MAX];
    Arena kept;
};

// client.c
void client_label_process(enq_client *client);
// Ends the session. Waits up to `timeout_ms` for the server, if the session leaves something.
enq_result client_say_goodbye(enq_client *client, uint32_t timeout_ms);

// process.c: the open clients through fork and exit
// Before OpenSSL is first used.
void process_prepare_tls(void);
void process_add(enq_client *client);
// False if the client is inherited and unused, so it has no session of its own.
bool process_remove(enq_client *client);
// In the child: drops what the parent goes on using, and loses the session. The client is entered.
void process_adopt(enq_client *client);

// pump.c: who does the I/O, and when
void pump_init(enq_client *client, const enq_options *options);
// Dials. Returns 0 or an errno.
int pump_start(enq_client *client);
void pump_stop(enq_client *client);
// False, with nothing to leave, if the client cannot work: see reply_unusable.
bool pump_enter(enq_client *client);
void pump_leave(enq_client *client);
void pump_read_clock(enq_client *client);
// Writes what is queued, and lets whoever polls know of the change.
void pump_flush(enq_client *client, bool finished_a_call);
// Does I/O, or lets another caller do it, until client_core_is_ready says so of `awaited`, or
// `timeout_ms` (-1 for no limit) has passed, or a signal arrives.
void pump_wait(enq_client *client, enq_call awaited, int timeout_ms);
int pump_ms_until(const enq_client *client, uint64_t until_us);
// In the child of a fork, which has none of the other threads.
void pump_forget_threads(enq_client *client);

// requests.c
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
enq_result reply_unusable(void);

// The modes' letters, in the order of enq.Mode.
#define MODE_LETTERS "ESXORUVWC"
