#include "deploy/enqctl/inspect/rows.h"

#include "common/base/memory.h"
#include "common/base/text.h"

#include <stdlib.h>

enum {
    TABLE_BLOCK_ROWS = 5000, // Each block has its own heading and column widths.
    FIELD_COUNT = 19,
};

typedef enum {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_FLAG,
    FIELD_ABSENT, // Null in JSON, and empty in CSV.
} FieldKind;

typedef struct {
    const char *name;
    FieldKind kind;
    Bytes text;
    uint64_t number;
} Field;

typedef struct {
    Field all[FIELD_COUNT];
} Fields;

// `mode` receives the mode's letter.
static Fields fields_of(const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s,
                        char *mode) {
    const Enq__Labels *labels = labels_or_none(row->labels);
    *mode = mode_letter(row->mode);
    return (Fields){{
        {"name", .text = row->name},
        {"argument", .text = row->argument},
        {"mode", .text = bytes_of(mode, 1)},
        {"owner", .text = row->owner},
        {"owner_count", FIELD_NUMBER, .number = row->owner_count},
        {"update_owner", .text = row->update_owner},
        {"update_count", FIELD_NUMBER, .number = row->update_count},
        {"user", .text = labels->user},
        {"backup", FIELD_FLAG, .number = row->backup},
        {"token", FIELD_NUMBER, .number = row->token},
        {"granted_at", FIELD_NUMBER, .number = row->granted_at_s},
        {"client", .text = labels->client},
        {"transaction", .text = labels->transaction},
        {"object", .text = labels->object},
        {"host", .text = labels->host},
        {"process", .text = labels->process},
        {"age_s", FIELD_NUMBER, .number = age_s(row->granted_at_s, now_s)},
        {"holder", .text = bytes_of_string(holder_name(holder))},
        {"time_left_ms", row->time_left_ms ? FIELD_NUMBER : FIELD_ABSENT,
         .number = row->time_left_ms},
    }};
}

json_t *json_of_listed_row(const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s) {
    json_t *object = json_of_row(row);
    json_object_set_new(object, "age_s", json_integer((json_int_t)age_s(row->granted_at_s, now_s)));
    json_object_set_new(object, "holder", json_string(holder_name(holder)));
    if (holder && holder->state == ENQ__HOLDER__STATE__SILENT)
        json_object_set_new(object, "lease_left_ms", json_integer(holder->expires_in_ms));
    return object;
}

static void put(Buffer *line, const char *text) {
    buffer_append(line, text, strlen(text));
}

static void put_number_or_flag(Buffer *line, const Field *field) {
    if (field->kind == FIELD_FLAG) {
        put(line, field->number ? "true" : "false");
        return;
    }
    char digits[20], *first = digits + sizeof digits;
    uint64_t rest = field->number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    buffer_append(line, first, (size_t)(digits + sizeof digits - first));
}

// Printable ASCII that neither JSON nor CSV needs to escape.
static bool is_plain(Bytes text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            return false;
    return true;
}

// Jansson takes ten times as long for a row, so it gets only the strings that need escapes.
static void put_json_string(Buffer *line, Bytes text) {
    if (is_plain(text)) {
        put(line, "\"");
        buffer_append(line, text.data, text.len);
        put(line, "\"");
        return;
    }
    json_t *string = json_of_bytes(text);
    char *encoded = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    put(line, encoded);
    free(encoded);
    json_decref(string);
}

static void put_json_row(Buffer *line, const Fields *fields) {
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        const Field *field = &fields->all[i];
        buffer_append(line, i == 0 ? "\n{\"" : ", \"", 3);
        put(line, field->name);
        put(line, "\": ");
        if (field->kind == FIELD_TEXT)
            put_json_string(line, field->text);
        else if (field->kind == FIELD_ABSENT)
            put(line, "null");
        else
            put_number_or_flag(line, field);
    }
    put(line, "}");
}

// A spreadsheet runs a cell that starts with one of these, blanks aside, even if it is quoted.
static bool looks_like_formula(Bytes text) {
    size_t at = 0;
    while (at < text.len && text.data[at] == ' ')
        at++;
    return at < text.len && strchr("=+-@", text.data[at]);
}

static void put_csv_text(Buffer *line, Bytes text) {
    Buffer printable = {0};
    if (!is_plain(text)) {
        text_append_printable(&printable, text);
        text = buffer_bytes(&printable);
    }
    put(line, looks_like_formula(text) ? "\"'" : "\"");
    for (size_t i = 0; i < text.len; i++)
        buffer_append(line, text.data[i] == '"' ? "\"\"" : (const char *)&text.data[i],
                      text.data[i] == '"' ? 2 : 1);
    put(line, "\"");
    buffer_free(&printable);
}

static void put_csv_row(Buffer *line, const Fields *fields) {
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        const Field *field = &fields->all[i];
        if (field->kind == FIELD_NUMBER || field->kind == FIELD_FLAG)
            put_number_or_flag(line, field);
        else if (field->text.len > 0)
            put_csv_text(line, field->text);
        buffer_append(line, i + 1 < FIELD_COUNT ? "," : "\n", 1);
    }
}

static void print_opening(RowFormat format) {
    if (format == ROWS_AS_JSON)
        fputs("{\"locks\": [", stdout);
    if (format != ROWS_AS_CSV)
        return;
    Fields fields = fields_of(&(Enq__Row)ENQ__ROW__INIT, NULL, 0, &(char){0});
    for (size_t i = 0; i < FIELD_COUNT; i++)
        printf("%s%c", fields.all[i].name, i + 1 < FIELD_COUNT ? ',' : '\n');
}

static void add_to_table(RowWriter *writer, const Enq__Row *row, const Enq__Holder *holder,
                         uint64_t now_s) {
    if (writer->count % TABLE_BLOCK_ROWS == 0) {
        grid_print(&writer->grid);
        grid_lock_heading(&writer->grid);
    }
    grid_lock_row(&writer->grid, row, holder, now_s);
}

static void print_record(RowWriter *writer, const Enq__Row *row, const Enq__Holder *holder,
                         uint64_t now_s) {
    char mode;
    Fields fields = fields_of(row, holder, now_s, &mode);
    writer->line.len = 0;
    if (writer->count == 0)
        print_opening(writer->format);
    else if (writer->format == ROWS_AS_JSON)
        put(&writer->line, ",");
    (writer->format == ROWS_AS_JSON ? put_json_row : put_csv_row)(&writer->line, &fields);
    fwrite(writer->line.data, 1, writer->line.len, stdout);
}

void rows_add(RowWriter *writer, const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s) {
    (writer->format == ROWS_AS_TABLE ? add_to_table : print_record)(writer, row, holder, now_s);
    writer->count++;
}

void rows_end(RowWriter *writer) {
    if (writer->count == 0)
        print_opening(writer->format);
    if (writer->format == ROWS_AS_JSON)
        fputs(writer->count ? "\n]" : "]", stdout);
    grid_print(&writer->grid);
    buffer_free(&writer->line);
    fflush(stdout);
}

void rows_close_json(json_t *rest) {
    fputs(", ", stdout);
    json_dumpf(rest, stdout, JSON_EMBED | JSON_ENSURE_ASCII);
    fputs("}\n", stdout);
    json_decref(rest);
}
