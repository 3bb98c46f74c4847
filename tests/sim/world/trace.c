// The readable account of a run.
#include "tests/sim/world/timeline.h"

#include "common/base/text.h"
#include "common/wire/frame.h"

#include <inttypes.h>
#include <stdarg.h>

enum {
    SHOWN_BYTES_MAX = 12
};

static void start_line(const char *who) {
    fprintf(timeline.trace, "%10.3f %-12s ", (double)timeline.now_us / MS, who);
}

void trace_line(const char *who, const char *format, ...) {
    start_line(who);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(timeline.trace, format, arguments);
    va_end(arguments);
    fputc('\n', timeline.trace);
}

static void print_bytes(const char *name, Bytes bytes) {
    if (bytes.len > SHOWN_BYTES_MAX || !text_is_valid(bytes)) {
        fprintf(timeline.trace, " %s=(%zu bytes)", name, bytes.len);
    } else if (bytes.len > 0) {
        Buffer shown = {0};
        text_append_printable(&shown, bytes);
        fprintf(timeline.trace, " %s=%.*s", name, (int)shown.len, shown.data);
        buffer_free(&shown);
    }
}

static void print_fields(const ProtobufCMessage *message);

static void print_message(const ProtobufCFieldDescriptor *field, const ProtobufCMessage *message) {
    bool is_choice = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
    if (!message || (!is_choice && protobuf_c_message_get_packed_size(message) == 0))
        return;
    fprintf(timeline.trace, " %s{", field->name);
    print_fields(message);
    fputs(" }", timeline.trace);
}

static void print_value(const ProtobufCFieldDescriptor *field, const void *value) {
    FILE *out = timeline.trace;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        print_message(field, *(ProtobufCMessage *const *)value);
        return;
    case PROTOBUF_C_TYPE_BYTES:
        print_bytes(field->name, *(const Bytes *)value);
        return;
    case PROTOBUF_C_TYPE_STRING:
        if (**(char *const *)value)
            fprintf(out, " %s=\"%s\"", field->name, *(char *const *)value);
        return;
    case PROTOBUF_C_TYPE_ENUM:
        if (*(const int *)value)
            fprintf(
                out, " %s",
                protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value)->name);
        return;
    case PROTOBUF_C_TYPE_BOOL:
        if (*(const protobuf_c_boolean *)value)
            fprintf(out, " %s", field->name);
        return;
    case PROTOBUF_C_TYPE_FIXED64: // Ids and checksums: the first digits tell them apart.
        if (*(const uint64_t *)value)
            fprintf(out, " %s=%04" PRIx64, field->name, *(const uint64_t *)value >> 48);
        return;
    case PROTOBUF_C_TYPE_UINT64:
        if (*(const uint64_t *)value)
            fprintf(out, " %s=%" PRIu64, field->name, *(const uint64_t *)value);
        return;
    default:
        if (*(const uint32_t *)value)
            fprintf(out, " %s=%" PRIu32, field->name, *(const uint32_t *)value);
    }
}

static size_t item_size(const ProtobufCFieldDescriptor *field) {
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(Bytes);
    return field->type == PROTOBUF_C_TYPE_UINT32 ? sizeof(uint32_t) : sizeof(void *);
}

static void print_fields(const ProtobufCMessage *message) {
    for (unsigned index = 0; index < message->descriptor->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[index];
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            for (size_t item = 0; item < *(const size_t *)quantifier; item++)
                print_value(field, *(char *const *)value + item * item_size(field));
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(const uint32_t *)quantifier == field->id) {
            print_value(field, value);
        }
    }
}

void trace_frame(const char *who, const char *sender, const ProtobufCMessageDescriptor *type,
                 Bytes payload) {
    Arena arena = {0};
    const ProtobufCMessage *message = frame_decode(type, payload, &arena);
    start_line(who);
    fprintf(timeline.trace, "from %s:", sender);
    if (message)
        print_fields(message);
    fputc('\n', timeline.trace);
    arena_free(&arena);
}
