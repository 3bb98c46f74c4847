// Clients' frames, through a real server with a store. Whatever they do, a restart must find the
// store whole.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/wire/codec.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/stand.h"

static void open_client(unsigned link) {
    Credentials credentials = {.identity = link / 2, .is_operator = link == 0, .name = "fuzzer"};
    stand.links[link].handle = server_client_opened(stand.server, &stand.links[link], &credentials);
}

static void broke(unsigned link) {
    server_client_closed(stand.server, stand.links[link].handle);
}

static void take_frame(unsigned link, Bytes payload) {
    Arena arena = {0};
    const Enq__Request *request = codec_unpack_request(payload, &arena);
    if (request) {
        server_client_request(stand.server, stand.links[link].handle, request);
    } else {
        stand.links[link].is_open = false;
        broke(link);
    }
    arena_free(&arena);
}

static const Subject SUBJECT = {open_client, take_frame, broke, stand_pass_server,
                                stand_stop_server};

void fuzz_one(Bytes input) {
    stand_begin(&enq__reply__descriptor);
    stand_start_server("store");
    stand_play(&SUBJECT, input);
    server_free(stand.server);
    stand_start_server("store");
    stand_settle(&SUBJECT);
    REQUIRE(server_is_serving(stand.server));
    server_free(stand.server);
    stand_end();
}

#define SEND(link, ...) script_send(script, link, &REQUEST(__VA_ARGS__)->base)

static void say_hello(Buffer *script) {
    Enq__Labels *labels = MESSAGE(Labels, labels, .user = TEXT("u"));
    for (unsigned link = 0; link < 3; link++)
        SEND(link, 1, HELLO, hello,
             MESSAGE(Hello, hello, .version = PROTOCOL_VERSION, .labels = labels));
    SEND(1, 2, LOCK, lock, sample_lock("a", "k1", ENQ__MODE__E));
}

static void seed_waiting(Buffer *script) {
    say_hello(script);
    Enq__LockRequest *waiting = sample_lock("b", "k\xEF\xBF\xBF", ENQ__MODE__S);
    waiting->wait_ms = 150;
    SEND(2, 2, LOCK, lock, waiting);
    script_step(script, STAND_WAIT, 0);
    SEND(1, 3, RELEASE, release, MESSAGE(Release, release, .update_owner = TEXT("a")));
    Enq__Request *undo = REQUEST(2, LOCK, lock, waiting);
    undo->give_up = ENQ__GIVE_UP__UNDO;
    script_send(script, 2, &undo->base);
    script_add_seed(script);
}

static void seed_promoting(Buffer *script) {
    say_hello(script);
    SEND(1, 3, LOCK, lock, sample_lock("a", "k2", ENQ__MODE__O));
    SEND(2, 2, LOCK, lock, sample_lock("b", "k2", ENQ__MODE__O));
    Enq__LockRequest *promotion = sample_lock("b", "k2", ENQ__MODE__R);
    SEND(2, 3, LOCK, lock, promotion);
    SEND(2, 4, HAND_OVER, hand_over, MESSAGE(HandOver, hand_over, .update_owner = TEXT("b")));
    Enq__LockRequest *unlock = sample_lock("a", "k1", ENQ__MODE__E);
    unlock->n_unlocks = 1;
    SEND(1, 4, LOCK, lock, unlock);
    SEND(1, 5, CHECK_TOKEN, check_token,
         MESSAGE(TokenCheck, token_check, .name = TEXT("T"), .argument = TEXT("k1"), .token = 2));
    SEND(1, 6, GOODBYE, goodbye, MESSAGE(Goodbye, goodbye));
    for (int waits = 0; waits < 9; waits++)
        script_step(script, STAND_WAIT, 0);
    script_add_seed(script);
}

#define INSPECT(number, CASE, field, value)                                                        \
    SEND(0, number, INSPECT, inspect,                                                              \
         MESSAGE(InspectRequest, inspect_request,                                                  \
                 .command_case = ENQ__INSPECT_REQUEST__COMMAND_##CASE, .field = (value)))
#define ORDER(number, CASE, field, value)                                                          \
    SEND(0, number, CLUSTER, cluster,                                                              \
         MESSAGE(ClusterRequest, cluster_request,                                                  \
                 .command_case = ENQ__CLUSTER_REQUEST__COMMAND_##CASE, .field = (value)))

static void seed_operating(Buffer *script) {
    say_hello(script);
    Enq__Filter *filter =
        MESSAGE(Filter, filter, .name = MESSAGE(Pattern, pattern, .text = TEXT("T")));
    Enq__ListedRow *row = MESSAGE(ListedRow, listed_row, .id = 1, .token = 2);
    INSPECT(2, TRACE, trace, MESSAGE(TraceRequest, trace_request, .filter = filter));
    SEND(2, 2, LOCK, lock, sample_lock("b", "k1", ENQ__MODE__X));
    INSPECT(3, LIST, list, MESSAGE(ListRequest, list_request, .filter = filter));
    INSPECT(4, WHY, why,
            MESSAGE(WhyRequest, why_request, .name = TEXT("T"), .argument = TEXT("k1")));
    INSPECT(5, STATS, stats, MESSAGE(StatsRequest, stats_request));
    INSPECT(6, TOP, top, MESSAGE(TopRequest, top_request));
    INSPECT(7, DELETION, deletion,
            MESSAGE(DeleteRequest, delete_request, .n_rows = 1, .rows = &row, .table_id = 3,
                    .force = true));
    ORDER(8, STATUS, status, MESSAGE(StatusRequest, status_request));
    ORDER(9, VERIFY, verify, MESSAGE(Verify, verify));
    ORDER(10, RECOVER, recover, MESSAGE(Recover, recover));
    script_step(script, STAND_WAIT, 0);
    script_add_seed(script);
}

void fuzz_make_seeds(void) {
    Buffer script = {0};
    seed_waiting(&script);
    seed_promoting(&script);
    seed_operating(&script);
}
