#include "deploy/enqctl/frame/client_loop.h"

#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    EVENTS_PER_TURN = 1024,
    // Every client's timers run this often, which is cheaper than keeping them in order.
    TICK_MS = 5,
    TICK_US_PER_MEMBER = 50,
};

void client_loop_open(ClientLoop *loop) {
    *loop = (ClientLoop){.poller = epoll_create1(EPOLL_CLOEXEC), .now_us = steady_us()};
    REQUIRE(loop->poller >= 0);
}

void client_loop_close(ClientLoop *loop, uint32_t timeout_ms) {
    uint64_t deadline_us = steady_us() + timeout_ms * US_PER_MS;
    for (Member *member = loop->members; member; member = member->next) {
        uint64_t now_us = steady_us();
        enq_close(member->client, (deadline_us - MIN_OF(now_us, deadline_us)) / US_PER_MS);
    }
    close(loop->poller);
    free(loop->by_fd);
}

static void watch(void *context, int fd, int events) {
    Member *member = context;
    ClientLoop *loop = member->loop;
    if ((size_t)fd >= loop->fd_count) {
        size_t count = 2 * (size_t)fd + 1;
        loop->by_fd = grow_zeroed(loop->by_fd, loop->fd_count, count, sizeof *loop->by_fd);
        loop->fd_count = count;
    }
    struct epoll_event event = {
        .events = (events & ENQ_READABLE ? EPOLLIN : 0) | (events & ENQ_WRITABLE ? EPOLLOUT : 0),
        .data.fd = fd,
    };
    int change = !events ? EPOLL_CTL_DEL : loop->by_fd[fd] ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    epoll_ctl(loop->poller, change, fd, &event);
    loop->by_fd[fd] = events ? member : NULL;
}

enq_result client_loop_add(ClientLoop *loop, Member *member, enq_options options, RawOptions raw) {
    member->loop = loop;
    options.watch = watch;
    options.watch_context = member;
    raw.one_session = true; // A measurement must not go on past a lost session.
    enq_result result = raw_open(&options, &raw, &member->client);
    if (result != ENQ_OK)
        return result;
    member->next = loop->members;
    loop->members = member;
    enq_flush(member->client);
    return ENQ_OK;
}

static void serve(Member *member, int fd, int events) {
    enq_process(member->client, fd, events);
    for (const enq_reply *reply; (reply = enq_next(member->client, 0));)
        member->on_reply(member, reply);
    enq_flush(member->client);
}

static void tick(ClientLoop *loop) {
    uint64_t count = 0;
    for (Member *member = loop->members; member; member = member->next, count++)
        serve(member, -1, 0);
    loop->next_tick_us = loop->now_us + MAX_OF(TICK_MS * US_PER_MS, count * TICK_US_PER_MEMBER);
}

void client_loop_turn(ClientLoop *loop) {
    struct epoll_event ready[EVENTS_PER_TURN];
    int count = epoll_wait(loop->poller, ready, EVENTS_PER_TURN, loop->next_tick_us ? TICK_MS : 0);
    loop->now_us = steady_us();
    for (int i = 0; i < count; i++) {
        uint32_t events = ready[i].events;
        if (events & (EPOLLERR | EPOLLHUP))
            events |= EPOLLIN | EPOLLOUT;
        Member *member = loop->by_fd[ready[i].data.fd];
        if (member)
            serve(member, ready[i].data.fd,
                  (events & EPOLLIN ? ENQ_READABLE : 0) | (events & EPOLLOUT ? ENQ_WRITABLE : 0));
    }
    if (loop->now_us >= loop->next_tick_us)
        tick(loop);
}
