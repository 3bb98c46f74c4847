#include "enqserver/inspect/why.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/listing/filter.h"
#include "common/listing/list.h"
#include "common/wire/frame.h"

#include <unistr.h>

// Waiters are collected first, so that no search of the table runs inside a walk of the queue.
typedef struct {
    WaiterView views[WHY_ENTRIES_MAX];
    size_t count;
} WaiterSet;

typedef struct {
    const Inspection *inspection;
    Arena *arena;
    Enq__Explanation *out;
    WaiterSet direct, chain;
} Inquiry;

static bool keep_counting(Inquiry *inquiry, uint64_t count) {
    inquiry->out->cut_short |= count >= INSPECT_ROWS_PER_PASS_MAX;
    return count < INSPECT_ROWS_PER_PASS_MAX;
}

static void note_row(void *context, const RowView *row) {
    Inquiry *inquiry = context;
    Enq__Explanation *out = inquiry->out;
    if (out->n_rows < WHY_ENTRIES_MAX) {
        out->rows[out->n_rows++] = row_message(row, inquiry->arena);
        out->holders[out->n_holders++] =
            holder_message(inspected_holder(inquiry->inspection, row), inquiry->arena);
    }
    keep_counting(inquiry, ++out->row_count);
}

static bool note_waiter(void *context, const WaiterView *waiter) {
    Inquiry *inquiry = context;
    if (inquiry->direct.count < WHY_ENTRIES_MAX)
        inquiry->direct.views[inquiry->direct.count++] = *waiter;
    return keep_counting(inquiry, ++inquiry->out->waiter_count);
}

static bool note_link(void *context, const WaiterView *waiter) {
    Inquiry *inquiry = context;
    WaiterSet *chain = &inquiry->chain;
    for (size_t i = 0; i < chain->count; i++)
        if (ticket_has_same_sender(chain->views[i].ticket, waiter->ticket) &&
            chain->views[i].ticket.id == waiter->ticket.id)
            return true;
    if (chain->count == WHY_ENTRIES_MAX) {
        inquiry->out->cut_short = true;
        return false;
    }
    chain->views[chain->count++] = *waiter;
    return true;
}

static void follow_holder(Inquiry *inquiry, const Enq__Row *row) {
    Waiters *waiters = inquiry->inspection->waiters;
    if (row->owner_count > 0)
        waiters_each_of_owner(waiters, row->owner, note_link, inquiry);
    if (row->update_count > 0 && !row->backup)
        waiters_each_of_owner(waiters, row->update_owner, note_link, inquiry);
}

static Enq__Wait *describe_wait(Inquiry *inquiry, const WaiterView *waiter) {
    Arena *arena = inquiry->arena;
    Table *table = inquiry->inspection->table;
    Enq__Wait *wait = message_new(&enq__wait__descriptor, arena);
    wait->owner = arena_copy(arena, waiter->request->owner);
    wait->update_owner = arena_copy(arena, update_owner_of(waiter->request));
    wait->labels = frame_decode(&enq__labels__descriptor, waiter->labels, arena);
    wait->since_s = waiter->since_s;

    size_t index = 0;
    RowView row;
    RowId blocker = table_find_blocker(table, waiter->request, &index);
    if (blocker && table_row(table, blocker, &row)) {
        wait->blocker = row_message(&row, arena);
        wait->blocker_holder = holder_message(inspected_holder(inquiry->inspection, &row), arena);
        follow_holder(inquiry, wait->blocker);
    }
    wait->lock = lock_copy(waiter->request->locks[index], arena);
    return wait;
}

static bool is_text_within(Bytes text, size_t chars_max) {
    return text_is_valid(text) && (text.len == 0 || u8_mbsnlen(text.data, text.len) <= chars_max);
}

static const char *key_problem(const Enq__WhyRequest *request) {
    if (request->name.len == 0 || !is_text_within(request->name, NAME_CHARS_MAX))
        return "the name must be 1 to 30 characters of UTF-8";
    if (!is_text_within(without_padding(request->argument), ARGUMENT_CHARS_MAX))
        return "the argument must be at most 150 characters of UTF-8";
    return NULL;
}

static bool note_overlapping(Inquiry *inquiry, const Enq__WhyRequest *request) {
    const Inspection *inspection = inquiry->inspection;
    Bytes argument = without_padding(request->argument);
    if (!table_each_overlapping(inspection->table, inspection->search, request->name, argument,
                                note_row, inquiry))
        return false;
    waiters_each_overlapping(inspection->waiters, request->name, argument, note_waiter, inquiry);
    return true;
}

bool why_answer(const Inspection *inspection, const Enq__WhyRequest *request,
                const Answer *answer) {
    const char *problem = request->whole_queue ? NULL : key_problem(request);
    if (problem) {
        answer_refuse(answer, ENQ__RESULT__INVALID, problem);
        return true;
    }
    Arena *arena = answer->arena;
    Enq__Explanation *out = answer->body->why = message_new(&enq__explanation__descriptor, arena);
    out->rows = messages_new(WHY_ENTRIES_MAX, arena);
    out->holders = messages_new(WHY_ENTRIES_MAX, arena);
    out->waiters = messages_new(WHY_ENTRIES_MAX, arena);
    out->chain = messages_new(WHY_ENTRIES_MAX, arena);
    out->now_s = instant_wall_s(inspection->now);

    Inquiry inquiry = {inspection, arena, .out = out};
    if (request->whole_queue)
        waiters_each(inspection->waiters, note_waiter, &inquiry);
    else if (!note_overlapping(&inquiry, request))
        return false;
    for (size_t i = 0; i < out->n_rows; i++)
        follow_holder(&inquiry, out->rows[i]);
    for (; out->n_waiters < inquiry.direct.count; out->n_waiters++)
        out->waiters[out->n_waiters] =
            describe_wait(&inquiry, &inquiry.direct.views[out->n_waiters]);
    // Describing a link adds the next ones.
    for (; out->n_chain < inquiry.chain.count; out->n_chain++)
        out->chain[out->n_chain] = describe_wait(&inquiry, &inquiry.chain.views[out->n_chain]);
    return true;
}
