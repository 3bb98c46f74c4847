#include "tests/fuzz/stand.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/wire/frame.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FAILOVER_MS = 500,
    PASSES_AT_LEAST = 3,
};

Stand stand;
static uint64_t last_random;
static jmp_buf on_failure;

static void check_output(Platform *platform, Link *link, Bytes bytes) {
    (void)platform;
    REQUIRE(link->is_open);
    if (link->take_output)
        link->take_output(link, bytes);
    if (!link->output_type)
        return;
    Arena arena = {0};
    for (Bytes payload; frame_next(&bytes, PEER_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE;)
        REQUIRE(frame_decode(link->output_type, payload, &arena));
    REQUIRE(bytes.len == 0);
    arena_free(&arena);
}

static size_t nothing_unsent(Platform *platform, Link *link) {
    (void)platform;
    REQUIRE(link->is_open);
    return 0;
}

static void go_on_reading(Platform *platform, Link *link, bool reading) {
    (void)platform;
    (void)reading;
    REQUIRE(link->is_open);
}

static void close_link(Platform *platform, Link *link) {
    (void)platform;
    REQUIRE(link->is_open);
    link->is_open = false;
}

static void flush_link(Platform *platform, Link *link) {
    (void)platform;
    REQUIRE(link->is_open);
}

static uint64_t next_number(Platform *platform) {
    (void)platform;
    return ++last_random;
}

static void log_if_asked(Platform *platform, LogTopic topic, LogLevel level, const char *line) {
    (void)platform;
    (void)topic;
    (void)level;
    if (getenv("ENQ_TRACE"))
        fprintf(stderr, "%s\n", line);
}

static void fail(Platform *platform, const char *line) {
    (void)platform;
    if (stand.excusable_failure && strstr(line, stand.excusable_failure))
        longjmp(on_failure, 1);
    fprintf(stderr, "the core failed: %s\n", line);
    abort();
}

void stand_begin(const ProtobufCMessageDescriptor *output_type) {
    static Platform platform = {check_output, nothing_unsent, go_on_reading, close_link,
                                next_number,  log_if_asked,   fail,          .flush = flush_link};
    last_random = 0;
    stand = (Stand){.disk = memory_disk_new(), .now = {1, 1}};
    for (size_t index = 0; index < STAND_LINKS; index++)
        stand.links[index].output_type = output_type;
    stand.files = (Files){&platform, &stand.disk->disk};
}

void stand_end(void) {
    memory_disk_free(stand.disk);
}

void stand_start_server(const char *store_path) {
    ServerSettings settings = {
        .host = "A",
        .state_dir = "state",
        .store_path = store_path,
        .backup_path = "backup",
        .table_bytes = 64 * KIB, // Small enough for one input to fill.
        .quota_percent = 5,
        .failover_timeout_ms = FAILOVER_MS,
        .lease_ms = FAILOVER_MS,
        .max_lease_ms = 2 * FAILOVER_MS,
        .snapshot_chunk_bytes = KIB,
        .backlog_bytes_max = KIB,
    };
    stand.server = server_new(&settings, stand.files, NULL, stand.now);
}

void stand_pass_server(void) {
    server_set_time(stand.server, stand.now);
    server_end_pass(stand.server);
}

void stand_stop_server(void) {
    server_stop(stand.server);
}

void stand_settle(const Subject *subject) {
    for (int passes = 1; passes < PASSES_AT_LEAST || stand.disk->job_count > 0; passes++) {
        while (memory_disk_step(stand.disk, 0))
            continue;
        subject->pass();
    }
}

// False at the end of the script.
static bool send_frame(const Subject *subject, unsigned link, Bytes *script) {
    Bytes payload;
    if (frame_next(script, CLIENT_FRAME_BYTES_MAX, &payload) != FRAME_WHOLE)
        return false;
    if (!stand.links[link].is_open) {
        stand.links[link].is_open = true;
        subject->open(link);
    }
    // A copy of the exact size, so that the sanitizer sees a read past its end.
    uint8_t *copy = reallocate(NULL, payload.len);
    memcpy(copy, payload.data, payload.len);
    if (stand.links[link].is_open)
        subject->frame(link, bytes_of(copy, payload.len));
    free(copy);
    return true;
}

static bool play_step(const Subject *subject, Bytes *script) {
    unsigned link = script->data[0] % STAND_LINKS;
    StandAction action = script->data[0] / STAND_LINKS % STAND_ACTIONS;
    *script = bytes_of(script->data + 1, script->len - 1);
    if (action == STAND_SEND)
        return send_frame(subject, link, script);
    if (action == STAND_WAIT) {
        stand.now.steady_us += FAILOVER_MS * US_PER_MS / 5;
    } else if (action == STAND_STOP) {
        subject->stop();
    } else if (action == STAND_BREAK && stand.links[link].is_open) {
        stand.links[link].is_open = false;
        subject->broke(link);
    }
    stand_settle(subject);
    return true;
}

static void play(const Subject *subject, Bytes script) {
    stand_settle(subject);
    while (script.len > 0 && play_step(subject, &script))
        continue;
    stand_settle(subject);
}

void stand_play(const Subject *subject, Bytes script) {
    if (setjmp(on_failure) == 0)
        play(subject, script);
}

void script_step(Buffer *script, StandAction action, unsigned link) {
    buffer_put_varint(script, action * STAND_LINKS + link);
}

void script_send(Buffer *script, unsigned link, const ProtobufCMessage *message) {
    script_step(script, STAND_SEND, link);
    frame_append(script, message);
}

void script_add_seed(Buffer *script) {
    fuzz_add_seed(buffer_bytes(script));
    buffer_free(script);
}
