// Closed-loop load for Valkey and for the relay. Valkey locks with SET NX and unlocks with DELIFEQ,
// and gets one WAIT for each round. Keys and owners are as long as those of enqctl bench.
#include "common/base/histogram.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/yardstick/yardstick.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEY_AND_OWNER                                                                              \
    "$30\r\nBENCH%08" PRIx32 "%05zu000000000000\r\n$24\r\nbench-%08" PRIx32 "-%09zu\r\n"
#define WAIT_FOR_REPLICA "*3\r\n$4\r\nWAIT\r\n$1\r\n1\r\n$1\r\n0\r\n"

// A command whose key counts up in place, so that making it costs no more than a copy.
typedef struct {
    char text[128];
    size_t length;
    char *last_digit;
} Command;

typedef struct {
    int fd;
    bool is_locking;
    Command commands[2]; // To unlock, and to lock.
    size_t received;
    uint64_t sent_us;
} Connection;

typedef struct {
    LoadShape shape;
    int poller;
    Buffer output;
    Buffer answers[2]; // Every byte that a round of unlocks, and of locks, must get.
    size_t busy_connections;
    bool is_measuring;
    Histogram latencies_us;
} Load;

static void make_commands(Command commands[2], uint32_t run, size_t number) {
    snprintf(commands[0].text, sizeof commands[0].text, "*3\r\n$7\r\nDELIFEQ\r\n" KEY_AND_OWNER,
             run, number, run, number);
    snprintf(commands[1].text, sizeof commands[1].text,
             "*4\r\n$3\r\nSET\r\n" KEY_AND_OWNER "$2\r\nNX\r\n", run, number, run, number);
    for (size_t i = 0; i < 2; i++) {
        commands[i].length = strlen(commands[i].text);
        commands[i].last_digit = strstr(commands[i].text, "\r\n$24") - 1;
    }
}

static void make_answers(Load *load) {
    static const char zeros[RELAY_REPLY_BYTES];
    for (size_t locks = 0; locks < 2; locks++) {
        Bytes one = load->shape.is_valkey ? bytes_of_string(locks ? "+OK\r\n" : ":1\r\n")
                                          : bytes_of(zeros, sizeof zeros);
        for (size_t i = 0; i < load->shape.depth; i++)
            buffer_append(&load->answers[locks], one.data, one.len);
        if (load->shape.is_valkey)
            buffer_append(&load->answers[locks], ":1\r\n", 4);
    }
}

static bool send_commands(Load *load, Connection *connection) {
    Command *command = &connection->commands[connection->is_locking];
    load->output.len = 0;
    for (size_t i = 0; i < load->shape.depth; i++) {
        buffer_append(&load->output, command->text, command->length);
        for (char *digit = command->last_digit; ++*digit > '9'; digit--)
            *digit = '0';
    }
    buffer_append(&load->output, WAIT_FOR_REPLICA, strlen(WAIT_FOR_REPLICA));
    return send_all(connection->fd, buffer_bytes(&load->output));
}

static void start_round(Load *load, Connection *connection, uint64_t now_us) {
    connection->is_locking = !connection->is_locking;
    connection->received = 0;
    connection->sent_us = now_us;
    demand(load->shape.is_valkey
               ? send_commands(load, connection)
               : send_zeros(connection->fd, load->shape.depth * RELAY_REQUEST_BYTES),
           "the server is gone");
}

static void receive(Load *load, Connection *connection) {
    static uint8_t input[READ_BYTES_MAX];
    const Buffer *answer = &load->answers[connection->is_locking];
    ssize_t bytes = recv(connection->fd, input, sizeof input, 0);
    demand(bytes > 0, "the server is gone");
    demand(connection->received + (size_t)bytes <= answer->len &&
               memcmp(input, answer->data + connection->received, (size_t)bytes) == 0,
           "a request was refused; DELIFEQ needs Valkey 9");
    connection->received += (size_t)bytes;
    if (connection->received < answer->len)
        return;
    uint64_t now_us = steady_us();
    if (load->is_measuring)
        histogram_add(&load->latencies_us, now_us - connection->sent_us, 1);
    if (load->is_measuring || connection->is_locking)
        start_round(load, connection, now_us);
    else
        load->busy_connections--;
}

static void turn(Load *load) {
    struct epoll_event ready[EVENTS_MAX];
    int count = epoll_wait(load->poller, ready, EVENTS_MAX, 10000);
    demand(count != 0, "the server does not answer");
    for (int i = 0; i < count; i++)
        receive(load, ready[i].data.ptr);
}

// Returns the time that was measured. Every connection ends with its locks unlocked.
static uint64_t run_for(Load *load, Connection *connections, double seconds) {
    uint64_t start_us = steady_us(), elapsed_us = 0;
    load->is_measuring = true;
    load->busy_connections = load->shape.connections;
    for (size_t i = 0; i < load->shape.connections; i++)
        start_round(load, &connections[i], steady_us());
    while ((double)(elapsed_us = steady_us() - start_us) < seconds * 1e6)
        turn(load);
    load->is_measuring = false;
    while (load->busy_connections > 0)
        turn(load);
    return elapsed_us;
}

void load_run(LoadShape shape) {
    static Load load;
    load.shape = shape;
    load.poller = epoll_create1(0);
    make_answers(&load);
    uint32_t run = random_number();
    Connection *connections = allocate_zeroed(shape.connections * sizeof *connections);
    for (size_t i = 0; i < shape.connections; i++) {
        connections[i].fd = connect_to(shape.server);
        make_commands(connections[i].commands, run, i);
        watch_input(load.poller, connections[i].fd, &connections[i]);
    }
    run_for(&load, connections, 0); // One unmeasured round, as in enqctl bench.
    uint64_t elapsed_us = run_for(&load, connections, shape.seconds);
    printf("{\"ops_per_second\": %.0f, \"p50_us\": %" PRIu64 ", \"p99_us\": %" PRIu64 "}\n",
           (double)(load.latencies_us.count * shape.depth) * 1e6 / (double)elapsed_us,
           histogram_quantile(&load.latencies_us, 0.5),
           histogram_quantile(&load.latencies_us, 0.99));
    free(connections);
}
