#include "tests/unit/inspect/fixture.h"

#include "common/log/audit_entry.h"
#include "common/wire/frame.h"
#include "tests/unit/table/copies.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

Rig rig;

static void note_log(Platform *platform, LogTopic topic, LogLevel level, const char *line) {
    (void)platform, (void)topic, (void)level;
    buffer_append(&rig.log, line, strlen(line) + 1);
}

static void note_audit(Platform *platform, const AuditEntry *entry) {
    (void)platform;
    audit_format(&rig.log, entry, 0);
    buffer_append(&rig.log, "", 1);
}

static void note_taken(void *context, uint32_t session, int cause, const RowView *row) {
    (void)context, (void)session, (void)row;
    rig.notices += cause == ENQ__NOTICE__CAUSE__DELETED;
}

static void note_finished(void *context, Ticket ticket, const Verdict *verdict) {
    (void)context;
    inspect_judged(rig.inspector, &rig.inspection, ticket, NULL, verdict, 5000);
}

static bool session_connected(void *core, uint32_t session, uint64_t *silent_ms) {
    (void)core;
    *silent_ms = rig.silent_ms[session];
    return !rig.disconnected[session];
}

static Bytes packed(const ProtobufCMessage *message) {
    uint8_t *data = arena_allocate(&rig.arena, protobuf_c_message_get_packed_size(message));
    return bytes_of(data, protobuf_c_message_pack(message, data));
}

static bool push(void *core, Client *client, const Enq__Reply *reply) {
    (void)core, (void)client;
    if (rig.pushes_fail)
        return false;
    const Enq__TraceBatch *batch = frame_decode(
        &enq__trace_batch__descriptor, packed(&reply->detail->inspect->trace->base), &rig.arena);
    rig.events = reallocate(rig.events, (rig.event_count + batch->n_events) * sizeof *rig.events);
    for (size_t i = 0; i < batch->n_events; i++)
        rig.events[rig.event_count++] = batch->events[i];
    rig.dropped += batch->dropped;
    rig.batch_count++;
    return true;
}

void rig_start(void) {
    State *state = state_new();
    Table *table = table_new(state->records, 1);
    state->record.table_id = TABLE_ID;
    while (table_index_step(table) == TABLE_INDEX_MORE)
        continue;
    table_serve(table, &(TableService){256 * MIB, 50, &rig.deltas, .taken_away = note_taken});
    for (uint32_t number = 1; number < SESSION_COUNT; number++)
        sessions_open(&state->sessions, number, &(SessionProfile){.lease_ms = LEASE_MS}, NULL);
    rig.platform.log = note_log;
    rig.platform.audit = note_audit;
    rig.is_operator = true;
    rig.inspection = (Inspection){
        .platform = &rig.platform,
        .now = {US_PER_SECOND, 1700000000 * US_PER_SECOND},
        .state = state,
        .table = table,
        .waiters = waiters_new(table, 1, note_finished, NULL),
        .serving = true,
        .session_connected = session_connected,
        .push = push,
    };
    rig.inspector = inspector_new(rig.inspection.now);
}

void rig_stop(void) {
    inspector_free(rig.inspector);
    waiters_free(rig.inspection.waiters);
    table_free(rig.inspection.table);
    state_free(rig.inspection.state);
    arena_free(&rig.arena);
    buffer_free(&rig.deltas);
    buffer_free(&rig.log);
    free(rig.events);
}

static void settle(void) {
    Instant now = rig.inspection.now;
    finish_work(rig.inspection.table);
    waiters_settle(rig.inspection.waiters, now.steady_us, instant_wall_s(now));
    rig.deltas.len = 0;
}

static Caller caller_of(uint32_t session) {
    return (Caller){.session = session ? session : 1,
                    .is_operator = true,
                    .now_s = instant_wall_s(rig.inspection.now)};
}

static Ticket next_ticket(const Caller *caller) {
    rig.last_id++;
    return (Ticket){caller->session, rig.last_id % REPLY_SLOTS_MAX, .id = rig.last_id};
}

static Enq__Result judged(Ticket ticket, const Enq__Request *request, Verdict verdict) {
    inspect_judged(rig.inspector, &rig.inspection, ticket, request, &verdict, 0);
    settle();
    return verdict.result;
}

Enq__Result take(LockSpec spec) {
    Enq__Lock lock = ENQ__LOCK__INIT, *locks = &lock;
    lock.name = bytes_of_string(spec.name ? spec.name : "T");
    lock.argument = bytes_of_string(spec.argument);
    lock.mode = spec.mode;
    Enq__Labels labels = ENQ__LABELS__INIT;
    labels.user = bytes_of_string(spec.user);
    Enq__LockRequest body = ENQ__LOCK_REQUEST__INIT;
    body.owner = bytes_of_string(spec.owner);
    body.n_locks = 1;
    body.locks = &locks;
    body.wait_ms = spec.wait_ms;
    body.waited_us = spec.waited_ms * US_PER_MS;
    body.detached = spec.session == 0;
    body.labels = &labels;
    Enq__Request request = {.body_case = ENQ__REQUEST__BODY_LOCK, .lock = &body};
    Caller caller = caller_of(spec.session);
    caller.labels = packed(&labels.base);
    Ticket ticket = next_ticket(&caller);
    Verdict verdict;
    uint64_t deadline_us = rig.inspection.now.steady_us + spec.wait_ms * US_PER_MS;
    if (!waiters_lock(rig.inspection.waiters, &caller, &body, ticket, deadline_us, &verdict))
        return judged(ticket, &request, verdict);
    inspect_queued(rig.inspector, &rig.inspection, ticket, &request);
    return QUEUED;
}

void take_many(size_t count) {
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(TAKE("many", "MANY", text("%zu", i)), ENQ__RESULT__OK);
}

void release(const char *owner) {
    Enq__Release body = ENQ__RELEASE__INIT;
    body.owner = body.update_owner = bytes_of_string(owner);
    Caller caller = caller_of(0);
    judged(next_ticket(&caller),
           &(Enq__Request){.body_case = ENQ__REQUEST__BODY_RELEASE, .release = &body},
           waiters_release(rig.inspection.waiters, &caller, &body));
}

void hand_over(const char *owner) {
    Enq__HandOver body = ENQ__HAND_OVER__INIT;
    body.update_owner = bytes_of_string(owner);
    Caller caller = caller_of(0);
    judged(next_ticket(&caller),
           &(Enq__Request){.body_case = ENQ__REQUEST__BODY_HAND_OVER, .hand_over = &body},
           waiters_hand_over(rig.inspection.waiters, &caller, &body));
}

void pass_ms(uint64_t ms) {
    for (uint64_t step_ms; ms > 0; ms -= step_ms) {
        step_ms = MIN_OF(ms, 100);
        rig.inspection.now.steady_us += step_ms * US_PER_MS;
        rig.inspection.now.wall_us += step_ms * US_PER_MS;
        settle();
        if (step_ms == 100)
            inspect_tick(rig.inspector, &rig.inspection);
    }
}

static bool try_request(void *request, Search *search) {
    enq__reply__init(&rig.reply);
    rig.reply.detail = NEW(detail);
    rig.inspection.search = search;
    return inspect_answer(rig.inspector, &rig.inspection, (Client *)&rig,
                          &(AuditEntry){bytes_of_string("admin"), .action = "delete"},
                          rig.is_operator, request, &rig.reply, &rig.arena);
}

const Enq__InspectReply *ask(Enq__InspectRequest request) {
    until_answered(rig.inspection.table, try_request, &request);
    settle();
    return rig.reply.detail->inspect;
}

Enq__Pattern *pattern(Enq__Pattern__Kind kind, const char *wanted) {
    Enq__Pattern *made = NEW(pattern);
    made->kind = kind;
    made->text = bytes_of_string(wanted);
    return made;
}

const Enq__ListPage *first_page(Enq__Filter *filter) {
    Enq__ListRequest *request = NEW(list_request);
    request->filter = filter;
    pass_ms(1);
    const Enq__InspectReply *body = ASK(LIST, list, request);
    return body ? body->list : NULL;
}

const char *text(const char *format, ...) {
    char made[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made, sizeof made, format, arguments);
    va_end(arguments);
    return (const char *)arena_copy(&rig.arena, bytes_of(made, strlen(made) + 1)).data;
}
