#include "enqserver/inspect/delete.h"

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/listing/filter.h"
#include "common/listing/list.h"

#include <inttypes.h>

// The arguments of "%.*s".
#define SPELLED(bytes) (int)(bytes).len, (bytes).len ? (const char *)(bytes).data : ""

static void audit(const Inspection *inspection, const char *client_name, Bytes who,
                  const RowView *row, bool forced) {
    Bytes user = label_of(row->labels, LABEL_USER);
    const char *mode =
        protobuf_c_enum_descriptor_get_value(&enq__mode__descriptor, row->mode)->name;
    platform_log(inspection->platform, LOG_TOPIC_LOCKS, LOG_WARNING_LEVEL,
                 "audit: %s (%.*s) deleted%s the lock with token %" PRIu64
                 ": mode %s, owner '%.*s', update owner '%.*s', user '%.*s', name '%.*s', "
                 "argument '%.*s'",
                 client_name, SPELLED(who), forced ? " by force" : "", row->token, mode,
                 SPELLED(row->owner), SPELLED(row->update_owner), SPELLED(user), SPELLED(row->name),
                 SPELLED(row->argument));
}

static Enq__Deletion__Outcome delete_row(const Inspection *inspection, const char *client_name,
                                         const Enq__DeleteRequest *request,
                                         const Enq__ListedRow *listed) {
    RowView row;
    if (!table_row(inspection->table, listed->id, &row) || row.token != listed->token)
        return ENQ__DELETION__OUTCOME__GONE;
    // A silent holder may only be cut off from us, and relies on its lock until its lease ends.
    bool needs_force = inspected_holder(inspection, &row).state != ENQ__HOLDER__STATE__DETACHED;
    if (needs_force && !request->force)
        return ENQ__DELETION__OUTCOME__PROTECTED;
    audit(inspection, client_name, request->who, &row, needs_force);
    waiters_delete_row(inspection->waiters, row.id);
    return ENQ__DELETION__OUTCOME__DELETED;
}

static bool accept_request(const Inspection *inspection, const Enq__DeleteRequest *request,
                           const Answer *answer) {
    if (request->n_rows > DELETE_ROWS_MAX)
        answer_refuse(answer, ENQ__RESULT__LIMIT_EXCEEDED, "too many rows in one deletion");
    else if (request->who.len > LABEL_BYTES_MAX || !text_is_valid(request->who))
        answer_refuse(answer, ENQ__RESULT__INVALID, "`who` is too long, or not valid text");
    else if (request->table_id != inspection->state->record.table_id)
        answer_refuse(answer, ENQ__RESULT__REFUSED, "the rows were listed from another table");
    return answer->reply->result == ENQ__RESULT__OK;
}

size_t delete_answer(const Inspection *inspection, const char *client_name,
                     const Enq__DeleteRequest *request, const Answer *answer) {
    if (!accept_request(inspection, request, answer))
        return 0;
    Enq__Deletion *deletion = message_new(&enq__deletion__descriptor, answer->arena);
    deletion->n_outcomes = request->n_rows;
    deletion->outcomes =
        arena_allocate(answer->arena, request->n_rows * sizeof *deletion->outcomes);
    size_t deleted = 0;
    for (size_t i = 0; i < request->n_rows; i++) {
        deletion->outcomes[i] = delete_row(inspection, client_name, request, request->rows[i]);
        deleted += deletion->outcomes[i] == ENQ__DELETION__OUTCOME__DELETED;
    }
    answer->body->deletion = deletion;
    return deleted;
}
