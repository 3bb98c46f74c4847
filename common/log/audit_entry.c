#include "common/log/audit_entry.h"

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/log/log_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

const char *audit_result_name(Enq__Result result) {
    return protobuf_c_enum_descriptor_get_value(&enq__result__descriptor, result)->name;
}

const char *audit_command_name(const Enq__ClusterRequest *command) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(command->base.descriptor, command->command_case);
    return field ? field->name : "unknown";
}

const char *audit_inspection_name(const Enq__InspectRequest *request) {
    if (request->command_case == ENQ__INSPECT_REQUEST__COMMAND_DELETION)
        return "delete";
    return request->command_case == ENQ__INSPECT_REQUEST__COMMAND_TRACE ? "trace" : NULL;
}

static void put(Buffer *out, const char *text) {
    buffer_append(out, text, strlen(text));
}

static void put_key(Buffer *out, const char *key) {
    put(out, ",\"");
    put(out, key);
    put(out, "\":");
}

static void put_text(Buffer *out, const char *key, Bytes text) {
    if (text.len == 0)
        return;
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of(text.data, MIN_OF(text.len, AUDIT_TEXT_BYTES_MAX)));
    put_key(out, key);
    put(out, "\"");
    for (size_t at = 0; at < printable.len; at++) {
        if (printable.data[at] == '"' || printable.data[at] == '\\')
            put(out, "\\");
        buffer_append(out, &printable.data[at], 1);
    }
    put(out, "\"");
    buffer_free(&printable);
}

// The schemas spell their names in capitals.
static void put_word(Buffer *out, const char *key, const char *word) {
    size_t at = out->len;
    put_text(out, key, bytes_of_string(word ? word : ""));
    for (; at < out->len; at++)
        out->data[at] = (uint8_t)tolower(out->data[at]);
}

void audit_format(Buffer *out, const AuditEntry *entry, uint64_t wall_us) {
    put(out, "{\"time\":\"");
    log_put_time(out, wall_us);
    put(out, "\"");
    put_word(out, "action", entry->action);
    put_word(out, "result", entry->result);
    put_text(out, "who", entry->who);
    put_word(out, "access", entry->access);
    put_text(out, "address", bytes_of_string(entry->address ? entry->address : ""));
    for (const AuditField *field = entry->fields; field < entry->fields + entry->field_count;
         field++) {
        if (field->text.len > 0) {
            put_text(out, field->key, field->text);
            continue;
        }
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRIu64, field->number);
        put_key(out, field->key);
        put(out, digits);
    }
    put(out, "}\n");
}
