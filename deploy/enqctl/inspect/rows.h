// Prints any number of rows as they arrive, in constant memory.
#pragma once

#include "deploy/enqctl/inspect/show.h"

typedef enum {
    ROWS_AS_TABLE,
    ROWS_AS_CSV,
    ROWS_AS_JSON,
} RowFormat;

// Set `format` and zero the rest.
typedef struct {
    RowFormat format;
    uint64_t count;
    Grid grid;
    Buffer line;
} RowWriter;

void rows_add(RowWriter *writer, const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s);
// Prints what is left, and flushes. JSON is left open for rows_close_json.
void rows_end(RowWriter *writer);
// Ends the document {"locks": [...] with the members of `rest`, which it frees.
void rows_close_json(json_t *rest);

// A row as the listing's JSON has it.
json_t *json_of_listed_row(const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s);
