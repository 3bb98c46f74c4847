#include "enqserver/inspect/delete.h"

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/listing/list.h"
#include "enqserver/inspect/audit_row.h"

// What one request has done.
typedef struct {
    size_t deleted, spared;
} Tally;

// The request's first row of each outcome stands for the others, which are bulk work.
static void audit(const Inspection *inspection, AuditEntry entry, Bytes who, const RowView *row,
                  bool is_first) {
    entry.is_bulk = !is_first;
    audit_text(&entry, "login", who);
    audit_number(&entry, "live_session", MAX_OF(row->owner_session, row->update_session));
    audit_row(&entry, row, true);
    platform_audit(inspection->platform, &entry);
}

static Enq__Deletion__Outcome delete_row(const Inspection *inspection, AuditEntry entry,
                                         const Enq__DeleteRequest *request,
                                         const Enq__ListedRow *listed, Tally *tally) {
    RowView row;
    if (!table_row(inspection->table, listed->id, &row) || row.token != listed->token)
        return ENQ__DELETION__OUTCOME__GONE;
    // A silent holder may only be cut off from us, and relies on its lock until its lease ends.
    bool needs_force = inspected_holder(inspection, &row).state != ENQ__HOLDER__STATE__DETACHED;
    bool is_spared = needs_force && !request->force;
    size_t *count = is_spared ? &tally->spared : &tally->deleted;
    entry.result = audit_result_name(is_spared ? ENQ__RESULT__REFUSED : ENQ__RESULT__OK);
    audit_number(&entry, "forced", needs_force && request->force);
    audit_number(&entry, "of", request->n_rows);
    audit(inspection, entry, request->who, &row, (*count)++ == 0);
    if (is_spared)
        return ENQ__DELETION__OUTCOME__PROTECTED;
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

size_t delete_answer(const Inspection *inspection, const AuditEntry *actor,
                     const Enq__DeleteRequest *request, const Answer *answer) {
    if (!accept_request(inspection, request, answer))
        return 0;
    Enq__Deletion *deletion = message_new(&enq__deletion__descriptor, answer->arena);
    deletion->n_outcomes = request->n_rows;
    deletion->outcomes =
        arena_allocate(answer->arena, request->n_rows * sizeof *deletion->outcomes);
    Tally tally = {0};
    for (size_t i = 0; i < request->n_rows; i++)
        deletion->outcomes[i] = delete_row(inspection, *actor, request, request->rows[i], &tally);
    answer->body->deletion = deletion;
    return tally.deleted;
}
