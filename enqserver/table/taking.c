#include "enqserver/table/taking.h"

#include "enqserver/table/owners.h"

// The first counts, unless a later one is the first from a live session.
void taking_record(Table *table, const Caller *caller, const Entry *owner, RowId row,
                   Verdict *verdict) {
    uint32_t session = owner->session == caller->session ? 0 : owner->session;
    if (verdict->taking && (verdict->taking->session || !session))
        return;
    arena_reset(&table->taking_memory);
    Taking *taking = arena_allocate(&table->taking_memory, sizeof *taking);
    *taking = (Taking){session, .is_of_other_identity = owner->identity != caller->identity};
    table_row(table, row, &taking->row);
    row_view_keep(&taking->row, &table->taking_memory);
    verdict->taking = taking;
}
