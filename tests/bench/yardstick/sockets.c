#include "common/base/memory.h"
#include "tests/bench/yardstick/yardstick.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

void demand(bool condition, const char *message) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static struct sockaddr_in address_of(Endpoint endpoint) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(endpoint.port),
                                .sin_addr.s_addr = inet_addr(endpoint.host)};
}

int listen_at(Endpoint endpoint) {
    struct sockaddr_in address = address_of(endpoint);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    demand(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0,
           "cannot listen");
    puts("listening");
    fflush(stdout);
    return fd;
}

int connect_to(Endpoint endpoint) {
    struct sockaddr_in address = address_of(endpoint);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    demand(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "cannot connect");
    return fd;
}

void watch_input(int poller, int fd, void *context) {
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = context};
    demand(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest) == 0, "cannot poll a socket");
}

bool send_all(int fd, Bytes bytes) {
    return send(fd, bytes.data, bytes.len, MSG_NOSIGNAL) == (ssize_t)bytes.len;
}

bool send_zeros(int fd, size_t count) {
    static uint8_t zeros[READ_BYTES_MAX];
    for (size_t part = 0; count > 0; count -= part) {
        part = MIN_OF(count, sizeof zeros);
        if (!send_all(fd, bytes_of(zeros, part)))
            return false;
    }
    return true;
}
