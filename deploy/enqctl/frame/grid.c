// Columns that line up. Printable text has no tab or line break, so those end the cells and rows.
#include "common/base/memory.h"
#include "common/base/text.h"
#include "deploy/enqctl/frame/output.h"

#include <stdarg.h>
#include <uniwidth.h>

enum {
    COLUMNS_MAX = 32,
    GUTTER = 2,
};

void grid_bytes(Grid *grid, Bytes text) {
    text_append_printable(&grid->cells, text);
    buffer_append(&grid->cells, "\t", 1);
}

void grid_end_row(Grid *grid) {
    buffer_append(&grid->cells, "\n", 1);
}

void grid_row(Grid *grid, ...) {
    va_list cells;
    va_start(cells, grid);
    for (const char *cell; (cell = va_arg(cells, const char *));)
        grid_bytes(grid, bytes_of_string(cell));
    va_end(cells);
    grid_end_row(grid);
}

typedef struct {
    Bytes text;
    size_t width; // On a terminal.
} Cell;

static Cell read_cell(const uint8_t *start) {
    size_t length = 0;
    uint8_t bits = 0;
    for (; start[length] != '\t'; length++)
        bits |= start[length];
    return (Cell){bytes_of(start, length),
                  bits < 0x80 ? length : (size_t)u8_width(start, length, "UTF-8")};
}

// Widens `widths` to fit every cell, and appends the lines to `out` unless that is NULL.
static void lay_out(const Grid *grid, size_t widths[COLUMNS_MAX], Buffer *out) {
    size_t column = 0;
    size_t blanks = 0; // Owed before the next text, so that no line ends in blanks.
    for (size_t at = 0; at < grid->cells.len; at++) {
        if (grid->cells.data[at] == '\n') {
            column = blanks = 0;
            if (out)
                buffer_append(out, "\n", 1);
            continue;
        }
        REQUIRE(column < COLUMNS_MAX);
        Cell cell = read_cell(grid->cells.data + at);
        widths[column] = MAX_OF(widths[column], cell.width);
        size_t slack = widths[column] - cell.width;
        size_t before = (grid->right_aligned >> column) & 1 ? slack : 0;
        blanks += before;
        if (out && cell.text.len > 0) {
            memset(buffer_reserve(out, blanks), ' ', blanks);
            out->len += blanks;
            buffer_append(out, cell.text.data, cell.text.len);
            blanks = 0;
        }
        blanks += slack - before + GUTTER;
        column++;
        at += cell.text.len;
    }
}

void grid_print(Grid *grid) {
    size_t widths[COLUMNS_MAX] = {0};
    Buffer lines = {0};
    lay_out(grid, widths, NULL);
    lay_out(grid, widths, &lines);
    if (lines.len > 0)
        fwrite(lines.data, 1, lines.len, stdout);
    buffer_free(&lines);
    buffer_free(&grid->cells);
    grid->cells = (Buffer){0};
}
