#include "deploy/enqctl/frame/output.h"

#include "common/base/memory.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

// Declares `text`, which the caller frees, and its `length`, from a function's `...`.
#define FORMAT_ARGUMENTS(text, format)                                                             \
    char *text = NULL;                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int length = vasprintf(&(text), format, arguments);                                            \
    va_end(arguments);                                                                             \
    REQUIRE(length >= 0)

char *ctl_format(Ctl *ctl, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *kept = arena_vformat(&ctl->arena, format, arguments);
    va_end(arguments);
    return kept;
}

static void write_line(FILE *stream, const char *speaker, const char *text) {
    Buffer line = {0};
    if (speaker) {
        buffer_append(&line, speaker, strlen(speaker));
        buffer_append(&line, ": ", 2);
    }
    text_append_printable(&line, bytes_of_string(text));
    buffer_append(&line, "\n", 1);
    fwrite(line.data, 1, line.len, stream);
    buffer_free(&line);
}

void print_line(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    write_line(stdout, NULL, text);
    free(text);
}

void ctl_note(const Ctl *ctl, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    fflush(stdout);
    write_line(stderr, ctl->program_name, text);
    free(text);
}

void ctl_fail(Ctl *ctl, ExitCode code, const char *result, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    ctl_note(ctl, "%s", text);
    if (ctl->json)
        print_json(json_pack("{ss so}", "result", result, "message", json_of_string(text)));
    fflush(stdout);
    // Clients may still be running their threads, so exit handlers must not.
    _Exit(code);
}

ExitCode exit_code_of(enq_result result) {
    if (result == ENQ_OK)
        return EXIT_DONE;
    if (result < ENQ_TABLE_FULL)
        return EXIT_REFUSED;
    if (result < ENQ_INVALID)
        return EXIT_LIMIT;
    return result == ENQ_INVALID ? EXIT_USAGE : EXIT_UNREACHABLE;
}

const char *last_message(enq_result result) {
    const char *message = enq_last_reply()->message;
    return *message ? message : enq_result_name(result);
}

void ctl_check(Ctl *ctl, enq_result result) {
    if (result != ENQ_OK)
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "%s", last_message(result));
}

void print_json(json_t *document) {
    REQUIRE(document != NULL);
    json_dumpf(document, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
    fflush(stdout);
    json_decref(document);
}

json_t *json_of_bytes(Bytes text) {
    json_t *string = json_stringn(text.len ? (const char *)text.data : "", text.len);
    if (string)
        return string;
    Buffer printable = {0};
    text_append_printable(&printable, text);
    string = json_stringn((const char *)printable.data, printable.len);
    buffer_free(&printable);
    return string;
}

json_t *json_of_string(const char *text) {
    return json_of_bytes(bytes_of_string(text));
}

json_t *json_of_id(uint64_t id) {
    return json_sprintf("%016" PRIx64, id);
}

char mode_letter(Enq__Mode mode) {
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&enq__mode__descriptor, mode);
    return value ? value->name[0] : '?';
}

json_t *json_of_row(const Enq__Row *row) {
    static const Enq__Labels no_labels = ENQ__LABELS__INIT;
    const Enq__Labels *labels = row->labels ? row->labels : &no_labels;
    char mode[] = {mode_letter(row->mode), 0};
    // clang-format off
    return json_pack("{so so ss so sI so sI so sb sI sI so so so so so so}",
        "name", json_of_bytes(row->name),
        "argument", json_of_bytes(row->argument),
        "mode", mode,
        "owner", json_of_bytes(row->owner),
        "owner_count", (json_int_t)row->owner_count,
        "update_owner", json_of_bytes(row->update_owner),
        "update_count", (json_int_t)row->update_count,
        "user", json_of_bytes(labels->user),
        "backup", row->backup,
        "token", (json_int_t)row->token,
        "granted_at", (json_int_t)row->granted_at_s,
        "client", json_of_bytes(labels->client),
        "transaction", json_of_bytes(labels->transaction),
        "object", json_of_bytes(labels->object),
        "host", json_of_bytes(labels->host),
        "process", json_of_bytes(labels->process),
        "time_left_ms", row->time_left_ms ? json_integer(row->time_left_ms) : json_null());
    // clang-format on
}

ShortText duration_text(uint64_t us) {
    ShortText out;
    unsigned minutes = (unsigned)(us / 60000000);
    if (us < 1000)
        snprintf(out.text, sizeof out.text, "%u us", (unsigned)us);
    else if (us < 1000000)
        snprintf(out.text, sizeof out.text, "%.*f ms", us < 10000, (double)us / 1e3);
    else if (minutes < 2)
        snprintf(out.text, sizeof out.text, "%.*f s", us < 10000000, (double)us / 1e6);
    else if (minutes < 60)
        snprintf(out.text, sizeof out.text, "%u min", minutes);
    else if (minutes < 48 * 60)
        snprintf(out.text, sizeof out.text, "%u h %u min", minutes / 60, minutes % 60);
    else
        snprintf(out.text, sizeof out.text, "%u d %u h", minutes / (24 * 60), minutes / 60 % 24);
    return out;
}

ShortText seconds_text(uint64_t seconds) {
    if (seconds >= 120)
        return duration_text(seconds * 1000000);
    ShortText out;
    snprintf(out.text, sizeof out.text, "%u s", (unsigned)seconds);
    return out;
}

// To the nearest second, so that a fresh grant of 15 minutes does not show as 14.
ShortText time_left_text(uint32_t ms) {
    return seconds_text(MAX_OF(((uint64_t)ms + 500) / 1000, 1));
}

ShortText count_text(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText out = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}

void grid_cell(Grid *grid, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    grid_bytes(grid, bytes_of(text, (size_t)length));
    free(text);
}
