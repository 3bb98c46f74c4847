// The reply slots that calls live in, and how their answers reach the caller.
#include "common/wire/frame.h"
#include "proto/libenq/core/internal.h"

#include <stdlib.h>

void reply_slots_init(Calls *calls) {
    TAILQ_INIT(&calls->running);
    TAILQ_INIT(&calls->answered);
    TAILQ_INIT(&calls->announced);
    TAILQ_INIT(&calls->free);
    calls->due_us = NEVER;
}

void reply_slots_free(Calls *calls) {
    for (uint32_t slot = 0; slot < calls->reply_slot_count; slot++) {
        buffer_free(&calls->by_reply_slot[slot]->body);
        buffer_free(&calls->by_reply_slot[slot]->reply);
        free(calls->by_reply_slot[slot]);
    }
    free(calls->by_reply_slot);
}

static Call *add_slot(Calls *calls) {
    uint32_t slot = calls->reply_slot_count++;
    if ((slot & (slot - 1)) == 0)
        calls->by_reply_slot =
            reallocate(calls->by_reply_slot, MAX_OF(slot * 2, 1) * sizeof(Call *));
    Call *call = calls->by_reply_slot[slot] = allocate_zeroed(sizeof(Call));
    call->envelope.slot = slot;
    return call;
}

// The assured reply slots come first, since the server always has memory for those.
Call *reply_slots_claim(Calls *calls) {
    Call *call = TAILQ_FIRST(&calls->free);
    if (call)
        TAILQ_REMOVE(&calls->free, call, in_answered);
    else if (calls->reply_slot_count < REPLY_SLOTS_MAX)
        call = add_slot(calls);
    else
        return NULL;
    call->claimed = true;
    return call;
}

Call *reply_slots_find_claimed(const Calls *calls, enq_call name) {
    uint32_t slot = name % REPLY_SLOTS_MAX;
    Call *call = slot < calls->reply_slot_count ? calls->by_reply_slot[slot] : NULL;
    return call && call->claimed && call->name == name ? call : NULL;
}

void reply_slots_recycle_if_over(Calls *calls, Call *call) {
    if (call->running || call->claimed)
        return;
    call->name = 0;
    if (call->envelope.slot < REPLY_SLOTS_ASSURED)
        TAILQ_INSERT_HEAD(&calls->free, call, in_answered);
    else
        TAILQ_INSERT_TAIL(&calls->free, call, in_answered);
}

uint64_t reply_slots_lowest_id(const Calls *calls, uint64_t otherwise) {
    uint64_t lowest = otherwise;
    for (uint32_t slot = 0; slot < calls->reply_slot_count; slot++)
        if (calls->by_reply_slot[slot]->name != 0)
            lowest = MIN_OF(lowest, calls->by_reply_slot[slot]->name);
    return lowest;
}

static CallList *list_for(Calls *calls, const Call *call) {
    return call->options.tag ? &calls->answered : &calls->announced;
}

static void list_if_awaited(Calls *calls, Call *call) {
    if (call->is_listed || !call->answered || !(call->options.tag || call->is_announced))
        return;
    TAILQ_INSERT_TAIL(list_for(calls, call), call, in_answered);
    call->is_listed = true;
}

static void unlist(Calls *calls, Call *call) {
    if (call->is_listed)
        TAILQ_REMOVE(list_for(calls, call), call, in_answered);
    call->is_listed = call->is_announced = false;
}

void reply_slots_unclaim(Calls *calls, Call *call) {
    unlist(calls, call);
    call->claimed = call->answered = false;
    reply_slots_recycle_if_over(calls, call);
}

void reply_slots_answer(ClientCore *core, Call *call, Received received) {
    const Enq__Reply *reply = received.reply;
    ClientEvent event = {.kind = ENQ_ANSWER,
                         .result = (enq_result)reply->result,
                         .call = call->name,
                         .tag = call->options.tag,
                         .token = reply->token,
                         .serial = reply->serial,
                         .time_left_ms = reply->time_left_ms,
                         .count = reply->count,
                         .is_local = received.is_local,
                         .is_durable = reply->durable,
                         .reply = received.rich};
    if (!call->claimed || call->answered) {
        event.kind = ENQ_LATE_ANSWER;
        events_push(&core->events, event);
        return;
    }
    call->answered = true;
    call->reply.len = 0;
    buffer_append(&call->reply, received.rich.data, received.rich.len);
    event.reply = buffer_bytes(&call->reply);
    call->answer = event;
    list_if_awaited(&core->calls, call);
}

void reply_slots_answer_locally(ClientCore *core, Call *call, OwnAnswer answer,
                                const Enq__Reply *base) {
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.message = (char *)answer.message;
    Enq__Reply reply = base ? *base : (Enq__Reply)ENQ__REPLY__INIT;
    reply.result = (Enq__Result)answer.result;
    reply.detail = &detail;
    core->frame.len = 0;
    message_append(&core->frame, &reply.base);
    reply_slots_answer(core, call, (Received){&reply, buffer_bytes(&core->frame), true});
    core->wants_pass = true; // So that an event loop comes to collect it.
}

void reply_slots_correct(ClientCore *core, Call *call, OwnAnswer answer) {
    call->answered = false;
    reply_slots_answer_locally(core, call, answer, NULL);
}

static void collect(Calls *calls, Call *call, ClientEvent *answer) {
    *answer = call->answer;
    reply_slots_unclaim(calls, call);
}

enq_result client_core_take(ClientCore *core, enq_call name, ClientEvent *answer) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call || call->options.tag)
        return ENQ_INVALID;
    if (!call->answered)
        return ENQ_PENDING;
    collect(&core->calls, call, answer);
    return ENQ_OK;
}

// Answers come first, so that no notice overtakes the grant that it is about.
bool client_core_next(ClientCore *core, ClientEvent *event) {
    Call *call = TAILQ_FIRST(&core->calls.answered);
    if (!call)
        return events_pop(&core->events, event);
    collect(&core->calls, call, event);
    return true;
}

void client_core_announce(ClientCore *core, enq_call name) {
    Call *call = reply_slots_find_claimed(&core->calls, name);
    if (!call)
        return;
    call->is_announced = true;
    list_if_awaited(&core->calls, call);
}

enq_call client_core_next_announced(ClientCore *core) {
    Call *call = TAILQ_FIRST(&core->calls.announced);
    if (call) {
        unlist(&core->calls, call);
        return call->name;
    }
    bool has_news = core->events.has_news;
    core->events.has_news = false;
    return has_news ? ENQ_NEWS : 0;
}

bool client_core_is_ready(const ClientCore *core, enq_call awaited) {
    if (awaited == AWAITS_NEXT)
        return !TAILQ_EMPTY(&core->calls.answered) || !STAILQ_EMPTY(&core->events.queue);
    if (awaited == AWAITS_ANNOUNCED)
        return !TAILQ_EMPTY(&core->calls.announced) || core->events.has_news;
    const Call *call = reply_slots_find_claimed(&core->calls, awaited);
    return !call || call->answered;
}
