#include "tests/unit/client/script.h"

#include "common/wire/frame.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    CONNECTIONS = 8
};

ClientCore *core;
const Enq__Request *last_sent;

static uint64_t now_us;
static Buffer trace, taken;
static Arena arena;
static struct {
    bool open;
    uint64_t hello_id, heartbeat_id;
} connections[CONNECTIONS];

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    trace.len += vsnprintf((char *)buffer_reserve(&trace, KIB), KIB, format, arguments);
    va_end(arguments);
}

static const char *comma(void) {
    return trace.len ? ", " : "";
}

static void dial(ClientDriver *driver, unsigned connection) {
    (void)driver;
    cr_assert(!connections[connection].open);
    connections[connection].open = true;
    note("%sdial %u", comma(), connection);
}

static void close_connection(ClientDriver *driver, unsigned connection) {
    (void)driver;
    cr_assert(connections[connection].open);
    connections[connection].open = false;
    note("%sclose %u", comma(), connection);
}

static void note_lock(const Enq__LockRequest *lock) {
    Bytes argument = lock->n_locks ? lock->locks[0]->argument : bytes_of_string("back");
    note(" %.*s", (int)argument.len, argument.data);
    if (lock->wait_ms)
        note(" wait=%u", lock->wait_ms);
}

static void send_frame(ClientDriver *driver, unsigned connection, Bytes frame) {
    (void)driver;
    Bytes payload;
    if (!connections[connection].open || frame_next(&frame, CLIENT_FRAME_BYTES_MAX, &payload) ||
        frame.len)
        cr_assert_fail("not one frame on an open connection");
    const Enq__Request *request = frame_decode(&enq__request__descriptor, payload, &arena);
    last_sent = request;
    note("%s%u<%s", comma(), connection,
         protobuf_c_message_descriptor_get_field(&enq__request__descriptor, request->body_case)
             ->name);
    if (request->body_case == ENQ__REQUEST__BODY_HELLO) {
        connections[connection].hello_id = request->id;
        note("%s", request->hello->session_key.len ? " again" : "");
    } else if (request->body_case == ENQ__REQUEST__BODY_HEARTBEAT) {
        connections[connection].heartbeat_id = request->id;
    } else if (request->body_case == ENQ__REQUEST__BODY_LOCK) {
        note_lock(request->lock);
    }
    note("%s", (const char *[]){"", " cancel", " undo"}[request->give_up]);
}

static bool name_host(ClientDriver *driver, unsigned host, const char *address) {
    (void)driver;
    note("%shost %u is %s", comma(), host, address);
    return strchr(address, ':') != NULL;
}

void script_begin(ClientSettings settings) {
    static ClientDriver driver = {dial, send_frame, close_connection, name_host, NULL};
    now_us = 1000 * US_PER_MS;
    core = client_core_new(&settings, &driver, now_us);
}

void script_begin_attached(void) {
    script_begin((ClientSettings){.host_count = 2});
    pass_ms(0);
    welcome(A, 5);
    trace_after_pass();
    take_events();
}

void script_end(void) {
    client_core_free(core);
    buffer_free(&trace);
    buffer_free(&taken);
    arena_free(&arena);
}

void pass_ms(unsigned ms) {
    uint64_t end_us = now_us + ms * US_PER_MS;
    for (uint64_t due_us; (due_us = client_core_end_pass(core)) <= end_us;) {
        cr_assert_gt(due_us, now_us, "the core spins");
        client_core_set_time(core, now_us = due_us);
    }
    client_core_set_time(core, now_us = end_us);
}

const char *take_trace(void) {
    taken.len = 0;
    buffer_append(&taken, trace.data, trace.len);
    buffer_append(&taken, "", 1);
    trace.len = 0;
    return (const char *)taken.data;
}

const char *trace_after_pass(void) {
    pass_ms(0);
    return take_trace();
}

void deliver(unsigned connection, Enq__Reply reply, const Enq__Detail *detail) {
    cr_assert(connections[connection].open);
    reply.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&enq__reply__descriptor);
    Enq__Detail copy = detail ? *detail : (Enq__Detail){0};
    copy.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&enq__detail__descriptor);
    reply.detail = detail ? &copy : NULL;
    Buffer frame = {0};
    frame_append(&frame, &reply.base);
    cr_assert_eq(client_core_received(core, connection, buffer_bytes(&frame)), frame.len);
    buffer_free(&frame);
}

void reply_to(unsigned connection, uint64_t id, Enq__Result result, uint64_t token) {
    deliver(connection, (Enq__Reply){.id = id, .result = result, .token = token}, NULL);
}

void answer_hello(unsigned connection, Enq__Result result) {
    reply_to(connection, connections[connection].hello_id, result, 0);
}

void refuse_hello(unsigned connection, Enq__Detail detail) {
    Enq__Reply reply = {.id = connections[connection].hello_id, .result = ENQ__RESULT__NOT_SERVING};
    deliver(connection, reply, &detail);
}

void welcome(unsigned connection, uint64_t epoch) {
    welcome_at_revision(connection, epoch, PROTOCOL_REVISION);
}

void welcome_at_revision(unsigned connection, uint64_t epoch, uint32_t revision) {
    Enq__Welcome message = ENQ__WELCOME__INIT;
    message.revision = revision;
    message.session_key = bytes_of_string("key");
    message.lease_ms = LEASE_MS;
    message.epoch = epoch;
    message.table_id = (uint64_t)CLUSTER_ID << 32 | 1;
    deliver(connection, (Enq__Reply){.id = connections[connection].hello_id},
            &(Enq__Detail){.welcome = &message});
}

void answer_heartbeat(unsigned connection) {
    reply_to(connection, connections[connection].heartbeat_id, ENQ__RESULT__OK, 0);
}

void announce_serving(unsigned connection) {
    deliver(connection, (Enq__Reply){0}, &(Enq__Detail){.now_serving = true});
}

void break_connection(unsigned connection) {
    cr_assert(connections[connection].open);
    connections[connection].open = false;
    client_core_broke(core, connection, "reset");
}

enq_call start_call(const Enq__Request *request, CallOptions options) {
    enq_call call = 0;
    options.timeout_ms = options.timeout_ms ? options.timeout_ms : TIMEOUT_MS;
    if (client_core_start(core, request, options, &call) != ENQ_OK)
        cr_assert_fail("the call did not start");
    return call;
}

enq_call start_lock_with(const char *argument, Enq__LockRequest lock, CallOptions options) {
    Enq__Lock entry = {.argument = bytes_of_string(argument)};
    lock.owner = lock.owner.len ? lock.owner : bytes_of_string(argument);
    lock.n_locks = 1;
    lock.locks = (Enq__Lock *[]){&entry};
    return start_call(&(Enq__Request){.body_case = ENQ__REQUEST__BODY_LOCK, .lock = &lock},
                      options);
}

enq_call start_lock(const char *argument, uint32_t wait_ms) {
    return start_lock_with(argument, (Enq__LockRequest){.wait_ms = wait_ms}, (CallOptions){0});
}

enq_result result_of(enq_call call) {
    ClientEvent answer;
    enq_result found = client_core_take(core, call, &answer);
    return found == ENQ_OK ? answer.result : found;
}

const char *take_events(void) {
    static const char *const states[] = {"connecting", "safe", "in_doubt", "lost"};
    trace_after_pass();
    for (ClientEvent event; client_core_next(core, &event);) {
        if (event.kind == ENQ_STATE_CHANGE)
            note("%s%s", comma(), states[event.state]);
        else if (event.kind == ENQ_NOTICE && event.reply.len)
            note("%snotice", comma());
        else if (event.kind == ENQ_NOTICE)
            note("%smissed %u", comma(), (unsigned)event.count);
        else if (event.kind == ENQ_LATE_ANSWER)
            note("%slate %s", comma(), enq_result_name(event.result));
        else
            note("%s%u %s", comma(), (unsigned)event.tag, enq_result_name(event.result));
    }
    return take_trace();
}
