#include "enqserver/daemon/io_thread.h"

#include "common/base/memory.h"
#include "common/net/listener.h"
#include "enqserver/daemon/relay.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    BATCHES_UNDERWAY_MAX = 4
};

struct IoThread {
    Relay relay;
    Loop loop;
    ClientListener listener;
    pthread_t thread;
    atomic_size_t sockets_underway;
};

static uint64_t end_pass(void *context) {
    mailbox_post(&((IoThread *)context)->relay.to_table);
    return NEVER;
}

static void *run(void *context) {
    IoThread *thread = context;
    loop_run(&thread->loop);
    client_listener_close(&thread->listener);
    mailbox_close(&thread->relay.to_sockets);
    REQUIRE(loop_close(&thread->loop));
    return NULL;
}

IoThread *io_thread_start(Admission *admission, Server *server) {
    IoThread *thread = aligned_alloc(_Alignof(IoThread), sizeof *thread);
    REQUIRE(thread != NULL);
    atomic_init(&thread->sockets_underway, 0);
    loop_init(&thread->loop, (LoopOwner){NULL, end_pass, thread});
    relay_init(&thread->relay, server, admission_input_share_bytes(admission));
    mailbox_init(&thread->relay.to_table, &admission->daemon->loop, BATCHES_UNDERWAY_MAX);
    thread->relay.to_table.must_wait = relay_must_wait;
    mailbox_init(&thread->relay.to_sockets, &thread->loop, SIZE_MAX); // The table never waits.
    client_listener_open(&thread->listener, &thread->loop, admission, &thread->relay.sink);
    REQUIRE(pthread_create(&thread->thread, NULL, run, thread) == 0);
    pthread_setname_np(thread->thread, "enq-io");
    return thread;
}

static void open_socket_letter(const Letter *letter) {
    IoThread *thread = letter->subject;
    client_listener_accept(&thread->listener, (int)letter->number);
    atomic_fetch_sub(&thread->sockets_underway, 1);
}

bool io_thread_accept(IoThread *thread, int socket) {
    mailbox_write(
        &thread->relay.to_sockets,
        (Letter){.open = open_socket_letter, .subject = thread, .number = (size_t)socket});
    return atomic_fetch_add(&thread->sockets_underway, 1) < ACCEPTS_PER_TURN;
}

void io_thread_end_pass(IoThread *thread) {
    mailbox_post(&thread->relay.to_sockets);
}

void io_thread_first_expiry(IoThread *thread, Expiry *first) {
    tls_rounds_first_expiry(&thread->loop.tls_rounds, first);
}

static void open_stop_letter(const Letter *letter) {
    uv_stop(&((IoThread *)letter->subject)->loop.uv);
}

void io_thread_stop(IoThread *thread) {
    mailbox_unblock(&thread->relay.to_table);
    mailbox_write(&thread->relay.to_sockets, (Letter){.open = open_stop_letter, .subject = thread});
    mailbox_post(&thread->relay.to_sockets);
    pthread_join(thread->thread, NULL);
    mailbox_close(&thread->relay.to_table);
}

void io_thread_free(IoThread *thread) {
    relay_free(&thread->relay);
    free(thread);
}
