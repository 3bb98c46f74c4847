#include "enqserver/inspect/oldest.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    STRETCH_ROWS = 4096
};

void oldest_free(Oldest *oldest) {
    free(oldest->by_stretch);
}

static void keep_older(const Records *records, uint64_t id, RowView *oldest) {
    RowView row;
    if (id == 0 || id >= records_row_id_end(records) || !records_row(records, (RowId)id, &row))
        return;
    if (!oldest->id || row.granted_at_s < oldest->granted_at_s ||
        (row.granted_at_s == oldest->granted_at_s && row.token < oldest->token))
        *oldest = row;
}

void oldest_step(Oldest *oldest, const Records *records) {
    size_t stretches = records_row_id_end(records) / STRETCH_ROWS + 1;
    if (stretches > oldest->stretches)
        oldest->by_stretch =
            grow_zeroed(oldest->by_stretch, oldest->stretches, stretches, sizeof(RowId));
    oldest->stretches = stretches;
    size_t stretch = oldest->next++ % stretches;
    uint64_t end = MIN_OF((stretch + 1) * STRETCH_ROWS, records_row_id_end(records));
    RowView row = {0};
    for (uint64_t id = stretch * STRETCH_ROWS; id < end; id++)
        keep_older(records, id, &row);
    oldest->by_stretch[stretch] = row.id;
}

void oldest_refresh(Oldest *oldest, const Records *records, size_t rows) {
    for (size_t done = 0; done < MIN_OF(rows, records_row_id_end(records)); done += STRETCH_ROWS)
        oldest_step(oldest, records);
}

bool oldest_row(const Oldest *oldest, const Records *records, RowView *row) {
    *row = (RowView){0};
    for (size_t i = 0; i < oldest->stretches; i++)
        keep_older(records, oldest->by_stretch[i], row);
    return row->id != 0;
}
