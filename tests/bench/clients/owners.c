// Work on owners with a time to live. Each has one lock, and its number gives its id and its key.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/clients/clients.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TTL_MS = 15 * 60 * 1000,
    OWNERS_SEED = 1,
};

// A prime. Renewals in this order visit each owner once, but not in the order of their memory.
#define STRIDE UINT64_C(2654435761)

typedef enum {
    STEP_LOCK,
    STEP_RENEW,
    STEP_END,
    STEP_CYCLE,
    STEP_COUNT,
} Step;

typedef struct {
    Step step;
    uint64_t owners, end_us;
    bool is_timed; // It goes on until `end_us`, and not once through the owners.
    Key key;
    uint64_t started, pending, answers, durable_answers;
} Work;

typedef struct {
    Member member;
    Work *work;
} Connection;

static enq_result start_lock(enq_client *client, Work *work, const char *owner, uint64_t tag) {
    key_advance(&work->key);
    enq_entry entry = {.name = "BENCH", .argument = work->key.text};
    enq_request request = {
        .size = sizeof request, .owner = owner, .locks = &entry, .lock_count = 1, .ttl_ms = TTL_MS};
    return enq_start_lock(client, &request, tag, NULL);
}

static uint32_t left_ms(const Work *work) {
    uint64_t now_us = steady_us();
    check(now_us + 1000 < work->end_us ? ENQ_OK : ENQ_INVALID, "the owners' end has passed");
    return (uint32_t)((work->end_us - now_us) / 1000);
}

// The tag of a lock in a cycle is its owner's number, which is above 1. Every other tag is 1.
static void start_next(enq_client *client, Work *work) {
    if (work->is_timed ? work->end_us <= steady_us() : work->started == work->owners)
        return;
    uint64_t turn = work->started++;
    uint64_t number =
        work->step == STEP_CYCLE ? work->owners + 2 + turn : turn * STRIDE % work->owners;
    char owner[OWNER_SIZE] = "";
    owner_write(owner, work->step == STEP_LOCK ? turn : number);
    work->pending++;
    if (work->step == STEP_RENEW)
        check(enq_start_renew(client, owner, 0, 0, 1, NULL), "cannot renew");
    else if (work->step == STEP_END)
        check(enq_start_release_after(client, owner, left_ms(work), 0, 0, 1, NULL), "cannot end");
    else
        check(start_lock(client, work, owner, work->step == STEP_CYCLE ? number : 1),
              "cannot lock");
}

static void take_reply(Member *member, const enq_reply *reply) {
    Work *work = ((Connection *)member)->work;
    if (reply->kind != ENQ_ANSWER)
        return;
    check(reply->result, reply->message);
    work->answers++;
    work->durable_answers += raw_last_reply()->durable;
    if (reply->tag == 1) {
        work->pending--;
        start_next(member->client, work);
        return;
    }
    char owner[OWNER_SIZE] = "";
    owner_write(owner, reply->tag);
    check(enq_start_release(member->client, owner, NULL, 0, 1, NULL), "cannot release");
}

static Step step_named(const char *name) {
    static const char *const names[STEP_COUNT] = {"lock", "renew", "end", "cycle"};
    Step step = 0;
    while (step < STEP_COUNT && strcmp(names[step], name) != 0)
        step++;
    return step;
}

bool owners_run(enq_options options, const char *step, uint64_t owners, size_t connections,
                size_t depth, double seconds) {
    Work work = {.step = step_named(step), .owners = owners};
    if (work.step == STEP_COUNT || owners == 0 || connections == 0 || depth == 0)
        return false;
    work.is_timed = work.step != STEP_END && seconds > 0;
    Workload workload = {.pattern = workload_pattern("scattered"), .seed = OWNERS_SEED};
    key_start(&work.key, &workload, work.step == STEP_LOCK ? HELD_STREAM : 0);
    Connection *all = allocate_zeroed(connections * sizeof *all);
    ClientLoop loop;
    client_loop_open(&loop);
    for (size_t i = 0; i < connections; i++) {
        all[i] = (Connection){.member.on_reply = take_reply, .work = &work};
        check(client_loop_add(&loop, &all[i].member, options, (RawOptions){0}), "cannot connect");
        while (enq_session_state(all[i].member.client) != ENQ_SAFE && !stop_signal())
            client_loop_turn(&loop);
    }
    uint64_t start_us = steady_us();
    work.end_us = start_us + (uint64_t)(seconds * 1e6);
    for (Member *member = loop.members; member; member = member->next) {
        for (size_t i = 0; i < depth; i++)
            start_next(member->client, &work);
        enq_flush(member->client);
    }
    while (work.pending > 0 && !stop_signal())
        client_loop_turn(&loop);
    printf("{\"per_second\": %.1f, \"durable_share\": %.5f}\n",
           (double)work.answers * 1e6 / (double)(steady_us() - start_us),
           (double)work.durable_answers / (double)MAX_OF(work.answers, 1));
    client_loop_close(&loop, options.timeout_ms);
    free(all);
    return true;
}
