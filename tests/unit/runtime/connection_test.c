#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/net/connection_group.h"

#include <criterion/criterion.h>
#include <unistd.h>

enum {
    PAIR_COUNT = 3
};

typedef struct {
    Connection connection;
    int far;       // The other end.
    Buffer frames; // Each payload, and a comma.
    bool pauses_itself, is_slow, is_broken;
    const char *problem;
} Pair;

static Loop loop;
static ConnectionGroup group;
static Pair pairs[PAIR_COUNT];

static void on_frame(Connection *connection, Bytes payload) {
    Pair *pair = OWNER_OF(connection, Pair, connection);
    buffer_append(&pair->frames, payload.data, payload.len);
    buffer_append(&pair->frames, ",", 1);
    if (pair->pauses_itself)
        connection_set_reading(connection, false);
    if (pair->is_slow)
        usleep(1000);
}

static void on_broken(Connection *connection, const char *problem) {
    Pair *pair = OWNER_OF(connection, Pair, connection);
    pair->is_broken = true;
    pair->problem = problem;
}

static void on_released(Connection *connection) {
    (void)connection;
}

static uint64_t end_pass(void *context) {
    (void)context;
    uv_stop(&loop.uv);
    return NEVER;
}

static void start(GroupLimits limits) {
    static const ConnectionEvents events = {
        .frame = on_frame, .broken = on_broken, .released = on_released};
    loop_init(&loop, (LoopOwner){NULL, end_pass, NULL});
    group_init(&group, &loop, limits);
    for (Pair *pair = pairs; pair < pairs + PAIR_COUNT; pair++) {
        int ends[2];
        cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        pair->far = ends[1];
        connection_accept(&pair->connection, &loop, ends[0], NULL, ACCESS_NONE, &events);
        group_enter(&group, &pair->connection);
    }
}

static void finish(void) {
    group_close(&group);
    cr_assert(loop_close(&loop));
    for (Pair *pair = pairs; pair < pairs + PAIR_COUNT; pair++)
        buffer_free(&pair->frames);
}

TestSuite(connection, .timeout = 60, .fini = finish);

static void run_passes(int count) {
    while (count-- > 0)
        loop_run(&loop);
}

static void put(const Pair *pair, const char *text) {
    cr_assert_eq(write(pair->far, text, strlen(text)), (ssize_t)strlen(text));
}

static bool got(const Pair *pair, const char *frames) {
    return bytes_equal(buffer_bytes(&pair->frames), bytes_of_string(frames));
}

Test(connection, frames_may_be_cut_anywhere_and_leave_no_memory_behind) {
    start((GroupLimits){0});
    for (const char *at = "\3one\5three"; *at; at++) {
        put(pairs, (char[]){*at, '\0'});
        run_passes(1);
    }
    cr_assert(got(pairs, "one,three,"));
    cr_assert_eq(pairs->connection.input.capacity, 0);
}

Test(connection, a_pause_takes_effect_between_two_frames) {
    start((GroupLimits){0});
    pairs->pauses_itself = true;
    put(pairs, "\1x\1y\1z");
    run_passes(3);
    cr_assert(got(pairs, "x,"));
    pairs->pauses_itself = false;
    connection_set_reading(&pairs->connection, true);
    run_passes(1);
    cr_assert(got(pairs, "x,y,z,"));
}

Test(connection, slow_requests_do_not_hold_the_others_up) {
    start((GroupLimits){0});
    pairs->is_slow = true;
    for (int count = 0; count < 100; count++)
        put(pairs, "\1x");
    run_passes(1);
    put(pairs + 1, "\1y");
    run_passes(1);
    cr_assert(got(pairs + 1, "y,"));
    cr_assert_lt(pairs->frames.len, 200);
    run_passes(100);
    cr_assert_eq(pairs->frames.len, 200);
}

Test(connection, a_long_frame_is_refused_from_its_length_alone) {
    start((GroupLimits){0});
    put(pairs, "\xff\xff\x7f");
    run_passes(1);
    cr_assert(pairs->is_broken && strstr(pairs->problem, "too long"));
    cr_assert_not(pairs[1].is_broken);
}

Test(connection, what_was_sent_before_the_end_is_delivered) {
    start((GroupLimits){0});
    put(pairs, "\4last");
    close(pairs->far);
    connection_send(&pairs->connection, bytes_of_string("unheard"));
    run_passes(3);
    cr_assert(got(pairs, "last,") && pairs->is_broken && !pairs->problem);
}

Test(connection, output_larger_than_the_kernel_takes_arrives_in_order) {
    start((GroupLimits){0});
    enum {
        WORDS = MIB
    };
    for (uint32_t word = 0; word < WORDS; word++)
        connection_send(&pairs->connection, bytes_of(&word, sizeof word));
    Buffer *received = &pairs->frames;
    while (received->len < WORDS * sizeof(uint32_t)) {
        run_passes(1);
        ssize_t len = read(pairs->far, buffer_reserve(received, 50001), 50001);
        received->len += len > 0 ? (size_t)len : 0;
    }
    uint32_t in_order = 0;
    while (in_order < WORDS && ((uint32_t *)received->data)[in_order] == in_order)
        in_order++;
    cr_assert_eq(in_order, WORDS);
    cr_assert_eq(group.output_bytes, 0);
}

Test(connection, the_oldest_makes_way) {
    start((GroupLimits){.connections = 2});
    cr_assert(pairs[0].is_broken && !pairs[1].is_broken && !pairs[2].is_broken);
}

Test(connection, a_stay_ends_unless_it_has_left) {
    start((GroupLimits){.stay_ms = 10});
    group_leave(&pairs[1].connection);
    while (!pairs[2].is_broken)
        run_passes(1);
    cr_assert(pairs[0].is_broken && !pairs[1].is_broken);
    connection_close(&pairs[1].connection);
}

Test(connection, the_largest_goes_when_memory_is_short) {
    start((GroupLimits){.input_bytes = 1000, .output_bytes = MIB});
    put(pairs, "\3a");
    put(pairs + 1, "\xff\x7f");
    for (int count = 0; count < 100; count++)
        put(pairs + 1, "0123456789");
    for (uint32_t word = 0; word < MIB; word++)
        connection_send(&pairs[2].connection, bytes_of(&word, sizeof word));
    run_passes(3);
    cr_assert_not(pairs[0].is_broken);
    cr_assert(pairs[1].is_broken && strstr(pairs[1].problem, "unfinished requests"));
    cr_assert(pairs[2].is_broken && strstr(pairs[2].problem, "unread replies"));
}
