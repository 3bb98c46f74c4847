// Closed-loop load: every connection takes `depth` locks, then unlocks them, again and again.
#include "common/base/histogram.h"
#include "common/base/memory.h"
#include "deploy/enqctl/bench/bench.h"
#include "deploy/enqctl/frame/process.h"

#include <stdlib.h>

enum {
    SPARE_DESCRIPTORS = 64,
    // A thousand TLS handshakes at once, on one thread, would all time out together.
    HANDSHAKES_AT_ONCE = 32,
};

typedef struct {
    const Bench *bench;
    uint32_t depth;
    uint32_t busy_connections;
    bool is_measuring; // Otherwise a connection rests once it holds nothing.
    Histogram latencies_us;
} Load;

typedef struct {
    Member member;
    Load *load;
    uint64_t sent_us, token;
    uint32_t pending;
    bool is_locking;
    char owner[BENCH_OWNER_SIZE];
    Key keys[2]; // The next to unlock, and the next to lock.
} Connection;

static void start_round(Connection *connection, uint64_t now_us) {
    const Load *load = connection->load;
    bool locks = connection->is_locking = !connection->is_locking;
    Key *key = &connection->keys[locks];
    enq_entry entry = {.name = load->bench->name, .argument = key->text, .mode = load->bench->mode};
    enq_request request = {
        .size = sizeof request,
        .owner = connection->owner,
        .locks = &entry,
        .lock_count = locks,
        .unlocks = &entry,
        .unlock_count = !locks,
    };
    for (uint32_t i = 0; i < load->depth; i++) {
        ctl_check(load->bench->ctl, enq_start_lock(connection->member.client, &request, 1, NULL));
        key_advance(key);
    }
    connection->pending = load->depth;
    connection->sent_us = now_us;
}

static void take_reply(Member *member, const enq_reply *reply) {
    Connection *connection = (Connection *)member;
    Load *load = connection->load;
    if (!bench_check_reply(load->bench, reply))
        return;
    if (connection->is_locking) {
        if (reply->token <= connection->token)
            ctl_fail(load->bench->ctl, EXIT_REFUSED, "bad_token", "a token did not rise");
        connection->token = reply->token;
    }
    if (--connection->pending > 0)
        return;
    uint64_t now_us = steady_us();
    if (load->is_measuring)
        histogram_add(&load->latencies_us, now_us - connection->sent_us, 1);
    if (load->is_measuring || connection->is_locking)
        start_round(connection, now_us);
    else
        load->busy_connections--;
}

static void wake(Connection *connection) {
    start_round(connection, steady_us());
    enq_flush(connection->member.client);
    connection->load->busy_connections++;
}

static void let_all_rest(ClientLoop *loop, Load *load) {
    load->is_measuring = false;
    while (load->busy_connections > 0)
        client_loop_turn(loop);
}

// Each makes one unmeasured round, which shows that it has its session.
static void connect_all(ClientLoop *loop, Load *load, Connection *connections, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        Connection *connection = &connections[i];
        *connection = (Connection){.member.on_reply = take_reply, .load = load};
        bench_make_owner(load->bench, i, connection->owner);
        key_start(&connection->keys[0], load->bench, i);
        connection->keys[1] = connection->keys[0];
        bench_connect(load->bench, loop, &connection->member);
        wake(connection);
        while (load->busy_connections >= HANDSHAKES_AT_ONCE)
            client_loop_turn(loop);
    }
    let_all_rest(loop, load);
}

static void report(const Load *load, uint32_t connections, uint64_t elapsed_us) {
    const Histogram *latencies = &load->latencies_us;
    uint64_t operations = latencies->count * load->depth;
    uint64_t rate = (uint64_t)((double)operations * 1e6 / (double)MAX_OF(elapsed_us, 1));
    uint64_t p50_us = histogram_quantile(latencies, 0.5),
             p99_us = histogram_quantile(latencies, 0.99);
    if (!load->bench->ctl->json) {
        print_line("%u x %u: %s operations a second; p50 %s, p99 %s, max %s", connections,
                   load->depth, count_text(rate).text, duration_text(p50_us).text,
                   duration_text(p99_us).text, duration_text(latencies->max).text);
        return;
    }
    // clang-format off
    print_json(json_pack("{sI sI sI sI sI sf si si}",
        "ops_per_second", (json_int_t)rate,
        "p50_us", (json_int_t)p50_us,
        "p99_us", (json_int_t)p99_us,
        "max_us", (json_int_t)latencies->max,
        "operations", (json_int_t)operations,
        "seconds", (double)elapsed_us / 1e6,
        "connections", connections,
        "depth", load->depth));
    // clang-format on
}

int bench_throughput(const Bench *bench) {
    Ctl *ctl = bench->ctl;
    uint32_t count = (uint32_t)option_number(ctl, "--connections", 16, 1, CONNECTIONS_MAX);
    uint32_t depth = (uint32_t)option_number(ctl, "--depth", 1, 1, REPLY_SLOTS_MAX);
    if (raise_descriptor_limit() < count + SPARE_DESCRIPTORS)
        ctl_fail(ctl, EXIT_LIMIT, "limit_exceeded",
                 "%u connections need more descriptors than `ulimit -Hn` allows", count);
    Load *load = allocate_zeroed(sizeof *load);
    load->bench = bench;
    load->depth = depth;
    Connection *connections = allocate_zeroed(count * sizeof *connections);
    ClientLoop loop;
    client_loop_open(&loop);
    connect_all(&loop, load, connections, count);

    uint64_t start_us = steady_us();
    load->is_measuring = true;
    for (uint32_t i = 0; i < count; i++)
        wake(&connections[i]);
    do
        client_loop_turn(&loop);
    while (loop.now_us - start_us < bench->duration_us && !stop_signal());
    uint64_t elapsed_us = steady_us() - start_us;
    let_all_rest(&loop, load);
    client_loop_close(&loop, ctl->timeout_ms);

    report(load, count, elapsed_us);
    free(connections);
    free(load);
    return EXIT_DONE;
}
