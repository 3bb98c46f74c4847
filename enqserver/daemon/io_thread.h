// A thread that does sockets, TLS and decoding for some of the clients. It has a loop and a
// listener of its own, and trades batches of requests and replies with the table's thread, which
// makes every call here.
#pragma once

#include "enqserver/daemon/client_listener.h"

typedef struct IoThread IoThread;

IoThread *io_thread_start(Admission *admission, Server *server);
// Takes the socket over. False if the thread is behind, and should get no more for now.
bool io_thread_accept(IoThread *thread, int socket);
// Sends it what the pass has produced.
void io_thread_end_pass(IoThread *thread);
// As tls_rounds_first_expiry.
void io_thread_first_expiry(IoThread *thread, Expiry *first);
// Returns once it has written what it could, closed its connections and ended.
void io_thread_stop(IoThread *thread);
// Once the table thread's loop is closed.
void io_thread_free(IoThread *thread);
