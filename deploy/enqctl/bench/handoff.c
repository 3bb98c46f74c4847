// bench --handoff: two clients pass one lock back and forth.
#include "common/base/histogram.h"
#include "common/base/memory.h"
#include "deploy/enqctl/bench/bench.h"
#include "deploy/enqctl/frame/process.h"

#include <stdlib.h>

typedef struct {
    Member member;
    const Bench *bench;
    char owner[OWNER_SIZE];
    unsigned pending;
    uint64_t answered_us;
} Party;

typedef struct {
    ClientLoop loop;
    Party parties[2];
    Key passed, plain;
    Histogram handoffs_us, round_trips_us;
} Handoff;

typedef enum {
    LOCK,
    UNLOCK,
} Action;

static void take_reply(Member *member, const enq_reply *reply) {
    Party *party = (Party *)member;
    if (reply->kind != ENQ_ANSWER)
        return;
    Failure failure;
    failure.result = ENQ_OK;
    failure_note_reply(&failure, reply);
    bench_check(party->bench, &failure);
    party->pending--;
    party->answered_us = steady_us();
}

// Returns the time at which it began.
static uint64_t start(Party *party, Action action, const Key *key, uint32_t wait_ms) {
    uint64_t start_us = steady_us();
    enq_entry entry = {.name = party->bench->name, .argument = key->text};
    enq_request request = {.size = sizeof request,
                           .owner = party->owner,
                           .locks = &entry,
                           .lock_count = action == LOCK,
                           .unlocks = &entry,
                           .unlock_count = action == UNLOCK,
                           .wait_ms = wait_ms};
    ctl_check(party->bench->ctl, enq_start_lock(party->member.client, &request, 1, NULL));
    enq_flush(party->member.client);
    party->pending++;
    return start_us;
}

static void await(Party *party, unsigned left_pending) {
    while (party->pending > left_pending)
        client_loop_turn(party->member.loop);
}

static void pass_lock(Handoff *handoff, Party *holder, Party *waiter) {
    // Requests run in order, so the answer to the second shows that the first is in the queue.
    start(waiter, LOCK, &handoff->passed, waiter->bench->ctl->timeout_ms);
    start(waiter, LOCK, &handoff->plain, 0);
    await(waiter, 1);
    uint64_t start_us = start(waiter, UNLOCK, &handoff->plain, 0);
    await(waiter, 1);
    histogram_add(&handoff->round_trips_us, waiter->answered_us - start_us, 1);

    start_us = start(holder, UNLOCK, &handoff->passed, 0);
    await(waiter, 0);
    histogram_add(&handoff->handoffs_us, waiter->answered_us - start_us, 1);
    await(holder, 0);
}

static void report(const Ctl *ctl, const Handoff *handoff) {
    uint64_t p50_us = histogram_quantile(&handoff->handoffs_us, 0.5);
    uint64_t p99_us = histogram_quantile(&handoff->handoffs_us, 0.99);
    uint64_t plain_p50_us = histogram_quantile(&handoff->round_trips_us, 0.5);
    uint64_t plain_p99_us = histogram_quantile(&handoff->round_trips_us, 0.99);
    double ratio = (double)p50_us / (double)MAX_OF(plain_p50_us, 1);
    if (!ctl->json) {
        print_line("release to grant  p50 %s, p99 %s (%.2f round trips)",
                   duration_text(p50_us).text, duration_text(p99_us).text, ratio);
        print_line("plain round trip  p50 %s, p99 %s", duration_text(plain_p50_us).text,
                   duration_text(plain_p99_us).text);
        return;
    }
    // clang-format off
    print_json(json_pack("{sI sI sI sI sI sf}",
        "handoffs", (json_int_t)handoff->handoffs_us.count,
        "p50_us", (json_int_t)p50_us,
        "p99_us", (json_int_t)p99_us,
        "round_trip_p50_us", (json_int_t)plain_p50_us,
        "round_trip_p99_us", (json_int_t)plain_p99_us,
        "ratio", ratio));
    // clang-format on
}

int bench_handoff(const Bench *bench) {
    Handoff *handoff = allocate_zeroed(sizeof *handoff);
    key_start(&handoff->passed, &bench->workload, 0);
    key_start(&handoff->plain, &bench->workload, 1);
    if (strcmp(handoff->passed.text, handoff->plain.text) == 0)
        ctl_fail_usage(bench->ctl, "--handoff needs an --argument with a ? or a %%");
    client_loop_open(&handoff->loop);
    Party *parties = handoff->parties;
    for (uint32_t i = 0; i < 2; i++) {
        parties[i] = (Party){.member.on_reply = take_reply, .bench = bench};
        owner_write(parties[i].owner, handoff->passed.serial + i);
        bench_connect(bench, &handoff->loop, &parties[i].member);
    }
    start(&parties[0], LOCK, &handoff->passed, 0);
    await(&parties[0], 0);
    uint64_t end_us = steady_us() + bench->duration_us;
    for (unsigned turn = 0; steady_us() < end_us && !stop_signal(); turn ^= 1)
        pass_lock(handoff, &parties[turn], &parties[turn ^ 1]);
    client_loop_close(&handoff->loop, bench->ctl->timeout_ms);
    report(bench->ctl, handoff);
    free(handoff);
    return EXIT_DONE;
}
