#include "enqserver/inspect/oldest.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    STRETCH_ROWS = 4096
};

void oldest_free(Oldest *oldest) {
    free(oldest->by_stretch);
}

static void keep_older(const Table *table, uint64_t id, RowView *oldest) {
    RowView row;
    if (id == 0 || id >= table_row_id_end(table) || !table_row(table, (RowId)id, &row))
        return;
    if (!oldest->id || row.granted_at_s < oldest->granted_at_s ||
        (row.granted_at_s == oldest->granted_at_s && row.token < oldest->token))
        *oldest = row;
}

void oldest_step(Oldest *oldest, const Table *table) {
    size_t stretches = table_row_id_end(table) / STRETCH_ROWS + 1;
    if (stretches > oldest->stretches)
        oldest->by_stretch =
            grow_zeroed(oldest->by_stretch, oldest->stretches, stretches, sizeof(RowId));
    oldest->stretches = stretches;
    size_t stretch = oldest->next++ % stretches;
    uint64_t end = MIN_OF((stretch + 1) * STRETCH_ROWS, table_row_id_end(table));
    RowView row = {0};
    for (uint64_t id = stretch * STRETCH_ROWS; id < end; id++)
        keep_older(table, id, &row);
    oldest->by_stretch[stretch] = row.id;
}

void oldest_refresh(Oldest *oldest, const Table *table, size_t rows) {
    for (size_t done = 0; done < MIN_OF(rows, table_row_id_end(table)); done += STRETCH_ROWS)
        oldest_step(oldest, table);
}

bool oldest_row(const Oldest *oldest, const Table *table, RowView *row) {
    *row = (RowView){0};
    for (size_t i = 0; i < oldest->stretches; i++)
        keep_older(table, oldest->by_stretch[i], row);
    return row->id != 0;
}
