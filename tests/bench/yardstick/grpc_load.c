// Closed-loop load over gRPC, for enq's lock service and for etcd's. Each caller locks a new key
// and unlocks it. It is built on libnghttp2, because a stock library takes more time than enq does.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/yardstick/yardstick.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

enum {
    PREFIX_BYTES = 5, // Of a message: whether it is compressed, and its length.
    VARINT_FIELD = 0,
    BYTES_FIELD = 2,
    SPARE_TTL_S = 60,
};

typedef enum {
    STEP_LEASE, // Only etcd's callers have one, from before the measurement.
    STEP_LOCK,
    STEP_UNLOCK,
} Step;

typedef struct {
    int fd;
    nghttp2_session *session;
} Channel;

typedef struct {
    Channel *channel;
    Step step;
    Key key;
    uint64_t lease, sent_us;
    Buffer request, response;
    bool is_ok;
} Caller;

typedef struct {
    LoadShape shape;
    int poller;
    Buffer scratch;
    size_t caller_count, busy_callers;
    bool is_measuring;
    Histogram latencies_us;
} Load;

// ---- Messages ----

static void put_number(Buffer *message, uint64_t field, uint64_t value) {
    buffer_put_varint(message, field << 3 | VARINT_FIELD);
    buffer_put_varint(message, value);
}

static void put_bytes(Buffer *message, uint64_t field, Bytes value) {
    buffer_put_varint(message, field << 3 | BYTES_FIELD);
    buffer_put_bytes(message, value);
}

static void put_nested(Buffer *message, uint64_t field, Buffer *nested) {
    put_bytes(message, field, buffer_bytes(nested));
    nested->len = 0;
}

// The field's number, or its bytes in *bytes. It must be there.
static uint64_t response_field(const Caller *caller, uint64_t field, Bytes *bytes) {
    Reader reader = reader_of(buffer_bytes(&caller->response));
    reader_take(&reader, PREFIX_BYTES);
    for (;;) {
        uint64_t tag = reader_varint(&reader), value = reader_varint(&reader);
        *bytes = reader_take(&reader, (tag & 7) == BYTES_FIELD ? value : 0);
        demand(!reader.failed, "a response lacks a field");
        if (tag >> 3 == field)
            return value;
    }
}

// These two append the request for the caller's step, and return the method.
static const char *ask_etcd(Load *load, Caller *caller) {
    Bytes key;
    if (caller->step == STEP_LEASE) {
        put_number(&caller->request, 1, (uint64_t)load->shape.seconds + SPARE_TTL_S);
        return "/etcdserverpb.Lease/LeaseGrant";
    }
    if (caller->step == STEP_LOCK) {
        put_bytes(&caller->request, 1, bytes_of(caller->key.text, caller->key.length));
        put_number(&caller->request, 2, caller->lease);
        return "/v3lockpb.Lock/Lock";
    }
    response_field(caller, 2, &key);
    put_bytes(&caller->request, 1, key);
    return "/v3lockpb.Lock/Unlock";
}

static const char *ask_enq(Load *load, Caller *caller) {
    if (caller->step == STEP_UNLOCK) {
        Bytes grant;
        response_field(caller, 1, &grant);
        put_bytes(&caller->request, 1, grant);
        return "/enq.v1.Locks/Release";
    }
    char owner[OWNER_CHARS];
    owner_write(owner, caller->key.serial);
    put_bytes(&caller->request, 1, bytes_of(owner, sizeof owner));
    put_bytes(&load->scratch, 1, bytes_of_string("BENCH"));
    put_bytes(&load->scratch, 2, bytes_of(caller->key.text, caller->key.length));
    put_nested(&caller->request, 2, &load->scratch);
    put_number(&load->scratch, 1, SPARE_TTL_S);
    put_nested(&caller->request, 3, &load->scratch);
    return "/enq.v1.Locks/Acquire";
}

// ---- Calls ----

static ssize_t read_request(nghttp2_session *session, int32_t id, uint8_t *data, size_t capacity,
                            uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)session, (void)id, (void)context;
    const Buffer *request = source->ptr;
    size_t len = request->len;
    if (PREFIX_BYTES + len > capacity)
        return NGHTTP2_ERR_CALLBACK_FAILURE; // Both servers keep the window far wider.
    memcpy(data, (uint8_t[]){0, 0, 0, len >> 8, len}, PREFIX_BYTES);
    memcpy(data + PREFIX_BYTES, request->data, len);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)(PREFIX_BYTES + len);
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

static void call(Load *load, Caller *caller, Step step) {
    caller->step = step;
    caller->request.len = 0;
    if (step == STEP_LOCK)
        key_advance(&caller->key);
    const char *method = (load->shape.target == LOAD_ETCD_GRPC ? ask_etcd : ask_enq)(load, caller);
    nghttp2_nv headers[] = {header(":method", "POST"),
                            header(":scheme", "http"),
                            header(":path", method),
                            header(":authority", "bench"),
                            header("content-type", "application/grpc"),
                            header("te", "trailers")};
    caller->response.len = 0;
    caller->is_ok = false;
    caller->sent_us = steady_us();
    nghttp2_data_provider body = {{.ptr = &caller->request}, read_request};
    demand(nghttp2_submit_request(caller->channel->session, NULL, headers, ARRAY_COUNT(headers),
                                  &body, caller) > 0,
           "cannot start a call");
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *context) {
    (void)flags, (void)context;
    Caller *caller = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (bytes_equal(bytes_of(name, name_len), bytes_of_string("grpc-status")))
        caller->is_ok = bytes_equal(bytes_of(value, value_len), bytes_of_string("0"));
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t len, void *context) {
    (void)flags, (void)context;
    Caller *caller = nghttp2_session_get_stream_user_data(session, id);
    buffer_append(&caller->response, data, len);
    return 0;
}

static int on_call_ended(nghttp2_session *session, int32_t id, uint32_t error, void *context) {
    Load *load = context;
    Caller *caller = nghttp2_session_get_stream_user_data(session, id);
    Bytes unused;
    demand(caller->is_ok && error == 0, "a call has failed");
    if (caller->step == STEP_LEASE)
        caller->lease = response_field(caller, 2, &unused);
    if (caller->step == STEP_UNLOCK && load->shape.target == LOAD_ENQ_GRPC)
        demand(response_field(caller, 1, &unused) == 1, "a release did not free one lock");
    if (load->is_measuring)
        histogram_add(&load->latencies_us, steady_us() - caller->sent_us, 1);
    if (caller->step == STEP_LOCK)
        call(load, caller, STEP_UNLOCK);
    else if (load->is_measuring)
        call(load, caller, STEP_LOCK);
    else
        load->busy_callers--;
    return 0;
}

// ---- Connections ----

static void channel_open(Load *load, Channel *channel) {
    nghttp2_session_callbacks *callbacks;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_call_ended);
    REQUIRE(nghttp2_session_client_new(&channel->session, callbacks, load) == 0);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(channel->session, NGHTTP2_FLAG_NONE, NULL, 0);
    channel->fd = connect_to(load->shape.server);
    watch_input(load->poller, channel->fd, channel);
}

static void flush(Load *load, Channel *channel) {
    const uint8_t *data;
    ssize_t len;
    while ((len = nghttp2_session_mem_send(channel->session, &data)) > 0)
        buffer_append(&load->scratch, data, (size_t)len);
    demand(len == 0 && (!load->scratch.len || send_all(channel->fd, buffer_bytes(&load->scratch))),
           "cannot send");
    load->scratch.len = 0;
}

static void turn(Load *load) {
    static uint8_t input[READ_BYTES_MAX];
    struct epoll_event ready[EVENTS_MAX];
    int count = epoll_wait(load->poller, ready, EVENTS_MAX, 10000);
    demand(count != 0, "the server does not answer");
    for (int i = 0; i < count; i++) {
        Channel *channel = ready[i].data.ptr;
        ssize_t len = recv(channel->fd, input, sizeof input, 0);
        demand(len > 0 && nghttp2_session_mem_recv(channel->session, input, (size_t)len) == len,
               "the server is gone");
        flush(load, channel);
    }
}

// Returns the time that was measured. Every caller ends with its lock unlocked.
static uint64_t run_from(Load *load, Caller *callers, Step step, double seconds) {
    uint64_t start_us = steady_us(), elapsed_us = 0;
    load->is_measuring = seconds > 0;
    load->busy_callers = load->caller_count;
    for (size_t i = 0; i < load->caller_count; i++) {
        call(load, &callers[i], step);
        flush(load, callers[i].channel);
    }
    while ((double)(elapsed_us = steady_us() - start_us) < seconds * 1e6)
        turn(load);
    load->is_measuring = false;
    while (load->busy_callers > 0)
        turn(load);
    return elapsed_us;
}

void grpc_load_run(LoadShape shape) {
    static Load load;
    static Channel *channels;
    static Caller *callers;
    load.caller_count = shape.connections * shape.depth;
    demand(shape.connections > 0 && load.caller_count > 0, "it needs a connection and a caller");
    load.shape = shape;
    load.poller = epoll_create1(0);
    channels = allocate_zeroed(shape.connections * sizeof *channels);
    callers = allocate_zeroed(load.caller_count * sizeof *callers);
    for (size_t i = 0; i < shape.connections; i++)
        channel_open(&load, &channels[i]);
    for (size_t i = 0; i < load.caller_count; i++) {
        callers[i].channel = &channels[i % shape.connections];
        key_start(&callers[i].key, &shape.workload, (uint32_t)i);
    }
    if (shape.target == LOAD_ETCD_GRPC)
        run_from(&load, callers, STEP_LEASE, 0);
    run_from(&load, callers, STEP_LOCK, 0); // One unmeasured round.
    uint64_t elapsed_us = run_from(&load, callers, STEP_LOCK, shape.seconds);
    print_figures(&load.latencies_us, 1, elapsed_us);
}
