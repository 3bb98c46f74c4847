// The replication stream as a real server reads it. A fuzzer cannot find a checksum, so chunks,
// batches and grants are given the right one: the server then indexes that table and serves from
// it.
#include "common/base/limits.h"
#include "common/records/deltas.h"
#include "common/wire/codec.h"
#include "common/wire/frame.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/stand.h"

enum {
    CLIENT_LINK = STAND_LINKS - 1,
    TABLE = 7,
    REPLICA = 8,
    SPARE = 9,
};

static State
    *streamed; // What the chunks and batches since the last Stream add up to. NULL if nothing.

static void open_link(unsigned index) {
    Link *link = &stand.links[index];
    if (index == CLIENT_LINK) {
        link->output_type = NULL; // It may be sent remembered replies that the fuzzer made up.
        link->handle = server_client_opened(stand.server, link,
                                            &(Credentials){.is_operator = true, .name = "c"});
    } else {
        link->handle = server_peer_opened(stand.server, link);
    }
}

static void restart_stream(State *state) {
    state_free(streamed);
    streamed = state;
}

static void fill_in(uint64_t *checksum, Bytes deltas) {
    if (streamed && !state_apply(streamed, deltas))
        restart_stream(NULL);
    if (streamed && *checksum == 0)
        *checksum = state_checksum(streamed);
}

static Bytes with_right_checksum(Bytes payload, Arena *arena) {
    Enq__PeerMessage *message = frame_decode(&enq__peer_message__descriptor, payload, arena);
    if (!message)
        return payload;
    if (message->body_case == ENQ__PEER_MESSAGE__BODY_STREAM)
        restart_stream(state_new());
    if (message->body_case == ENQ__PEER_MESSAGE__BODY_CHUNK)
        fill_in(&message->chunk->checksum, message->chunk->deltas);
    else if (message->body_case == ENQ__PEER_MESSAGE__BODY_BATCH)
        fill_in(&message->batch->checksum, message->batch->deltas);
    else if (message->body_case == ENQ__PEER_MESSAGE__BODY_GRANT)
        fill_in(&message->grant->checksum, bytes_of(NULL, 0));
    else
        return payload;
    uint8_t *packed = arena_allocate(arena, protobuf_c_message_get_packed_size(&message->base));
    return bytes_of(packed, protobuf_c_message_pack(&message->base, packed));
}

static void take_frame(unsigned link, Bytes payload) {
    Arena arena = {0};
    const Enq__Request *request =
        link == CLIENT_LINK ? codec_unpack_request(payload, &arena) : NULL;
    if (request)
        server_client_request(stand.server, stand.links[link].handle, request);
    else if (link != CLIENT_LINK)
        server_peer_frame(stand.server, stand.links[link].handle,
                          with_right_checksum(payload, &arena));
    arena_free(&arena);
}

static void broke(unsigned link) {
    if (link == CLIENT_LINK)
        server_client_closed(stand.server, stand.links[link].handle);
    else
        server_peer_closed(stand.server, stand.links[link].handle);
}

void fuzz_one(Bytes input) {
    stand_begin(&enq__peer_message__descriptor);
    stand.excusable_failure = "the table names records that it does not hold";
    stand_start_server(NULL);
    stand_play(&(Subject){open_link, take_frame, broke, stand_pass_server, stand_stop_server},
               input);
    server_free(stand.server);
    restart_stream(NULL);
    stand_end();
}

#define SEND(link, ...)                                                                            \
    (script_send(script, link, &PEER_MESSAGE(__VA_ARGS__)->base),                                  \
     script_step(script, STAND_PASS, 0))
#define ASK(...)                                                                                   \
    (script_send(script, CLIENT_LINK, &REQUEST(__VA_ARGS__)->base),                                \
     script_step(script, STAND_PASS, 0))
#define VIEW(...)                                                                                  \
    MESSAGE(ReplicatorView, replicator_view, .version = REPLICATION_VERSION, .host = "B",          \
            .waiting_for = "", .table_id = TABLE, __VA_ARGS__)
#define ORDER(number, CASE, field, value)                                                          \
    ASK(number, CLUSTER, cluster,                                                                  \
        MESSAGE(ClusterRequest, cluster_request,                                                   \
                .command_case = ENQ__CLUSTER_REQUEST__COMMAND_##CASE, .field = (value)))

static void make_it_serve(Buffer *script) {
    Enq__Record *record = RECORD(TABLE, 1, REPLICA);
    const uint8_t unlock[] = {DELTA_ROW_DELETE, 1};
    Buffer deltas = {0};
    sample_snapshot(&deltas);
    Enq__StandbyStatus *standby = MESSAGE(StandbyStatus, standby_status, .address = "C");
    SEND(0, REPLICATOR, replicator,
         VIEW(.identity = REPLICA, .replica = true, .granted = 1, .copy = record, .batch = 2,
              .n_standbys = 1, .standbys = &standby));
    SEND(0, STREAM, stream, MESSAGE(Stream, stream, .table = record, .batch = 1, .snapshot = true));
    SEND(0, CHUNK, chunk,
         MESSAGE(Chunk, chunk, .deltas = buffer_bytes(&deltas), .last = true, .batch = 1));
    SEND(0, BATCH, batch,
         MESSAGE(Batch, batch, .number = 2, .deltas = bytes_of(unlock, sizeof unlock)));
    SEND(0, GRANT, grant, MESSAGE(Grant, grant, .record = record, .founding = true, .batch = 2));
    SEND(0, ACK, ack,
         MESSAGE(Ack, ack, .batch = 2, .backed_up = 2, .epoch = 1, .longest_lease_ms = 60000));
    ASK(1, HELLO, hello, MESSAGE(Hello, hello, .version = PROTOCOL_VERSION));
    buffer_free(&deltas);
}

void fuzz_make_seeds(void) {
    Buffer *script = &(Buffer){0};
    make_it_serve(script);
    ASK(2, LOCK, lock, sample_lock("c", "\xEF\xBF\xBF\xEF\xBF\xBF", ENQ__MODE__E));
    ASK(3, RELEASE, release, MESSAGE(Release, release, .update_owner = TEXT("a")));
    ORDER(4, VERIFY, verify, MESSAGE(Verify, verify));
    SEND(0, ACK, ack, MESSAGE(Ack, ack, .batch = 5, .epoch = 1, .longest_lease_ms = 60000));
    SEND(0, AUDIT, audit, MESSAGE(Audit, audit, .batch = 5));
    ORDER(5, SWITCHOVER, switchover, MESSAGE(Switchover, switchover));
    script_step(script, STAND_STOP, 0);
    script_add_seed(script);

    make_it_serve(script);
    Enq__Record *next = RECORD(TABLE, 2, SPARE);
    SEND(1, REPLICATOR, replicator, VIEW(.identity = SPARE));
    SEND(1, ACK, ack,
         MESSAGE(Ack, ack, .batch = 3, .backed_up = 3, .epoch = 1, .longest_lease_ms = 60000));
    ORDER(2, ADOPT, adopt, MESSAGE(Adopt, adopt));
    SEND(1, REPLICATOR, replicator, VIEW(.identity = SPARE, .prepared = next));
    SEND(0, REPLICATOR, replicator, VIEW(.identity = REPLICA, .successor = next));
    SEND(1, REFUSAL, refusal, MESSAGE(Refusal, refusal, .reason = "no"));
    script_add_seed(script);
}
