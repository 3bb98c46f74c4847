// Heavy and light connections on one loop. A heavy request takes at least a whole slice.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/net/connection.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <unistd.h>

enum {
    HEAVY_COUNT = 8,
    HEAVY_REQUEST_US = 1100,
};

typedef struct {
    Connection connection;
    int far; // The other end.
    unsigned served, reminders;
    bool is_broken;
} Pair;

static Loop loop;
static Pair pairs[HEAVY_COUNT + 1];
static Pair *const light = pairs + HEAVY_COUNT;
static unsigned heavy_served;
static unsigned heavy_before_light, heavy_before_reply;

static bool has_reply(const Pair *pair) {
    return poll(&(struct pollfd){.fd = pair->far, .events = POLLIN}, 1, 0) == 1;
}

static void on_frame(Connection *connection, Bytes payload) {
    Pair *pair = OWNER_OF(connection, Pair, connection);
    pair->served++;
    if (pair == light) {
        heavy_before_light = heavy_before_reply = heavy_served;
        connection_send(connection, payload);
        return;
    }
    heavy_served++;
    heavy_before_reply += !has_reply(light);
    for (uint64_t until_us = steady_us() + HEAVY_REQUEST_US; steady_us() < until_us;)
        continue;
}

static void on_waits(Connection *connection) {
    OWNER_OF(connection, Pair, connection)->reminders++;
}

static void on_broken(Connection *connection, const char *problem) {
    (void)problem;
    OWNER_OF(connection, Pair, connection)->is_broken = true;
}

static void on_released(Connection *connection) {
    (void)connection;
}

static uint64_t end_pass(void *context) {
    (void)context;
    uv_stop(&loop.uv);
    return NEVER;
}

static void start(void) {
    static const ConnectionEvents events = {
        .frame = on_frame, .waits = on_waits, .broken = on_broken, .released = on_released};
    loop_init(&loop, (LoopOwner){NULL, end_pass, NULL});
    for (Pair *pair = pairs; pair <= light; pair++) {
        int ends[2];
        cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        pair->far = ends[1];
        connection_accept(&pair->connection, &loop, ends[0], NULL, ACCESS_NONE, &events);
    }
    loop_run(&loop); // From now on a poll reports them in the order in which they are written to.
}

static void finish(void) {
    for (Pair *pair = pairs; pair <= light; pair++)
        connection_close(&pair->connection);
    cr_assert(loop_close(&loop));
}

TestSuite(turn_taking, .timeout = 60, .init = start, .fini = finish);

static void put(const Pair *pair, int count, size_t payload_bytes) {
    Buffer frames = {0};
    while (count-- > 0) {
        buffer_put_varint(&frames, payload_bytes);
        memset(buffer_reserve(&frames, payload_bytes), 'x', payload_bytes);
        frames.len += payload_bytes;
    }
    cr_assert_eq(write(pair->far, frames.data, frames.len), (ssize_t)frames.len);
    buffer_free(&frames);
}

static void put_heavy(int count, size_t payload_bytes) {
    for (const Pair *pair = pairs; pair < light; pair++)
        put(pair, count, payload_bytes);
}

static void run_until_served(unsigned count) {
    while (heavy_served < count)
        loop_run(&loop);
}

// How many heavy requests run ahead of a light one that is sent now. The loop serves the queue
// once in the middle of a poll if the machine stalls.
static unsigned overtakers(void) {
    unsigned before = heavy_served;
    put(light, 1, 1);
    while (!has_reply(light))
        loop_run(&loop);
    return heavy_before_light - before;
}

Test(turn_taking, a_light_request_and_its_reply_overtake_pipelines) {
    put_heavy(10, 1);
    run_until_served(2 * HEAVY_COUNT);
    cr_assert_leq(overtakers(), 1);
    cr_assert_eq(heavy_before_reply, heavy_before_light);
    run_until_served(10 * HEAVY_COUNT);
}

Test(turn_taking, a_long_request_does_not_start_ahead_of_a_light_one) {
    put_heavy(1, LIGHT_READ_BYTES);
    cr_assert_leq(overtakers(), HEAVY_COUNT / 2);
    run_until_served(HEAVY_COUNT);
}

Test(turn_taking, a_short_request_queues_if_the_last_two_were_costly) {
    for (unsigned round = 1; round <= 2; round++) {
        put_heavy(1, 1);
        run_until_served(round * HEAVY_COUNT);
    }
    put_heavy(1, 1);
    cr_assert_leq(overtakers(), HEAVY_COUNT / 2);
    run_until_served(3 * HEAVY_COUNT);
}

Test(turn_taking, only_input_that_waits_for_the_server_is_reported_as_waiting) {
    Pair *paused = pairs, *deaf = pairs + 1;
    put_heavy(20, 1);
    run_until_served(HEAVY_COUNT);
    connection_set_reading(&paused->connection, false);
    for (uint32_t word = 0; word < CLIENT_OUTPUT_PAUSE_BYTES; word++)
        connection_send(&deaf->connection, bytes_of(&word, sizeof word));
    for (Pair *pair = pairs; pair < light; pair++)
        pair->reminders = 0;
    run_until_served(heavy_served + 20);
    cr_assert_eq(paused->reminders + deaf->reminders + light->reminders, 0);
    for (const Pair *pair = deaf + 1; pair < light; pair++)
        cr_assert_gt(pair->reminders, 0);
}

Test(turn_taking, a_queued_connection_is_not_polled_for_ever_and_is_read_again_later) {
    put_heavy(10, 1);
    run_until_served(HEAVY_COUNT);
    put_heavy(1, 1);
    run_until_served(3 * HEAVY_COUNT);
    for (const Pair *pair = pairs; pair < light; pair++)
        cr_assert(pair->served >= 10 || !(pair->connection.polled & UV_READABLE));
    run_until_served(11 * HEAVY_COUNT);
}

Test(turn_taking, a_pipeline_that_was_read_runs_whole_though_its_sender_has_gone) {
    put(pairs, 5, 1);
    close(pairs->far);
    connection_send(&pairs->connection, bytes_of_string("unheard"));
    while (!pairs->is_broken)
        loop_run(&loop);
    cr_assert_eq(pairs->served, 5);
}
