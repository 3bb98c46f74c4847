// An inspector over a real table and queue, with a stand-in for the server's core.
#pragma once

#include "common/listing/answer.h"
#include "enqserver/inspect/inspect.h"

#include <criterion/criterion.h>

enum {
    TABLE_ID = 77,
    LEASE_MS = 30000,
    SESSION_COUNT = 4,
};

typedef struct {
    Platform platform;
    Inspection inspection;
    Inspector *inspector;
    Arena arena;
    Buffer deltas, log;
    Enq__Reply reply;
    uint64_t last_id;
    bool is_operator, pushes_fail;
    bool disconnected[SESSION_COUNT];
    uint64_t silent_ms[SESSION_COUNT];
    size_t notices;
    Enq__TraceEvent **events; // All that were pushed.
    size_t event_count, batch_count;
    uint64_t dropped;
} Rig;

extern Rig rig;

void rig_start(void);
void rig_stop(void);
#define INSPECT_SUITE(name) TestSuite(name, .init = rig_start, .fini = rig_stop, .timeout = 120)

// What is left out is name "T", mode E, detached, no wait and no labels.
typedef struct {
    const char *owner, *name, *argument, *user;
    Enq__Mode mode;
    uint32_t session, wait_ms, waited_ms;
} LockSpec;

// NOT_SERVING stands for "queued".
Enq__Result take(LockSpec spec);
#define TAKE(...) take((LockSpec){.owner = __VA_ARGS__})
#define QUEUED ENQ__RESULT__NOT_SERVING
void take_many(size_t count);
void release(const char *owner);
void hand_over(const char *owner);
// Moves both clocks, with a tick every tenth of a second.
void pass_ms(uint64_t ms);

// The reply is in rig.reply; the body is NULL after a refusal.
const Enq__InspectReply *ask(Enq__InspectRequest request);
#define ASK(COMMAND, field, request)                                                               \
    ask((Enq__InspectRequest){.command_case = ENQ__INSPECT_REQUEST__COMMAND_##COMMAND,             \
                              .field = (request)})
#define NEW(type) message_new(&enq__##type##__descriptor, &rig.arena)

Enq__Pattern *pattern(Enq__Pattern__Kind kind, const char *wanted);
const Enq__ListPage *first_page(Enq__Filter *filter);
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
#define IS_TEXT(bytes, expected)                                                                   \
    cr_assert_str_eq(text("%.*s", (int)(bytes).len, (bytes).len ? (char *)(bytes).data : ""),      \
                     expected)
