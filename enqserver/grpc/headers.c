#include "enqserver/grpc/headers.h"

#include "common/listing/answer.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

enum {
    FIELD_OVERHEAD_BYTES = 32,
    TIMEOUT_DIGITS_MAX = 9, // The standard says 8, but some libraries send one more.
    DIGITS_BYTES = 12,
};

static bool is_text(Bytes bytes, const char *text) {
    return bytes_equal(bytes, bytes_of_string(text));
}

// ---- A call's headers ----

CallHeaders call_headers_none(void) {
    return (CallHeaders){.timeout_us = NEVER};
}

static bool parse_timeout(Bytes value, uint64_t *timeout_us) {
    static const char units[] = {'H', 'M', 'S', 'm', 'u', 'n'};
    static const uint64_t unit_us[] = {
        3600 * US_PER_SECOND, 60 * US_PER_SECOND, US_PER_SECOND, US_PER_MS, 1, 0};
    if (value.len < 2 || value.len > TIMEOUT_DIGITS_MAX + 1)
        return false;
    uint64_t count = 0;
    for (size_t at = 0; at < value.len - 1; at++) {
        if (value.data[at] < '0' || value.data[at] > '9')
            return false;
        count = count * 10 + (value.data[at] - '0');
    }
    const char *unit = memchr(units, value.data[value.len - 1], sizeof units);
    if (unit)
        *timeout_us = *unit == 'n' ? count / 1000 : count * unit_us[unit - units];
    return unit != NULL;
}

void call_headers_add(CallHeaders *headers, Bytes name, Bytes value) {
    headers->bytes += name.len + value.len + FIELD_OVERHEAD_BYTES;
    if (is_text(name, ":path"))
        headers->method = method_at(value);
    else if (is_text(name, ":method"))
        headers->is_post = is_text(value, "POST");
    else if (is_text(name, "content-type"))
        headers->is_grpc =
            is_text(value, "application/grpc") || is_text(value, "application/grpc+proto");
    else if (is_text(name, "grpc-timeout"))
        headers->has_bad_timeout |= !parse_timeout(value, &headers->timeout_us);
}

GrpcStatus call_headers_judge(const CallHeaders *headers) {
    if (!headers->is_post)
        return (GrpcStatus){GRPC_INVALID_ARGUMENT, "this port serves gRPC, whose method is POST",
                            .http_status = "405"};
    if (!headers->is_grpc)
        return (GrpcStatus){GRPC_INVALID_ARGUMENT, "the content-type is not application/grpc",
                            .http_status = "415"};
    if (headers->bytes > GRPC_HEADER_BYTES_MAX)
        return grpc_status(GRPC_RESOURCE_EXHAUSTED, "the call's headers are longer than 16 KiB");
    if (headers->method == METHOD_UNKNOWN)
        return grpc_status(GRPC_UNIMPLEMENTED, "this server has no such service or method");
    if (headers->has_bad_timeout)
        return grpc_status(GRPC_INVALID_ARGUMENT, "the header grpc-timeout is malformed");
    if (headers->timeout_us == 0)
        return grpc_status(GRPC_DEADLINE_EXCEEDED, "the deadline had passed when the call arrived");
    return grpc_status(GRPC_OK, NULL);
}

// ---- An answer's headers ----

static void add(HeaderList *list, const char *name, const char *value, uint8_t flags) {
    REQUIRE(list->count < HEADER_FIELDS_MAX);
    list->fields[list->count++] = (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name),
                                               strlen(value), NGHTTP2_NV_FLAG_NO_COPY_NAME | flags};
}

static void add_constant(HeaderList *list, const char *name, const char *value) {
    add(list, name, value, NGHTTP2_NV_FLAG_NO_COPY_VALUE);
}

// In HPACK's table it would only push out the constant ones.
static void add_unique(HeaderList *list, const char *name, const char *value) {
    add(list, name, value, NGHTTP2_NV_FLAG_NO_INDEX);
}

static const char *decimal(uint32_t number, Arena *arena) {
    char *digits = arena_allocate(arena, DIGITS_BYTES);
    snprintf(digits, DIGITS_BYTES, "%" PRIu32, number);
    return digits;
}

static bool needs_percent(uint8_t byte) {
    return byte < ' ' || byte > '~' || byte == '%';
}

// Cuts between characters, and leaves no blank at the end, which HTTP/2 forbids.
static Bytes fitting_part(const char *message) {
    const uint8_t *text = (const uint8_t *)message;
    size_t len = 0;
    for (size_t encoded = 0; text[len]; len++) {
        encoded += needs_percent(text[len]) ? 3 : 1;
        if (encoded > GRPC_STATUS_MESSAGE_BYTES_MAX)
            break;
    }
    while (len > 0 && ((text[len] & 0xC0) == 0x80 || text[len - 1] == ' '))
        len--;
    return bytes_of(text, len);
}

static const char *percent_encoded(Bytes text, Arena *arena) {
    char *encoded = arena_allocate(arena, 3 * text.len + 1), *out = encoded;
    for (size_t at = 0; at < text.len; at++) {
        if (needs_percent(text.data[at]))
            out += snprintf(out, sizeof "%FF", "%%%02X", text.data[at]);
        else
            *out++ = (char)text.data[at];
    }
    *out = '\0';
    return encoded;
}

static Bytes packed(const ProtobufCMessage *message, Arena *arena) {
    uint8_t *data = arena_allocate(arena, protobuf_c_message_get_packed_size(message));
    return bytes_of(data, protobuf_c_message_pack(message, data));
}

static const char *base64(Bytes bytes, Arena *arena) {
    uint8_t *encoded = arena_allocate(arena, (bytes.len + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(encoded, bytes.data, (int)bytes.len);
    return (const char *)encoded;
}

// The standard way, and a plain one for the libraries that need another package to read that.
static void add_refusal(HeaderList *list, const GrpcStatus *status, Bytes message, Arena *arena) {
    Standard__Any detail = STANDARD__ANY__INIT;
    detail.type_url = bytes_of_string("type.googleapis.com/enq.v1.Refusal");
    detail.value = packed(&status->refusal->base, arena);
    Standard__Status details = STANDARD__STATUS__INIT;
    details.code = status->code;
    details.message = message;
    details.detail = &detail;
    add_unique(list, "grpc-status-details-bin", base64(packed(&details.base, arena), arena));
    add_unique(list, "enq-refusal-bin", base64(detail.value, arena));
}

void headers_add_opening(HeaderList *list, const char *http_status) {
    add_constant(list, ":status", http_status ? http_status : "200");
    add_constant(list, "content-type", "application/grpc");
}

void headers_add_status(HeaderList *list, const GrpcStatus *status, Arena *arena) {
    if (status->code == GRPC_OK) {
        add_constant(list, "grpc-status", "0");
        return;
    }
    Bytes message = fitting_part(status->message);
    add(list, "grpc-status", decimal(status->code, arena), NGHTTP2_NV_FLAG_NONE);
    add_unique(list, "grpc-message", percent_encoded(message, arena));
    if (status->code == GRPC_UNIMPLEMENTED)
        add_constant(list, "grpc-accept-encoding", "identity");
    if (status->retry_after_ms > 0)
        add_unique(list, "grpc-retry-pushback-ms", decimal(status->retry_after_ms, arena));
    if (status->refusal)
        add_refusal(list, status, message, arena);
}
