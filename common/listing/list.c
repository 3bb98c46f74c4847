#include "common/listing/list.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/listing/filter.h"
#include "common/wire/codec.h"
#include "common/wire/frame.h"

enum {
    // Copying and encoding a row costs about as much as scanning this many.
    LISTED_ROW_COST = 16,
    WORD_COST = 4, // The same for seeking one word in every field of a row.
    ROW_FIXED_BYTES = 64,
};

static Enq__Holder holder_in_state(Enq__Holder__State state) {
    Enq__Holder holder = ENQ__HOLDER__INIT;
    holder.state = state;
    return holder;
}

static Enq__Holder holder_of_session(const Listing *listing, uint32_t number) {
    const Session *session = sessions_get(&listing->state->sessions, number);
    if (!session)
        return holder_in_state(ENQ__HOLDER__STATE__DETACHED);
    if (!listing->session_connected)
        return holder_in_state(ENQ__HOLDER__STATE__UNKNOWN);
    uint64_t silent_ms = 0;
    uint32_t lease_ms = session->profile.lease_ms;
    if (listing->session_connected(listing->core, number, &silent_ms) && silent_ms <= lease_ms / 2)
        return holder_in_state(ENQ__HOLDER__STATE__ALIVE);
    Enq__Holder holder = holder_in_state(ENQ__HOLDER__STATE__SILENT);
    holder.expires_in_ms = lease_ms - MIN_OF(silent_ms, lease_ms);
    return holder;
}

Enq__Holder holder_of(const Listing *listing, const RowView *row) {
    if (row->backup)
        return holder_in_state(ENQ__HOLDER__STATE__HANDED_OVER);
    if (row->time_left_ms > 0)
        return holder_in_state(ENQ__HOLDER__STATE__EXPIRING);
    Enq__Holder dialog = holder_of_session(listing, row->owner_session);
    Enq__Holder update = holder_of_session(listing, row->update_session);
    return dialog.state <= update.state ? dialog : update;
}

Enq__Holder *holder_message(Enq__Holder holder, Arena *arena) {
    return memcpy(arena_allocate(arena, sizeof holder), &holder, sizeof holder);
}

static bool is_orphan(Enq__Holder holder) {
    return holder.state == ENQ__HOLDER__STATE__SILENT ||
           holder.state == ENQ__HOLDER__STATE__DETACHED;
}

static bool row_matches(const Listing *listing, const Enq__Filter *filter, const RowView *row,
                        uint64_t now_s) {
    if (!filter)
        return true;
    uint64_t age_s = now_s - MIN_OF(row->granted_at_s, now_s);
    if ((filter->backup && !row->backup) || age_s < filter->older_than_s)
        return false;
    if (filter->orphan && !is_orphan(holder_of(listing, row)))
        return false;
    return filter_matches(filter, &(FilterSubject){row->name, row->argument, row->owner,
                                                   row->update_owner, row->labels});
}

static size_t row_bytes(const RowView *row) {
    return ROW_FIXED_BYTES + row->name.len + row->argument.len + row->owner.len +
           row->update_owner.len + row->labels.len;
}

static Enq__ListPage *page_new(const Listing *listing, size_t limit, Arena *arena) {
    Enq__ListPage *page = message_new(&enq__list_page__descriptor, arena);
    page->rows = messages_new(limit, arena);
    page->holders = messages_new(limit, arena);
    page->table_id = listing->state->record.table_id;
    page->locks = records_row_count(listing->state->records);
    page->now_s = instant_wall_s(listing->now);
    return page;
}

size_t list_answer(const Listing *listing, const Enq__ListRequest *request, size_t rows_max,
                   const Answer *answer) {
    const char *problem = filter_problem(request->filter);
    if (problem) {
        answer_refuse(answer, ENQ__RESULT__INVALID, problem);
        return 0;
    }
    size_t limit = MIN_OF(request->limit ? request->limit : UINT32_MAX, LIST_PAGE_ROWS_MAX);
    limit = MIN_OF(limit, rows_max);
    Enq__ListPage *page = answer->body->list = page_new(listing, limit, answer->arena);
    const Records *records = listing->state->records;
    uint64_t id = MAX_OF(request->cursor, 1), end = records_row_id_end(records);
    size_t work = 0, bytes = 0;
    size_t row_cost = 1 + (request->filter ? request->filter->n_anywhere * WORD_COST : 0);
    for (; id < end && work < rows_max && page->n_rows < limit && bytes < LIST_PAGE_BYTES_MAX;
         id++, work += row_cost) {
        RowView row;
        if (!records_row(records, (RowId)id, &row) ||
            (listing->correct && !listing->correct(listing->table, &row)) ||
            !row_matches(listing, request->filter, &row, page->now_s))
            continue;
        page->rows[page->n_rows++] = row_message(&row, answer->arena);
        page->holders[page->n_holders++] = holder_message(holder_of(listing, &row), answer->arena);
        bytes += row_bytes(&row);
        work += LISTED_ROW_COST - 1;
    }
    page->cursor = id < end ? id : 0;
    return work;
}

static void answer_from_copy(const State *copy, Instant now, const Enq__Request *request,
                             const Answer *answer) {
    if (request->body_case != ENQ__REQUEST__BODY_INSPECT ||
        request->inspect->command_case != ENQ__INSPECT_REQUEST__COMMAND_LIST)
        answer_refuse(answer, ENQ__RESULT__INVALID, "a replicator only lists its copy");
    else if (!copy)
        answer_refuse(answer, ENQ__RESULT__NOT_SERVING, "the replicator holds no whole copy");
    else
        list_answer(&(Listing){.now = now, .state = copy}, request->inspect->list,
                    INSPECT_ROWS_PER_PASS_MAX, answer);
}

bool list_copy(const State *copy, Instant now, Bytes payload, Buffer *out) {
    Arena arena = {0};
    const Enq__Request *request = codec_unpack_request(payload, &arena);
    if (request) {
        Enq__Detail detail = ENQ__DETAIL__INIT;
        Enq__Reply reply = ENQ__REPLY__INIT;
        reply.id = request->id;
        reply.detail = &detail;
        Answer answer = answer_begin(&reply, &arena);
        answer_from_copy(copy, now, request, &answer);
        frame_append(out, &reply.base);
    }
    arena_free(&arena);
    return request != NULL;
}
