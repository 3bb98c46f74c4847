// Closed-loop load for Valkey and for the relay. Valkey locks with SET NX and unlocks with DELIFEQ,
// and gets one WAIT for each round. Keys and owners are those of enqctl bench.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/yardstick/yardstick.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define WAIT_FOR_REPLICA "*3\r\n$4\r\nWAIT\r\n$1\r\n1\r\n$1\r\n0\r\n"
#define WAIT_FOR_DISKS "*4\r\n$7\r\nWAITAOF\r\n$1\r\n1\r\n$1\r\n1\r\n$1\r\n0\r\n"

enum {
    FILL_KEYS_PER_ROUND = 1000
};

// A command with room for a key and an owner, so that making one costs no more than a copy.
typedef struct {
    char text[128];
    size_t length, key_at, owner_at;
} Command;

typedef struct {
    int fd;
    bool is_locking;
    Key keys[2]; // The next to unlock, and the next to lock.
    size_t received;
    uint64_t sent_us;
} Connection;

typedef struct {
    LoadShape shape;
    int poller;
    Command commands[2]; // To unlock, and to lock.
    Buffer output;
    Buffer answers[2]; // Every byte that a round of unlocks, and of locks, must get.
    size_t busy_connections;
    bool is_measuring;
    Histogram latencies_us;
} Load;

static Command make_command(bool locks, const Workload *workload) {
    Command command;
    int key_length = (int)strlen(workload->pattern);
    command.length = (size_t)snprintf(
        command.text, sizeof command.text, "%s\r\n$%d\r\n%s\r\n$%d\r\n%*s\r\n%s",
        locks ? "*4\r\n$3\r\nSET" : "*3\r\n$7\r\nDELIFEQ", key_length, workload->pattern,
        OWNER_CHARS, OWNER_CHARS, "", locks ? "$2\r\nNX\r\n" : "");
    command.key_at = (size_t)(strstr(command.text, workload->pattern) - command.text);
    command.owner_at = strcspn(command.text, " ");
    return command;
}

static void append_command(Buffer *output, Command *command, Key *key, uint64_t owner_serial) {
    memcpy(command->text + command->key_at, key->text, key->length);
    owner_write(command->text + command->owner_at, owner_serial);
    buffer_append(output, command->text, command->length);
    key_advance(key);
}

static void make_answers(Load *load) {
    static const char zeros[RELAY_REPLY_BYTES];
    for (size_t locks = 0; locks < 2; locks++) {
        Bytes one = load->shape.target != LOAD_RELAY ? bytes_of_string(locks ? "+OK\r\n" : ":1\r\n")
                                                     : bytes_of(zeros, sizeof zeros);
        for (size_t i = 0; i < load->shape.depth; i++)
            buffer_append(&load->answers[locks], one.data, one.len);
        const char *waited =
            load->shape.target == LOAD_VALKEY_AOF ? "*2\r\n:1\r\n:1\r\n" : ":1\r\n";
        if (load->shape.target != LOAD_RELAY)
            buffer_append(&load->answers[locks], waited, strlen(waited));
    }
}

static bool send_commands(Load *load, Connection *connection) {
    Key *key = &connection->keys[connection->is_locking];
    load->output.len = 0;
    for (size_t i = 0; i < load->shape.depth; i++)
        append_command(&load->output, &load->commands[connection->is_locking], key, key->serial);
    const char *wait = load->shape.target == LOAD_VALKEY_AOF ? WAIT_FOR_DISKS : WAIT_FOR_REPLICA;
    buffer_append(&load->output, wait, strlen(wait));
    return send_all(connection->fd, buffer_bytes(&load->output));
}

static void start_round(Load *load, Connection *connection, uint64_t now_us) {
    connection->is_locking = !connection->is_locking;
    connection->received = 0;
    connection->sent_us = now_us;
    demand(load->shape.target != LOAD_RELAY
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

void print_figures(const Histogram *latencies_us, size_t operations, uint64_t elapsed_us) {
    printf("{\"ops_per_second\": %.0f, \"p50_us\": %" PRIu64 ", \"p99_us\": %" PRIu64 "}\n",
           (double)(latencies_us->count * operations) * 1e6 / (double)elapsed_us,
           histogram_quantile(latencies_us, 0.5), histogram_quantile(latencies_us, 0.99));
}

void load_run(LoadShape shape) {
    static Load load;
    load.shape = shape;
    load.poller = epoll_create1(0);
    make_answers(&load);
    load.commands[0] = make_command(false, &shape.workload);
    load.commands[1] = make_command(true, &shape.workload);
    Connection *connections = allocate_zeroed(shape.connections * sizeof *connections);
    for (size_t i = 0; i < shape.connections; i++) {
        connections[i].fd = connect_to(shape.server);
        key_start(&connections[i].keys[0], &shape.workload, (uint32_t)i);
        connections[i].keys[1] = connections[i].keys[0];
        watch_input(load.poller, connections[i].fd, &connections[i]);
    }
    run_for(&load, connections, 0); // One unmeasured round, as in enqctl bench.
    uint64_t elapsed_us = run_for(&load, connections, shape.seconds);
    print_figures(&load.latencies_us, shape.depth, elapsed_us);
    free(connections);
}

void load_fill(Endpoint valkey, Workload workload, uint64_t count) {
    int fd = connect_to(valkey);
    Command command = make_command(true, &workload);
    Key key;
    key_start(&key, &workload, HELD_STREAM);
    uint64_t first_serial = key.serial;
    Buffer buffer = {0};
    for (uint64_t sent = 0; sent < count;) {
        size_t round = MIN_OF(count - sent, FILL_KEYS_PER_ROUND);
        buffer.len = 0;
        for (size_t i = 0; i < round; i++, sent++)
            append_command(&buffer, &command, &key, first_serial + sent / HELD_LOCKS_PER_OWNER);
        size_t answer_bytes = round * strlen("+OK\r\n");
        demand(send_all(fd, buffer_bytes(&buffer)) &&
                   recv(fd, buffer.data, answer_bytes, MSG_WAITALL) == (ssize_t)answer_bytes,
               "the server is gone");
    }
    buffer_free(&buffer);
    close(fd);
}
