#include "deploy/enqctl/inspect/show.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <time.h>

static json_t *json_of_enum(const ProtobufCEnumDescriptor *type, int number) {
    if (type == &enq__mode__descriptor)
        return json_sprintf("%c", mode_letter(number));
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    ShortText name;
    snprintf(name.text, sizeof name.text, "%s", value ? value->name : "unknown");
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)tolower(*letter);
    return json_string(name.text);
}

static json_t *json_of_value(const ProtobufCFieldDescriptor *field, const void *values, size_t i) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(((const uint32_t *)values)[i]);
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer((json_int_t)((const uint64_t *)values)[i]);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(((const protobuf_c_boolean *)values)[i]);
    case PROTOBUF_C_TYPE_ENUM:
        return json_of_enum(field->descriptor, ((const int *)values)[i]);
    case PROTOBUF_C_TYPE_BYTES:
        return json_of_bytes(((const Bytes *)values)[i]);
    default:
        REQUIRE(field->type == PROTOBUF_C_TYPE_MESSAGE);
        return json_of_message(((const ProtobufCMessage *const *)values)[i]);
    }
}

static json_t *json_of_field(const ProtobufCMessage *message,
                             const ProtobufCFieldDescriptor *field) {
    const char *start = (const char *)message;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return json_of_value(field, start + field->offset, 0);
    const void *values = *(const void *const *)(start + field->offset);
    json_t *list = json_array();
    for (size_t i = 0; i < *(const size_t *)(start + field->quantifier_offset); i++)
        json_array_append_new(list, json_of_value(field, values, i));
    return list;
}

json_t *json_of_message(const ProtobufCMessage *message) {
    if (!message)
        return json_null();
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &enq__row__descriptor)
        return json_of_row((const Enq__Row *)message);
    json_t *object = json_object();
    for (unsigned i = 0; i < type->n_fields; i++)
        json_object_set_new(object, type->fields[i].name, json_of_field(message, &type->fields[i]));
    return object;
}

json_t *json_of_top(const Enq__Top *top) {
    json_t *document = json_of_message(&top->base);
    json_t *holders = json_object_get(document, "holders");
    static const char *const lifted[] = {"locks", "owners", "users", "names"};
    for (size_t i = 0; i < ARRAY_COUNT(lifted); i++)
        json_object_set(document, lifted[i], json_object_get(holders, lifted[i]));
    json_object_del(document, "holders");
    return document;
}

void print_json_ok(json_t *document) {
    json_object_set_new(document, "result", json_string("ok"));
    print_json(document);
}

const char *holder_name(const Enq__Holder *holder) {
    static const char *const names[] = {"unknown", "handed_over", "alive",
                                        "silent",  "detached",    "expiring"};
    return names[holder && (unsigned)holder->state < ARRAY_COUNT(names) ? holder->state : 0];
}

ShortText holder_text(const Enq__Row *row, const Enq__Holder *holder) {
    ShortText out;
    if (row->time_left_ms)
        snprintf(out.text, sizeof out.text, "expires in %.12s",
                 time_left_text(row->time_left_ms).text);
    else if (holder && holder->state == ENQ__HOLDER__STATE__SILENT)
        snprintf(out.text, sizeof out.text, "silent, expires in %.12s",
                 seconds_text(holder->expires_in_ms / 1000).text);
    else
        snprintf(out.text, sizeof out.text, "%s", holder_name(holder));
    return out;
}

const Enq__Labels *labels_or_none(const Enq__Labels *labels) {
    static const Enq__Labels none = ENQ__LABELS__INIT;
    return labels ? labels : &none;
}

Bytes first_owner(Bytes owner, Bytes update_owner) {
    return owner.len > 0 ? owner : update_owner;
}

uint64_t age_s(uint64_t since_s, uint64_t now_s) {
    return now_s - MIN_OF(since_s, now_s);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
ShortText time_text(uint64_t unix_s, const char *format) {
    ShortText out = {0};
    struct tm local;
    if (localtime_r(&(time_t){(time_t)unix_s}, &local))
        strftime(out.text, sizeof out.text, format, &local);
    return out;
}
#pragma GCC diagnostic pop

double ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

ShortText percent_text(double fraction) {
    ShortText out;
    snprintf(out.text, sizeof out.text, "%.1f%%", fraction * 100);
    return out;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

void grid_lock_heading(Grid *grid) {
    grid_row(grid, "NAME", "ARGUMENT", "MODE", "OWNER", "UPDATE OWNER", "USER", "HOST", "AGE",
             "HOLDER", NULL);
}

static void grid_slot(Grid *grid, Bytes owner, uint32_t count) {
    if (count > 1)
        grid_cell(grid, "%.*s (x%u)", BYTES_ARGS(owner), count);
    else
        grid_bytes(grid, count ? owner : bytes_of_string("-"));
}

void grid_lock_row(Grid *grid, const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s) {
    grid_bytes(grid, row->name);
    grid_bytes(grid, row->argument);
    grid_bytes(grid, bytes_of(&(char){mode_letter(row->mode)}, 1));
    grid_slot(grid, row->owner, row->owner_count);
    grid_slot(grid, row->update_owner, row->update_count);
    grid_bytes(grid, labels_or_none(row->labels)->user);
    grid_bytes(grid, labels_or_none(row->labels)->host);
    grid_bytes(grid, bytes_of_string(seconds_text(age_s(row->granted_at_s, now_s)).text));
    grid_bytes(grid, bytes_of_string(holder_text(row, holder).text));
    grid_end_row(grid);
}
