// Closed-loop load: every connection takes `depth` locks, then unlocks them, again and again.
#include "common/base/histogram.h"
#include "common/base/memory.h"
#include "deploy/enqctl/bench/bench.h"
#include "deploy/enqctl/frame/process.h"

#include <stdlib.h>

enum {
    HELD_DEFAULT = 1000000,
    SPARE_DESCRIPTORS = 64,
    // A thousand TLS handshakes at once, on one thread, would all time out together.
    HANDSHAKES_AT_ONCE = 32,
};

typedef struct {
    const Bench *bench;
    uint32_t depth, flags;
    uint32_t busy_connections;
    bool is_measuring; // Otherwise a connection rests once it holds nothing.
    uint64_t held;
    Failure failure;
    bool has_bad_token;
    Histogram latencies_us;
} Load;

typedef struct {
    Member member;
    Load *load;
    uint64_t sent_us, token;
    uint32_t pending;
    bool is_locking;
    char owner[OWNER_SIZE];
    Key keys[2]; // The next to unlock, and the next to lock.
} Connection;

static void start_round(Connection *connection, uint64_t now_us) {
    Load *load = connection->load;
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
        .flags = load->flags,
    };
    for (uint32_t i = 0; i < load->depth; i++) {
        // Other keys may repeat, and would then collide with the connection's own locks.
        if (key->scattered.length > 0)
            owner_write(connection->owner, key->serial);
        enq_result result = enq_start_lock(connection->member.client, &request, 1, NULL);
        if (result == ENQ_OK)
            connection->pending++;
        else
            failure_note(&load->failure, result, last_message(result));
        key_advance(key);
    }
    if (connection->pending == 0)
        load->busy_connections--;
    connection->sent_us = now_us;
}

static void take_reply(Member *member, const enq_reply *reply) {
    Connection *connection = (Connection *)member;
    Load *load = connection->load;
    if (reply->kind != ENQ_ANSWER)
        return;
    failure_note_reply(&load->failure, reply);
    if (connection->is_locking && reply->result == ENQ_OK) {
        load->has_bad_token |= reply->token <= connection->token;
        connection->token = reply->token;
    }
    if (--connection->pending > 0)
        return;
    uint64_t now_us = steady_us();
    if (load->is_measuring)
        histogram_add(&load->latencies_us, now_us - connection->sent_us, 1);
    // After a failure, the end of the session frees what is left.
    if (!load->failure.result && (load->is_measuring || connection->is_locking))
        start_round(connection, now_us);
    else
        load->busy_connections--;
}

static void wake(Connection *connection) {
    connection->load->busy_connections++;
    start_round(connection, steady_us());
    enq_flush(connection->member.client);
}

static void let_all_rest(ClientLoop *loop, Load *load) {
    load->is_measuring = false;
    while (load->busy_connections > 0)
        client_loop_turn(loop);
}

// Each makes one unmeasured round, which shows that it has its session.
static void connect_all(ClientLoop *loop, Load *load, Connection *connections, uint32_t count) {
    for (uint32_t i = 0; i < count && !load->failure.result; i++) {
        Connection *connection = &connections[i];
        *connection = (Connection){.member.on_reply = take_reply, .load = load};
        key_start(&connection->keys[0], &load->bench->workload, i);
        owner_write(connection->owner, connection->keys[0].serial);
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
        print_line("%u x %u: %s operations a second; p50 %s, p99 %s, max %s; %s locks held",
                   connections, load->depth, count_text(rate).text, duration_text(p50_us).text,
                   duration_text(p99_us).text, duration_text(latencies->max).text,
                   count_text(load->held).text);
        return;
    }
    // clang-format off
    print_json(json_pack("{sI sI sI sI sI sf si si sI}",
        "ops_per_second", (json_int_t)rate,
        "p50_us", (json_int_t)p50_us,
        "p99_us", (json_int_t)p99_us,
        "max_us", (json_int_t)latencies->max,
        "operations", (json_int_t)operations,
        "seconds", (double)elapsed_us / 1e6,
        "connections", connections,
        "depth", load->depth,
        "held", (json_int_t)load->held));
    // clang-format on
}

// Returns the time that was measured.
static uint64_t measure(ClientLoop *loop, Load *load, Connection *connections, uint32_t count) {
    uint64_t start_us = steady_us();
    load->is_measuring = true;
    for (uint32_t i = 0; i < count; i++)
        wake(&connections[i]);
    do
        client_loop_turn(loop);
    while (loop->now_us - start_us < load->bench->duration_us && !stop_signal() &&
           !load->failure.result);
    uint64_t elapsed_us = steady_us() - start_us;
    let_all_rest(loop, load);
    return elapsed_us;
}

int bench_throughput(const Bench *bench) {
    Ctl *ctl = bench->ctl;
    uint32_t count = (uint32_t)option_number(ctl, "--connections", 16, 1, CONNECTIONS_MAX);
    uint32_t depth = (uint32_t)option_number(ctl, "--depth", 1, 1, REPLY_SLOTS_MAX);
    uint64_t held = option_number(ctl, "--held", option_given(ctl, "--argument") ? 0 : HELD_DEFAULT,
                                  0, FILL_MAX);
    if (raise_descriptor_limit() < count + SPARE_DESCRIPTORS)
        ctl_fail(ctl, EXIT_LIMIT, "limit_exceeded",
                 "%u connections need more descriptors than `ulimit -Hn` allows", count);
    Load *load = allocate_zeroed(sizeof *load);
    load->bench = bench;
    load->depth = depth;
    load->flags = option_given(ctl, "--detached") ? ENQ_DETACHED : 0;
    Connection *connections = allocate_zeroed(count * sizeof *connections);
    ClientLoop loop;
    client_loop_open(&loop);
    Filler holder;
    bench_hold(bench, &loop, &holder, held);
    load->held = holder.granted;
    load->failure = holder.failure;
    connect_all(&loop, load, connections, count);
    uint64_t elapsed_us = load->failure.result ? 0 : measure(&loop, load, connections, count);
    if (holder.granted > 0)
        filler_release(&holder);
    failure_note(&load->failure, holder.failure.result, holder.failure.message);
    client_loop_close(&loop, ctl->timeout_ms);

    bench_check(bench, &load->failure);
    if (load->has_bad_token)
        ctl_fail(ctl, EXIT_REFUSED, "bad_token", "a token did not rise");
    report(load, count, elapsed_us);
    free(connections);
    free(load);
    return EXIT_DONE;
}
