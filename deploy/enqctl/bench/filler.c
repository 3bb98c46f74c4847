#include "deploy/enqctl/bench/filler.h"

#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"

#include <stdio.h>
#include <string.h>

enum {
    LOCKS_PER_REQUEST = 100,
    LOCKS_IN_FLIGHT = 3200,
};

void failure_note(Failure *failure, enq_result result, const char *message) {
    if (failure->result != ENQ_OK || result == ENQ_OK)
        return;
    failure->result = result;
    snprintf(failure->message, sizeof failure->message, "%s",
             *message ? message : enq_result_name(result));
}

// A call's tag is its weight: the locks that it asks for, or 1 for a release.
static void take_reply(Member *member, const enq_reply *reply) {
    Filler *filler = (Filler *)member;
    if (reply->kind != ENQ_ANSWER)
        return;
    filler->pending -= reply->tag;
    failure_note(&filler->failure, reply->result, reply->message);
    if (reply->result == ENQ_OK && reply->token != 0)
        filler->granted += reply->tag;
}

void filler_start(Filler *filler, Workload workload) {
    workload.generic_every = 0;
    key_start(&filler->key, &workload, HELD_STREAM);
    filler->first_serial = filler->key.serial;
    filler->member.on_reply = take_reply;
}

static void await(Filler *filler, uint64_t left_pending) {
    enq_flush(filler->member.client);
    while (filler->pending > left_pending)
        client_loop_turn(filler->member.loop);
}

static void count_start(Filler *filler, enq_result result, uint64_t weight) {
    if (result != ENQ_OK) {
        failure_note(&filler->failure, result, enq_last_reply()->message);
        return;
    }
    filler->pending += weight;
    if (filler->pending >= LOCKS_IN_FLIGHT)
        await(filler, LOCKS_IN_FLIGHT / 2);
}

static void send_locks(Filler *filler, size_t count) {
    char arguments[LOCKS_PER_REQUEST][ENQ_ARGUMENT_SIZE], owner[OWNER_SIZE] = "";
    enq_entry entries[LOCKS_PER_REQUEST];
    for (size_t i = 0; i < count; i++) {
        memcpy(arguments[i], filler->key.text, filler->key.length + 1);
        entries[i] =
            (enq_entry){.name = filler->name, .argument = arguments[i], .mode = filler->mode};
        key_advance(&filler->key);
    }
    owner_write(owner, filler->first_serial + filler->sent / filler->per_owner);
    enq_request request = {.size = sizeof request,
                           .owner = filler->owner ? filler->owner : owner,
                           .locks = entries,
                           .lock_count = count,
                           .flags = filler->flags};
    filler->sent += count;
    count_start(filler, enq_start_lock(filler->member.client, &request, count, NULL), count);
}

void filler_take(Filler *filler, uint64_t total) {
    while (filler->sent < total && !filler->failure.result && !stop_signal()) {
        uint64_t left_for_owner = filler->per_owner - filler->sent % filler->per_owner;
        send_locks(filler, MIN_OF(MIN_OF(total - filler->sent, left_for_owner), LOCKS_PER_REQUEST));
    }
    await(filler, 0); // After a refusal too, so that the count is true.
}

void filler_release(Filler *filler) {
    filler->failure.result = ENQ_OK;
    char owner[OWNER_SIZE] = "";
    for (uint64_t i = 0; i * filler->per_owner < filler->sent && !filler->failure.result; i++) {
        owner_write(owner, filler->first_serial + i);
        count_start(filler, enq_start_release(filler->member.client, owner, owner, 0, 1, NULL), 1);
    }
    await(filler, 0);
}
