// bench --fill: leaves detached locks behind.
#include "common/base/memory.h"
#include "deploy/enqctl/bench/bench.h"
#include "deploy/enqctl/frame/process.h"

enum {
    LOCKS_PER_REQUEST = 100,
    LOCKS_PER_OWNER_DEFAULT = 100,
    REQUESTS_IN_FLIGHT = 32,
    FILL_MAX = 1000000000,
};

typedef struct {
    Member member;
    const Bench *bench;
    Key key;
    uint64_t wanted, per_owner, sent, granted, pending;
    enq_result failure;
    const char *message;
} Fill;

static void send_more(Fill *fill) {
    char arguments[LOCKS_PER_REQUEST][ENQ_ARGUMENT_SIZE];
    enq_entry entries[LOCKS_PER_REQUEST];
    const Bench *bench = fill->bench;
    while (fill->sent < fill->wanted && fill->pending < REQUESTS_IN_FLIGHT && !fill->failure &&
           !stop_signal()) {
        uint64_t left_for_owner = fill->per_owner - fill->sent % fill->per_owner;
        size_t count = MIN_OF(MIN_OF(fill->wanted - fill->sent, left_for_owner), LOCKS_PER_REQUEST);
        for (size_t i = 0; i < count; i++) {
            memcpy(arguments[i], fill->key.text, strlen(fill->key.text) + 1);
            entries[i] =
                (enq_entry){.name = bench->name, .argument = arguments[i], .mode = bench->mode};
            key_advance(&fill->key);
        }
        char owner[BENCH_OWNER_SIZE];
        bench_make_owner(bench, (uint32_t)(fill->sent / fill->per_owner), owner);
        enq_request request = {.size = sizeof request,
                               .owner = option_text(bench->ctl, "--owner", owner),
                               .locks = entries,
                               .lock_count = count,
                               .flags = ENQ_DETACHED};
        ctl_check(bench->ctl, enq_start_lock(fill->member.client, &request, count, NULL));
        fill->sent += count;
        fill->pending++;
    }
}

// After a refusal the other answers are still awaited, so that the count is true.
static void take_reply(Member *member, const enq_reply *reply) {
    Fill *fill = (Fill *)member;
    if (reply->kind != ENQ_ANSWER)
        return;
    fill->pending--;
    if (reply->result == ENQ_OK) {
        fill->granted += reply->tag;
    } else if (!fill->failure) {
        fill->failure = reply->result;
        fill->message = ctl_format(fill->bench->ctl, "%s", last_message(reply->result));
    }
    send_more(fill);
}

int bench_fill(const Bench *bench) {
    Ctl *ctl = bench->ctl;
    Fill fill = {.member.on_reply = take_reply,
                 .bench = bench,
                 .wanted = option_number(ctl, "--fill", 0, 0, FILL_MAX),
                 .per_owner =
                     option_number(ctl, "--per-owner", LOCKS_PER_OWNER_DEFAULT, 1, FILL_MAX)};
    key_start(&fill.key, bench, 0);
    uint64_t start_us = steady_us();
    ClientLoop loop;
    client_loop_open(&loop);
    bench_connect(bench, &loop, &fill.member);
    send_more(&fill);
    while (fill.pending > 0)
        client_loop_turn(&loop);
    uint64_t elapsed_us = steady_us() - start_us;
    client_loop_close(&loop, fill.failure ? 0 : ctl->timeout_ms);

    if (fill.granted < fill.wanted) {
        enq_result result = fill.failure ? fill.failure : ENQ_CANCELLED;
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "stopped after %s locks: %s",
                 count_text(fill.granted).text, fill.failure ? fill.message : "interrupted");
    }
    if (ctl->json)
        print_json(json_pack("{ss sI sf}", "result", "filled", "locks", (json_int_t)fill.granted,
                             "seconds", (double)elapsed_us / 1e6));
    else
        print_line("left %s detached locks named %s, in %s", count_text(fill.granted).text,
                   bench->name, duration_text(elapsed_us).text);
    return EXIT_DONE;
}
