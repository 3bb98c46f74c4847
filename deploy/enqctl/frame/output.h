// What enqctl prints: errors, JSON, users' text and tables.
#pragma once

#include "deploy/enqctl/frame/command.h"
#include "proto/libenq/raw.h"

#include <jansson.h>
#include <stdarg.h>

ExitCode exit_code_of(enq_result result);

// Ends the program. Prints the message, made printable, on standard error; with --json also
// {"result": RESULT, "message": ...} on standard output.
__attribute__((format(printf, 4, 5))) _Noreturn void
ctl_fail(Ctl *ctl, ExitCode code, const char *result, const char *format, ...);
// ctl_fail for bad usage or input.
#define ctl_fail_usage(ctl, ...) ctl_fail(ctl, EXIT_USAGE, "invalid", __VA_ARGS__)
// Unless `result`, just returned by libenq, is ENQ_OK: ctl_fail with its name and message.
void ctl_check(Ctl *ctl, enq_result result);
// The message of libenq's last reply, or else the result's name.
const char *last_message(enq_result result);

// A printable line on standard error, after the program's name.
__attribute__((format(printf, 2, 3))) void ctl_note(const Ctl *ctl, const char *format, ...);
// A line on standard output, made printable. It cannot hold a line break or a tab.
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);
// The arguments of "%.*s" for Bytes.
#define BYTES_ARGS(bytes) (int)(bytes).len, (bytes).len ? (const char *)(bytes).data : ""

// Prints the document as one line of ASCII, flushes, and frees it.
void print_json(json_t *document);
// A string. Bytes that are not UTF-8, as an owner's may be, come out as printable escapes.
json_t *json_of_bytes(Bytes text);
json_t *json_of_string(const char *text);
// A table's or a replicator's id, as 16 hexadecimal digits.
json_t *json_of_id(uint64_t id);
json_t *json_of_row(const Enq__Row *row);
char mode_letter(Enq__Mode mode);

typedef struct {
    char text[32];
} ShortText;

// For use in an argument list: print_line("%s", duration_text(us).text).
ShortText duration_text(uint64_t us);     // "850 us", "1.2 s", "3 h 5 min"
ShortText seconds_text(uint64_t seconds); // "40 s", "15 min"
ShortText time_left_text(uint32_t ms);    // The same
ShortText count_text(uint64_t count);     // "1,234,567"

// Columns that line up. A zeroed Grid is empty and ready; its first row is the heading.
typedef struct {
    Buffer cells;
    uint32_t right_aligned; // One bit for each column.
} Grid;

// The cell is made printable.
__attribute__((format(printf, 2, 3))) void grid_cell(Grid *grid, const char *format, ...);
void grid_bytes(Grid *grid, Bytes text);
void grid_end_row(Grid *grid);
// A whole row, ended by NULL.
__attribute__((sentinel)) void grid_row(Grid *grid, ...);
// Prints on standard output, and empties the grid.
void grid_print(Grid *grid);
