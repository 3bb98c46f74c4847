// HTTP/2 frames from gRPC's callers, through a real server with a store. Whatever they do, no
// request may still wait once they have left.
#include "common/base/memory.h"
#include "enqserver/grpc/channel.h"
#include "enqserver/grpc/health.pb-c.h"
#include "enqserver/grpc/reflection.pb-c.h"
#include "enqserver/service/node.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/stand.h"

static GrpcChannel *channels[STAND_LINKS];

static void discard_output(GrpcChannel *channel) {
    Buffer output = {0};
    transport_write(grpc_channel_transport(channel), &output);
    buffer_free(&output);
}

static void take_replies(Link *link, Bytes frames) {
    grpc_channel_take_replies(channels[link - stand.links], frames);
    discard_output(channels[link - stand.links]);
}

static void free_channel(unsigned link) {
    if (!channels[link])
        return;
    Buffer output = {0};
    transport_shut_down(grpc_channel_transport(channels[link]), "the end", &output);
    buffer_free(&output);
    grpc_channel_free(channels[link]);
    channels[link] = NULL;
}

static void open_caller(unsigned link) {
    free_channel(link);
    channels[link] = grpc_channel_new(stand.now.steady_us);
    transport_receive(grpc_channel_transport(channels[link]), TEXT(NGHTTP2_CLIENT_MAGIC),
                      stand.now.steady_us);
    Credentials credentials = {link / 2, link == 0, "fuzzer", .is_sessionless = true};
    stand.links[link].take_output = take_replies;
    stand.links[link].handle = server_client_opened(stand.server, &stand.links[link], &credentials);
}

static void broke(unsigned link) {
    stand.links[link].is_open = false;
    server_client_closed(stand.server, stand.links[link].handle);
}

static void take_frames(unsigned link, Bytes input) {
    Transport *transport = grpc_channel_transport(channels[link]);
    Arena arena = {0};
    for (Bytes frame; stand.links[link].is_open &&
                      http2_next_frame(&input, GRPC_FRAME_BYTES_MAX, &frame) == FRAME_WHOLE;) {
        transport_receive(transport, frame, stand.now.steady_us);
        discard_output(channels[link]);
        size_t message_bytes;
        for (const Enq__Request *request;
             (request = grpc_channel_next_request(channels[link], &arena, &message_bytes));)
            server_client_request(stand.server, stand.links[link].handle, request);
        discard_output(channels[link]);
        if (transport_problem(transport))
            broke(link);
    }
    arena_free(&arena);
}

void fuzz_one(Bytes input) {
    stand_begin(&enq__reply__descriptor);
    stand_start_server("store");
    stand_play(&(Subject){open_caller, take_frames, broke, stand_pass_server, stand_stop_server},
               input);
    for (unsigned link = 0; link < STAND_LINKS; link++) {
        if (stand.links[link].is_open)
            broke(link);
        free_channel(link);
    }
    const Node *node = server_node(stand.server);
    REQUIRE(!node->waiters || waiters_count(node->waiters) == 0);
    server_free(stand.server);
    stand_end();
}

// ---- Seeds ----

#define V1(Type, name, ...) MESSAGE(V1__##Type, v1__##name, __VA_ARGS__)

static void send_frame(Buffer *script, unsigned link, uint8_t type, uint8_t flags, uint8_t stream,
                       Bytes payload) {
    const uint8_t header[] = {0, payload.len >> 8, payload.len, type, flags, 0, 0, 0, stream};
    script_step(script, STAND_SEND, link);
    buffer_put_varint(script, sizeof header + payload.len);
    buffer_append(script, header, sizeof header);
    buffer_append(script, payload.data, payload.len);
}

static void call(Buffer *script, unsigned link, uint8_t stream, const char *path,
                 const void *message) {
    if (stream == 1)
        send_frame(script, link, NGHTTP2_SETTINGS, 0, 0, TEXT(""));
    const char *fields[][2] = {{":method", "POST"},    {":scheme", "http"},
                               {":authority", "enq"},  {":path", path},
                               {"grpc-timeout", "9S"}, {"content-type", "application/grpc"}};
    Buffer payload = {0};
    for (size_t index = 0; index < ARRAY_COUNT(fields); index++) {
        buffer_put_varint(&payload, 0); // HPACK: a plain name and a plain value.
        buffer_put_bytes(&payload, TEXT(fields[index][0]));
        buffer_put_bytes(&payload, TEXT(fields[index][1]));
    }
    send_frame(script, link, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, stream,
               buffer_bytes(&payload));
    payload.len = 0;
    const uint8_t prefix[] = {0, 0, 0, 0, protobuf_c_message_get_packed_size(message)};
    buffer_append(&payload, prefix, sizeof prefix);
    message_append(&payload, message);
    send_frame(script, link, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, stream, buffer_bytes(&payload));
    buffer_free(&payload);
    script_step(script, STAND_PASS, 0);
}

static void seed_locking(Buffer *script) {
    Standard__Time second = STANDARD__TIME__INIT;
    second.seconds = 1;
    Enq__V1__Lock *lock =
        V1(Lock, lock, .name = TEXT("T"), .argument = TEXT("k?"), .wildcard = TEXT("?"));
    Enq__V1__AcquireRequest *acquire =
        V1(AcquireRequest, acquire_request, .owner = TEXT("a"), .n_locks = 1, .locks = &lock,
           .ttl = &second, .labels = V1(Labels, labels, .user = TEXT("u")));
    call(script, 0, 1, "/enq.v1.Locks/Acquire", acquire);
    acquire->owner = TEXT("b");
    call(script, 1, 1, "/enq.v1.Locks/Acquire", acquire);
    acquire->wait = &second;
    call(script, 1, 3, "/enq.v1.Locks/Acquire", acquire);
    call(script, 1, 5, "/enq.v1.Locks/Acquire", acquire);
    send_frame(script, 1, NGHTTP2_RST_STREAM, 0, 3, bytes_of("\0\0\0\10", 4));
    Enq__V1__Grant *grant = V1(Grant, grant, .owner = TEXT("a"), .token = 2, .serial = 2);
    call(script, 0, 3, "/enq.v1.Locks/Renew",
         V1(RenewRequest, renew_request, .grant = grant, .ttl = &second));
    call(script, 0, 5, "/enq.v1.Locks/Check",
         V1(CheckRequest, check_request, .lock = lock, .token = 2));
    call(script, 0, 7, "/enq.v1.Locks/List",
         V1(ListRequest, list_request, .name = TEXT("T"), .page_size = 1, .page_token = TEXT("1")));
    call(script, 0, 9, "/enq.v1.Locks/Release",
         V1(ReleaseRequest, release_request, .grant = grant));
    script_add_seed(script);
}

static void seed_standard_services(Buffer *script) {
    Grpc__Health__V1__HealthCheckRequest health = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    call(script, 0, 1, "/grpc.health.v1.Health/Check", &health);
    call(script, 0, 3, "/grpc.health.v1.Health/Watch", &health);
    Grpc__Reflection__V1__ServerReflectionRequest reflection;
    grpc__reflection__v1__server_reflection_request__init(&reflection);
    reflection.file_containing_symbol = TEXT("enq.v1.Locks");
    for (uint8_t field = 3; field <= 7; field++) {
        reflection.message_request_case = field;
        if (field != 5) // That one is no text.
            call(script, 0, 2 * field + 1,
                 "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", &reflection);
    }
    send_frame(script, 0, NGHTTP2_PING, 0, 0, TEXT("12345678"));
    script_step(script, STAND_STOP, 0);
    script_add_seed(script);
}

void fuzz_make_seeds(void) {
    Buffer script = {0};
    seed_locking(&script);
    seed_standard_services(&script);
}
