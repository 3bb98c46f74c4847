// A server's frames, through the real client core with a few calls in flight.
#include "common/base/limits.h"
#include "common/wire/frame.h"
#include "proto/libenq/core/client_core.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/samples.h"

static struct {
    int open_line;  // The latest that was dialled, or -1.
    Buffer *script; // When a seed is being made.
} server;

static void dial(ClientDriver *driver, unsigned line) {
    (void)driver;
    server.open_line = (int)line;
}

static void close_line(ClientDriver *driver, unsigned line) {
    (void)driver;
    if (server.open_line == (int)line)
        server.open_line = -1;
}

// A seed is the right answer to each request that the core sends.
static void send_frame(ClientDriver *driver, unsigned line, Bytes frame) {
    (void)driver;
    (void)line;
    Bytes payload;
    if (!server.script || frame_next(&frame, frame.len, &payload) != FRAME_WHOLE)
        return;
    Arena arena = {0};
    const Enq__Request *request = frame_decode(&enq__request__descriptor, payload, &arena);
    Enq__Detail *detail =
        MESSAGE(Detail, detail, .message = "why", .retry_after_ms = 1,
                .welcome = MESSAGE(Welcome, welcome, .session_key = TEXT("key"), .lease_ms = 1000));
    Enq__Reply *reply = MESSAGE(Reply, reply, .id = request->id, .token = 5);
    reply->detail = request->slot == 0 ? detail : NULL;
    reply->result = request->slot == 2 ? ENQ__RESULT__QUARANTINED : ENQ__RESULT__OK;
    frame_append(server.script, &reply->base);
    arena_free(&arena);
}

static void run_pass(ClientCore *core, uint64_t now_us) {
    client_core_set_time(core, now_us);
    client_core_end_pass(core);
    for (ClientEvent event; client_core_next(core, &event);)
        continue;
}

static ClientCore *start_client(void) {
    static ClientDriver driver = {dial, send_frame, .close = close_line};
    ClientCore *core = client_core_new(&(ClientSettings){.host_count = 1}, &driver, 1);
    for (uint64_t tag = 1; tag <= 3; tag++) {
        Enq__LockRequest *lock = sample_lock("a", "k", ENQ__MODE__S);
        lock->wait_ms = 100;
        enq_call call;
        client_core_start(core, REQUEST(0, LOCK, lock, lock), (CallOptions){tag, .timeout_ms = 200},
                          &call);
    }
    run_pass(core, 1);
    return core;
}

void fuzz_one(Bytes input) {
    ClientCore *core = start_client();
    uint64_t now_us = 1;
    // One frame a pass, or whatever is left if that is no frame.
    for (Bytes rest = input, payload; input.len > 0 && server.open_line >= 0; input = rest) {
        if (frame_next(&rest, input.len, &payload) != FRAME_WHOLE)
            rest.len = 0;
        client_core_received(core, server.open_line, bytes_of(input.data, input.len - rest.len));
        run_pass(core, now_us += 30 * US_PER_MS);
    }
    client_core_free(core);
}

void fuzz_make_seeds(void) {
    Buffer script = {0}, welcome = {0};
    server.script = &welcome;
    ClientCore *core = start_client();
    server.script = &script;
    buffer_append(&script, welcome.data, welcome.len);
    client_core_received(core, server.open_line, buffer_bytes(&welcome));
    server.script = NULL;
    Enq__Notice *notice = MESSAGE(Notice, notice, .number = 2, .row = MESSAGE(Row, row));
    frame_append(
        &script,
        &MESSAGE(Reply, reply, .detail = MESSAGE(Detail, detail, .message = "", .notice = notice))
             ->base);
    fuzz_add_seed(buffer_bytes(&script));
    client_core_free(core);
    buffer_free(&script);
    buffer_free(&welcome);
}
