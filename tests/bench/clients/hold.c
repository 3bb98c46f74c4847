#include "deploy/enqctl/frame/process.h"
#include "tests/bench/clients/clients.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#define HUGE_OWNER "huge"

enum {
    HELD_SEED = 1
};

static volatile sig_atomic_t should_hand_over;
static bool was_in_doubt;

static void ask_for_hand_over(int number) {
    (void)number;
    should_hand_over = 1;
}

static void take_reply(Member *member, const enq_reply *reply) {
    (void)member;
    was_in_doubt |= reply->kind == ENQ_STATE_CHANGE && reply->state != ENQ_SAFE;
    if (reply->kind != ENQ_ANSWER)
        return;
    printf("%s %" PRIu64 "\n", enq_result_name(reply->result), reply->count);
    fflush(stdout);
}

void hold_run(enq_options options, uint64_t count, uint64_t per_owner, char mode) {
    static Filler filler = {.name = "BENCH"};
    filler.mode = mode;
    filler.per_owner = per_owner;
    filler.owner = per_owner >= count ? HUGE_OWNER : NULL;
    filler_start(&filler, (Workload){.pattern = workload_pattern("scattered"), .seed = HELD_SEED});
    static ClientLoop loop;
    client_loop_open(&loop);
    check(client_loop_add(&loop, &filler.member, options, (RawOptions){0}), "cannot open a client");
    filler_take(&filler, count);
    check(filler.failure.result, filler.failure.message);

    enq_client *client = filler.member.client;
    filler.member.on_reply = take_reply;
    signal(SIGUSR1, ask_for_hand_over);
    say_ready();
    while (!stop_signal()) {
        if (should_hand_over) {
            should_hand_over = 0;
            check(enq_start_hand_over(client, HUGE_OWNER, 0, 1, NULL), "cannot hand over");
            enq_flush(client);
        }
        client_loop_turn(&loop);
    }
    bool stayed_safe = !was_in_doubt && enq_session_state(client) == ENQ_SAFE;
    printf("{\"stayed_safe\": %s}\n", stayed_safe ? "true" : "false");
}
