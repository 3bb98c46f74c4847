// One thread drives many clients, through libenq's event-loop interface.
#pragma once

#include "proto/libenq/raw.h"

typedef struct ClientLoop ClientLoop;
typedef struct Member Member;

// Embed it as the first field of your own state. It must not move while the loop has it.
struct Member {
    // Gets every reply. It may start calls; the loop sends them afterwards.
    void (*on_reply)(Member *member, const enq_reply *reply);
    enq_client *client;
    ClientLoop *loop;
    Member *next;
};

struct ClientLoop {
    int poller;
    Member *members;
    Member **by_fd;
    size_t fd_count;
    uint64_t now_us; // As of the latest wake-up.
    uint64_t next_tick_us;
};

void client_loop_open(ClientLoop *loop);
// Closes the members' clients too, waiting up to `timeout_ms` in all for their sessions to end.
void client_loop_close(ClientLoop *loop, uint32_t timeout_ms);
// Opens the member's client. Set `on_reply` first.
enq_result client_loop_add(ClientLoop *loop, Member *member, enq_options options, RawOptions raw);
// Waits for a few milliseconds at most, and handles what has happened. A call that is started
// outside on_reply needs an enq_flush.
void client_loop_turn(ClientLoop *loop);
