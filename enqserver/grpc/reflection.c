#include "enqserver/grpc/reflection.h"

#include "common/listing/answer.h"
#include "common/wire/frame.h"
#include "enqserver/grpc/reflection.pb-c.h"
#include "enqserver/grpc/status.h"

#include <pthread.h>

#define ASKS_FOR(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##what
#define ANSWERS_WITH(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##what

typedef Grpc__Reflection__V1__ServerReflectionRequest Request;
typedef Grpc__Reflection__V1__ServerReflectionResponse Response;

enum {
    FILES_MAX = 8,
    SERVICES_MAX = 8,
};

typedef struct {
    Bytes packed;
    const Standard__File *file;
} Schema;

static struct {
    Arena arena;
    Schema schemas[FILES_MAX];
    size_t count;
} catalogue;

static void read_catalogue(void) {
    static const uint8_t descriptors[] = {
#include "enqserver/grpc/descriptors.h"
    };
    const Standard__FileSet *set =
        frame_decode(&standard__file_set__descriptor, bytes_of(descriptors, sizeof descriptors),
                     &catalogue.arena);
    REQUIRE(set && set->n_files <= FILES_MAX);
    for (size_t index = 0; index < set->n_files; index++) {
        Bytes packed = set->files[index];
        catalogue.schemas[catalogue.count++] =
            (Schema){packed, frame_decode(&standard__file__descriptor, packed, &catalogue.arena)};
    }
}

// Takes `part` and a dot off the front of `symbol`, or all of it if they are equal.
static bool take_part(Bytes *symbol, Bytes part) {
    if (symbol->len < part.len || memcmp(symbol->data, part.data, part.len) != 0 ||
        (symbol->len > part.len && symbol->data[part.len] != '.'))
        return false;
    size_t taken = MIN_OF(symbol->len, part.len + 1);
    *symbol = bytes_of(symbol->data + taken, symbol->len - taken);
    return true;
}

static bool is_within(Bytes symbol, Standard__Definition *const *definitions, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (take_part(&symbol, definitions[index]->name))
            return true;
    return false;
}

static const Schema *schema_with_symbol(Bytes symbol) {
    for (size_t index = 0; index < catalogue.count; index++) {
        const Standard__File *file = catalogue.schemas[index].file;
        Bytes rest = symbol;
        if (take_part(&rest, file->package) && (is_within(rest, file->messages, file->n_messages) ||
                                                is_within(rest, file->enums, file->n_enums) ||
                                                is_within(rest, file->services, file->n_services)))
            return &catalogue.schemas[index];
    }
    return NULL;
}

static const Schema *schema_named(Bytes name) {
    for (size_t index = 0; index < catalogue.count; index++)
        if (bytes_equal(name, catalogue.schemas[index].file->name))
            return &catalogue.schemas[index];
    return NULL;
}

static void answer_not_found(Response *response, const char *message, Arena *arena) {
    response->message_response_case = ANSWERS_WITH(ERROR_RESPONSE);
    response->error_response =
        message_new(&grpc__reflection__v1__error_response__descriptor, arena);
    response->error_response->error_code = GRPC_NOT_FOUND;
    response->error_response->error_message = bytes_of_string(message);
}

// With its imports, none of which has any of its own.
static void answer_with_schema(Response *response, const Schema *schema, Arena *arena) {
    if (!schema) {
        answer_not_found(response, "this server has no such file or symbol", arena);
        return;
    }
    Grpc__Reflection__V1__FileDescriptorResponse *files =
        message_new(&grpc__reflection__v1__file_descriptor_response__descriptor, arena);
    files->n_file_descriptor_proto = 1 + schema->file->n_imports;
    files->file_descriptor_proto =
        arena_allocate(arena, files->n_file_descriptor_proto * sizeof(Bytes));
    files->file_descriptor_proto[0] = schema->packed;
    for (size_t index = 0; index < schema->file->n_imports; index++)
        files->file_descriptor_proto[1 + index] =
            schema_named(schema->file->imports[index])->packed;
    response->message_response_case = ANSWERS_WITH(FILE_DESCRIPTOR_RESPONSE);
    response->file_descriptor_response = files;
}

static Grpc__Reflection__V1__ServiceResponse *service_of(Bytes package, Bytes name, Arena *arena) {
    Grpc__Reflection__V1__ServiceResponse *service =
        message_new(&grpc__reflection__v1__service_response__descriptor, arena);
    service->name.len = package.len + 1 + name.len;
    service->name.data = arena_allocate(arena, service->name.len);
    memcpy(mempcpy(mempcpy(service->name.data, package.data, package.len), ".", 1), name.data,
           name.len);
    return service;
}

static void answer_with_services(Response *response, Arena *arena) {
    Grpc__Reflection__V1__ListServiceResponse *list =
        message_new(&grpc__reflection__v1__list_service_response__descriptor, arena);
    list->service = messages_new(SERVICES_MAX, arena);
    for (size_t index = 0; index < catalogue.count; index++) {
        const Standard__File *file = catalogue.schemas[index].file;
        REQUIRE(list->n_service + file->n_services <= SERVICES_MAX);
        for (size_t at = 0; at < file->n_services; at++)
            list->service[list->n_service++] =
                service_of(file->package, file->services[at]->name, arena);
    }
    response->message_response_case = ANSWERS_WITH(LIST_SERVICES_RESPONSE);
    response->list_services_response = list;
}

static void answer_with_no_extensions(Response *response, Bytes type, Arena *arena) {
    if (!schema_with_symbol(type)) {
        answer_not_found(response, "this server has no such type", arena);
        return;
    }
    response->message_response_case = ANSWERS_WITH(ALL_EXTENSION_NUMBERS_RESPONSE);
    response->all_extension_numbers_response =
        message_new(&grpc__reflection__v1__extension_number_response__descriptor, arena);
    response->all_extension_numbers_response->base_type_name = type;
}

const ProtobufCMessage *reflection_answer(Bytes message, Arena *arena) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_catalogue);
    Request *request =
        frame_decode(&grpc__reflection__v1__server_reflection_request__descriptor, message, arena);
    if (!request)
        return NULL;
    Response *response =
        message_new(&grpc__reflection__v1__server_reflection_response__descriptor, arena);
    response->valid_host = request->host;
    response->original_request = request;
    switch (request->message_request_case) {
    case ASKS_FOR(FILE_BY_FILENAME):
        answer_with_schema(response, schema_named(request->file_by_filename), arena);
        break;
    case ASKS_FOR(FILE_CONTAINING_SYMBOL):
        answer_with_schema(response, schema_with_symbol(request->file_containing_symbol), arena);
        break;
    case ASKS_FOR(FILE_CONTAINING_EXTENSION):
        answer_not_found(response, "this server's schemas have no extensions", arena);
        break;
    case ASKS_FOR(ALL_EXTENSION_NUMBERS_OF_TYPE):
        answer_with_no_extensions(response, request->all_extension_numbers_of_type, arena);
        break;
    case ASKS_FOR(LIST_SERVICES):
        answer_with_services(response, arena);
        break;
    default:
        return NULL;
    }
    return &response->base;
}
