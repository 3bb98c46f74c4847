#include "enqserver/grpc/transport.h"

#include "common/listing/answer.h"

#include <malloc.h>
#include <stdlib.h>

enum {
    FRAME_HEADER_BYTES = 9,
    PREFIX_BYTES = 5, // Of a message: whether it is compressed, and its length.
    // So that window updates are rare. Input is taken as it comes, so this costs no memory.
    CONNECTION_WINDOW_BYTES = 4 * MIB,
};

struct Transport {
    nghttp2_session *session;
    TransportOwner owner;
    LIST_HEAD(, Stream) streams;
    TAILQ_HEAD(, Stream) ready; // Have input that nobody has looked at.
    size_t input_bytes, output_bytes;
    uint64_t allowance; // Frames that the caller may still send.
    uint64_t allowed_us;
    bool takes_no_calls, is_held;
    const char *problem;
};

// ---- Memory ----

static void *counted_realloc(void *memory, size_t size, void *context) {
    Transport *transport = context;
    transport->input_bytes -= malloc_usable_size(memory);
    memory = reallocate(memory, MAX_OF(size, 1));
    transport->input_bytes += malloc_usable_size(memory);
    return memory;
}

static void *counted_malloc(size_t size, void *context) {
    return counted_realloc(NULL, size, context);
}

static void *counted_calloc(size_t count, size_t size, void *context) {
    return memset(counted_malloc(count * size, context), 0, count * size);
}

static void counted_free(void *memory, void *context) {
    ((Transport *)context)->input_bytes -= malloc_usable_size(memory);
    free(memory);
}

static void release_buffer(Buffer *buffer, size_t *count) {
    *count -= buffer->capacity;
    buffer_free(buffer);
}

static uint8_t *extend_buffer(Buffer *buffer, size_t len, size_t *count) {
    *count -= buffer->capacity;
    uint8_t *added = buffer_reserve(buffer, len);
    *count += buffer->capacity;
    buffer->len += len;
    return added;
}

size_t transport_input_bytes(const Transport *transport) {
    return transport->input_bytes - MIN_OF(transport->input_bytes, GRPC_IDLE_BYTES_MAX);
}

size_t transport_output_bytes(const Transport *transport) {
    return transport->output_bytes;
}

// ---- Streams ----

static void set_ready(Transport *transport, Stream *stream, bool is_ready) {
    if (is_ready && !stream->is_ready)
        TAILQ_INSERT_TAIL(&transport->ready, stream, ready_place);
    else if (!is_ready && stream->is_ready)
        TAILQ_REMOVE(&transport->ready, stream, ready_place);
    stream->is_ready = is_ready;
}

static void stream_free(Transport *transport, Stream *stream) {
    set_ready(transport, stream, false);
    LIST_REMOVE(stream, place);
    release_buffer(&stream->input, &transport->input_bytes);
    release_buffer(&stream->output, &transport->output_bytes);
    counted_free(stream, transport);
}

Stream *transport_stream(const Transport *transport, int32_t id) {
    Stream *stream = nghttp2_session_get_stream_user_data(transport->session, id);
    return stream && !stream->is_finished ? stream : NULL;
}

// ---- Output ----

static void allow(Transport *transport, uint64_t frames) {
    transport->allowance = MIN_OF(transport->allowance + frames, GRPC_FRAME_BURST_MAX);
}

static void go_away(Transport *transport, uint32_t error_code, const char *why) {
    transport->takes_no_calls = true;
    transport->is_held = false;
    nghttp2_submit_goaway(transport->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(transport->session), error_code,
                          (const uint8_t *)why, strlen(why));
}

static void give_up(Transport *transport, uint32_t error_code, const char *problem) {
    if (transport->problem)
        return;
    transport->problem = problem;
    go_away(transport, error_code, problem);
}

void transport_set_held(Transport *transport, bool is_held) {
    transport->is_held = is_held;
}

void transport_retire(Transport *transport, const char *why) {
    if (!transport->takes_no_calls)
        go_away(transport, NGHTTP2_NO_ERROR, why);
}

// As trailers, or as the only headers: a library retries a call only if it got no others.
static void submit_status(Transport *transport, const Stream *stream, const GrpcStatus *status) {
    Arena arena = {0};
    HeaderList list = {.count = 0};
    if (!stream->has_responded)
        headers_add_opening(&list, status->http_status);
    headers_add_status(&list, status, &arena);
    if (stream->has_responded)
        nghttp2_submit_trailer(transport->session, stream->id, list.fields, list.count);
    else
        nghttp2_submit_response(transport->session, stream->id, list.fields, list.count, NULL);
    arena_free(&arena);
}

static ssize_t read_output(nghttp2_session *session, int32_t id, uint8_t *data, size_t capacity,
                           uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)session, (void)id;
    Transport *transport = context;
    Stream *stream = source->ptr;
    size_t len = MIN_OF(capacity, stream->output.len - stream->output_sent);
    if (len > 0)
        memcpy(data, stream->output.data + stream->output_sent, len);
    stream->output_sent += len;
    if (stream->output_sent < stream->output.len)
        return (ssize_t)len;
    release_buffer(&stream->output, &transport->output_bytes);
    stream->output_sent = 0;
    if (!stream->is_finished)
        return len > 0 ? (ssize_t)len : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    submit_status(transport, stream, &stream->status);
    return (ssize_t)len;
}

void transport_send(Transport *transport, Stream *stream, const ProtobufCMessage *message) {
    if (stream->is_finished)
        return;
    size_t len = protobuf_c_message_get_packed_size(message);
    uint8_t *out = extend_buffer(&stream->output, PREFIX_BYTES + len, &transport->output_bytes);
    memcpy(out, (uint8_t[]){0, len >> 24, len >> 16, len >> 8, len}, PREFIX_BYTES);
    protobuf_c_message_pack(message, out + PREFIX_BYTES);
    if (stream->has_responded) {
        nghttp2_session_resume_data(transport->session, stream->id);
    } else {
        HeaderList list = {.count = 0};
        headers_add_opening(&list, NULL);
        nghttp2_submit_response(transport->session, stream->id, list.fields, list.count,
                                &(nghttp2_data_provider){{.ptr = stream}, read_output});
        stream->has_responded = true;
    }
    if (transport->output_bytes > GRPC_OUTPUT_BYTES_MAX)
        give_up(transport, NGHTTP2_ENHANCE_YOUR_CALM, "it leaves too many responses unread");
}

void transport_finish(Transport *transport, Stream *stream, GrpcStatus status) {
    if (stream->is_finished)
        return;
    stream->is_finished = true;
    set_ready(transport, stream, false);
    release_buffer(&stream->input, &transport->input_bytes);
    if (!stream->has_responded) {
        submit_status(transport, stream, &status);
        return;
    }
    stream->status = status;
    if (stream->output.len == 0)
        nghttp2_session_resume_data(transport->session, stream->id);
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    Transport *transport = context;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code && !transport->problem)
        transport->problem = "it broke the rules of HTTP/2";
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)
        return 0;
    allow(transport, GRPC_FRAMES_PER_ANSWER_FRAME);
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_NO_ERROR);
    return 0;
}

void transport_write(Transport *transport, Buffer *out) {
    if (transport->is_held)
        return;
    const uint8_t *data;
    ssize_t len;
    while ((len = nghttp2_session_mem_send(transport->session, &data)) > 0)
        buffer_append(out, data, (size_t)len);
    if (len < 0 && !transport->problem)
        transport->problem = nghttp2_strerror((int)len);
}

void transport_shut_down(Transport *transport, const char *why, Buffer *out) {
    Stream *stream;
    LIST_FOREACH(stream, &transport->streams, place)
    transport_finish(transport, stream, grpc_status(GRPC_UNAVAILABLE, why));
    transport_write(transport, out);
    transport_retire(transport, why);
    transport_write(transport, out);
}

const char *transport_problem(const Transport *transport) {
    return transport->problem;
}

// ---- Input ----

FrameStatus http2_next_preface(Bytes *input, Bytes *preface) {
    if (memcmp(input->data, NGHTTP2_CLIENT_MAGIC, MIN_OF(input->len, NGHTTP2_CLIENT_MAGIC_LEN)) !=
        0)
        return FRAME_TOO_LONG;
    if (input->len < NGHTTP2_CLIENT_MAGIC_LEN)
        return FRAME_PARTIAL;
    *preface = bytes_of(input->data, NGHTTP2_CLIENT_MAGIC_LEN);
    *input = bytes_of(input->data + preface->len, input->len - preface->len);
    return FRAME_WHOLE;
}

FrameStatus http2_next_frame(Bytes *input, size_t payload_bytes_max, Bytes *frame) {
    if (input->len < FRAME_HEADER_BYTES)
        return FRAME_PARTIAL;
    size_t len = (size_t)input->data[0] << 16 | input->data[1] << 8 | input->data[2];
    if (len > payload_bytes_max)
        return FRAME_TOO_LONG;
    if (input->len < FRAME_HEADER_BYTES + len)
        return FRAME_PARTIAL;
    *frame = bytes_of(input->data, FRAME_HEADER_BYTES + len);
    *input = bytes_of(input->data + frame->len, input->len - frame->len);
    return FRAME_WHOLE;
}

static int on_headers_begin(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    Transport *transport = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    transport->is_held = false;
    Stream *stream = counted_calloc(1, transport->owner.stream_size, transport);
    stream->id = frame->hd.stream_id;
    stream->headers = call_headers_none();
    LIST_INSERT_HEAD(&transport->streams, stream, place);
    return nghttp2_session_set_stream_user_data(session, stream->id, stream);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *context) {
    (void)flags;
    Stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    call_headers_add(&stream->headers, bytes_of(name, name_len), bytes_of(value, value_len));
    if (stream->headers.bytes <= GRPC_HEADER_BYTES_READ_MAX)
        return 0;
    // HPACK can repeat a long field with one byte, and each would be checked again.
    give_up(context, NGHTTP2_ENHANCE_YOUR_CALM, "it sent far too many headers");
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t len, void *context) {
    (void)session, (void)flags;
    Transport *transport = context;
    Stream *stream = transport_stream(transport, id);
    if (stream && len > 0)
        memcpy(extend_buffer(&stream->input, len, &transport->input_bytes), data, len);
    return 0;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)session;
    Transport *transport = context;
    bool is_headers = frame->hd.type == NGHTTP2_HEADERS;
    Stream *stream = is_headers || frame->hd.type == NGHTTP2_DATA
                         ? transport_stream(transport, frame->hd.stream_id)
                         : NULL;
    if (!stream)
        return 0;
    stream->caller_has_ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    GrpcStatus status =
        is_headers ? call_headers_judge(&stream->headers) : grpc_status(GRPC_OK, NULL);
    if (status.code == GRPC_OK)
        set_ready(transport, stream, true);
    else
        transport_finish(transport, stream, status);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t error, void *context) {
    (void)error;
    Transport *transport = context;
    Stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream) {
        transport->owner.closed(transport->owner.context, stream);
        stream_free(transport, stream);
    }
    return 0;
}

// One rule for every kind of flood: frames must lead to answers, or else come slowly.
static bool may_send_frame(Transport *transport, uint64_t now_us) {
    uint64_t earned = (now_us - transport->allowed_us) * GRPC_FRAMES_PER_SECOND / US_PER_SECOND;
    if (earned > 0) {
        transport->allowed_us = now_us;
        allow(transport, earned);
    }
    return transport->allowance > 0;
}

void transport_receive(Transport *transport, Bytes frame, uint64_t now_us) {
    if (!may_send_frame(transport, now_us))
        give_up(transport, NGHTTP2_ENHANCE_YOUR_CALM, "it sent a flood of frames that ask nothing");
    if (transport->problem)
        return;
    transport->allowance--;
    ssize_t taken = nghttp2_session_mem_recv(transport->session, frame.data, frame.len);
    if (taken < 0)
        give_up(transport, NGHTTP2_PROTOCOL_ERROR, nghttp2_strerror((int)taken));
}

// Sets *message if there is a whole one.
static GrpcStatus peek_message(const Stream *stream, Bytes *message, bool *is_whole) {
    size_t left = stream->input.len - stream->input_taken;
    bool takes_many = stream->headers.method == METHOD_REFLECTION;
    *is_whole = false;
    if (left >= PREFIX_BYTES) {
        const uint8_t *prefix = stream->input.data + stream->input_taken;
        size_t len = (size_t)prefix[1] << 24 | prefix[2] << 16 | prefix[3] << 8 | prefix[4];
        if (prefix[0] != 0)
            return grpc_status(GRPC_UNIMPLEMENTED, "this server takes no compressed messages");
        if (len > (takes_many ? GRPC_REFLECTION_BYTES_MAX : CLIENT_FRAME_BYTES_MAX))
            return grpc_status(GRPC_RESOURCE_EXHAUSTED, takes_many
                                                            ? "the message is longer than 4 KiB"
                                                            : "the message is longer than 2 MiB");
        if (!takes_many && left > PREFIX_BYTES + len)
            return grpc_status(GRPC_INVALID_ARGUMENT, "this method takes only one message");
        if (stream->message_count == GRPC_REFLECTION_MESSAGES_MAX)
            return grpc_status(GRPC_RESOURCE_EXHAUSTED, "a call takes at most 100 messages");
        *message = bytes_of(prefix + PREFIX_BYTES, len);
        *is_whole = left >= PREFIX_BYTES + len && (takes_many || stream->caller_has_ended);
    }
    bool lacks_a_message = left > 0 || (!takes_many && stream->message_count == 0);
    if (stream->caller_has_ended && !*is_whole && lacks_a_message)
        return grpc_status(GRPC_INVALID_ARGUMENT, "the call ended without a whole message");
    return grpc_status(GRPC_OK, NULL);
}

Stream *transport_next_message(Transport *transport, Bytes *message) {
    for (Stream *stream; !transport->problem && (stream = TAILQ_FIRST(&transport->ready));) {
        bool is_whole;
        GrpcStatus status = peek_message(stream, message, &is_whole);
        if (is_whole) {
            stream->input_taken += PREFIX_BYTES + message->len;
            stream->message_count++;
            return stream;
        }
        set_ready(transport, stream, false);
        if (stream->input_taken == stream->input.len) {
            release_buffer(&stream->input, &transport->input_bytes);
            stream->input_taken = 0;
        }
        if (status.code != GRPC_OK ||
            (stream->caller_has_ended && stream->headers.method == METHOD_REFLECTION))
            transport_finish(transport, stream, status);
    }
    return NULL;
}

// ---- Beginning and end ----

static nghttp2_session *session_new(Transport *transport) {
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_headers_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_closed_streams(options, true);
    // Its own limit, 33 a second, would end callers that only have short deadlines.
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    nghttp2_mem memory = {transport, counted_malloc, counted_free, counted_calloc, counted_realloc};
    nghttp2_session *session;
    REQUIRE(nghttp2_session_server_new3(&session, callbacks, transport, options, &memory) == 0);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return session;
}

Transport *transport_new(TransportOwner owner, uint64_t now_us) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, GRPC_STREAMS_MAX},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GRPC_HEADER_BYTES_MAX},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, true}, // No tree of priorities to keep in shape.
    };
    Transport *transport = allocate_zeroed(sizeof *transport);
    *transport = (Transport){.owner = owner, .allowance = GRPC_FRAME_BURST_MAX, now_us};
    TAILQ_INIT(&transport->ready);
    transport->session = session_new(transport);
    nghttp2_submit_settings(transport->session, NGHTTP2_FLAG_NONE, settings, ARRAY_COUNT(settings));
    nghttp2_session_set_local_window_size(transport->session, NGHTTP2_FLAG_NONE, 0,
                                          CONNECTION_WINDOW_BYTES);
    return transport;
}

void transport_free(Transport *transport) {
    nghttp2_session_del(transport->session);
    while (!LIST_EMPTY(&transport->streams))
        stream_free(transport, LIST_FIRST(&transport->streams));
    free(transport);
}
