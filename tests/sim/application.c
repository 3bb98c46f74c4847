#include "tests/sim/application.h"

#include "common/base/memory.h"
#include "common/wire/frame.h"
#include "tests/sim/checker.h"
#include "tests/sim/notices.h"
#include "tests/sim/world/cluster.h"
#include "tests/sim/world/network.h"

#include <stddef.h>

#define LOCK_NAME "ORDERS"

enum {
    SCOPE_BOTH = 3
};

Application applications[CLIENTS_MAX];
static Arena arena; // For one event. Keeps its one block from run to run.

#define EACH_ERRAND(errand, application)                                                           \
    for (Errand * (errand) = (application)->errands;                                               \
         (errand) < (application)->errands + (application)->errand_end; (errand)++)

// ---- The client core's driver ----

static Application *application_of(ClientDriver *driver) {
    return (Application *)((char *)driver - offsetof(Application, driver));
}

static void dial(ClientDriver *driver, unsigned line) {
    Application *application = application_of(driver);
    application->lines[line] =
        link_dial(&application->process, line / CONNECTIONS_PER_HOST, PORT_CLIENTS, line);
}

static void send_frame(ClientDriver *driver, unsigned line, Bytes frame) {
    Application *application = application_of(driver);
    link_send(&application->process.platform, application->lines[line], frame);
}

static void close_line(ClientDriver *driver, unsigned line) {
    Application *application = application_of(driver);
    link_close(&application->process.platform, application->lines[line]);
}

static void open_session(Process *process) {
    Application *application = (Application *)process;
    ClientSettings settings = {.host_count = cluster.layout.server_count};
    application->session = checker_new_session();
    application->core =
        client_core_new(&settings, &application->driver, process_now(process).steady_us);
}

enq_state application_state(Application *application) {
    client_core_set_time(application->core, process_now(&application->process).steady_us);
    enq_state state = client_core_status(application->core).state;
    if (state == ENQ_SAFE)
        application->session->safe_until_us = timeline.now_us;
    return state;
}

// ---- Calls ----

// Valid until the next call.
static Enq__Lock **locks_of_call(const Owner *owner) {
    static Enq__Lock locks[NUMBERED_KEYS_MAX], *list[NUMBERED_KEYS_MAX];
    const char mode[] = {asked_mode(owner), '\0'};
    Enq__Lock lock = ENQ__LOCK__INIT;
    lock.name = bytes_of_string(LOCK_NAME);
    lock.mode = protobuf_c_enum_descriptor_get_value_by_name(&enq__mode__descriptor, mode)->value;
    if (owner->fills_both_slots)
        lock.scope = SCOPE_BOTH;
    for (size_t index = 0; index < owner->asked.count; index++) {
        lock.argument = bytes_of_string(owner->asked.arguments[index]);
        *(list[index] = &locks[index]) = lock;
    }
    return list;
}

static enq_result start_call(Application *application, Errand *errand) {
    const Owner *owner = errand->owner;
    Bytes id = bytes_of_string(owner->id);
    Enq__LockRequest lock = ENQ__LOCK_REQUEST__INIT;
    Enq__Release release = ENQ__RELEASE__INIT;
    Enq__HandOver hand_over = ENQ__HAND_OVER__INIT;
    Enq__TokenCheck check = ENQ__TOKEN_CHECK__INIT;
    Enq__Request request = ENQ__REQUEST__INIT;
    switch (owner->call) {
    case CALL_LOCK:
    case CALL_LOCK_MORE:
    case CALL_PROMOTE:
    case CALL_UNLOCK:
        lock.owner = id;
        lock.locks = lock.unlocks = locks_of_call(owner);
        *(owner->call == CALL_UNLOCK ? &lock.n_unlocks : &lock.n_locks) = owner->asked.count;
        lock.wait_ms = errand->patience.wait_ms;
        lock.detached = owner->binding == DETACHED;
        request.body_case = ENQ__REQUEST__BODY_LOCK;
        request.lock = &lock;
        break;
    case CALL_RELEASE:
        release.update_owner = id;
        if (owner->fills_both_slots)
            release.owner = id;
        request.body_case = ENQ__REQUEST__BODY_RELEASE;
        request.release = &release;
        break;
    case CALL_HAND_OVER:
        hand_over.update_owner = id;
        request.body_case = ENQ__REQUEST__BODY_HAND_OVER;
        request.hand_over = &hand_over;
        break;
    case CALL_CHECK_TOKEN:
        check.name = bytes_of_string(LOCK_NAME);
        check.argument = bytes_of_string(owner->asked.arguments[0]);
        check.token = owner->checked_token;
        request.body_case = ENQ__REQUEST__BODY_CHECK_TOKEN;
        request.check_token = &check;
        break;
    }
    CallOptions options = {.tag = (uint64_t)(errand - application->errands) + 1,
                           .timeout_ms = errand->patience.timeout_ms,
                           .keep_trying = errand->patience.keep_trying};
    return client_core_start(application->core, &request, options, &errand->name);
}

static void finish(Application *application, Errand *errand, Answer answer) {
    static const char *const VERBS[] = {"lock",    "lock more", "promote",    "unlock",
                                        "release", "hand over", "check token"};
    Owner *owner = errand->owner;
    TRACE(application->process.name, "%s: %s: result %d", owner->id, VERBS[owner->call],
          answer.result);
    for (Application *each = applications; each < applications + CLIENTS_MAX; each++)
        if (process_is_alive(&each->process))
            application_state(each);
    checker_answered(owner, answer);
    if (errand->done)
        after(0, errand->done, errand->subject);
    *errand = (Errand){0};
}

void application_call(Application *application, Owner *owner, CallKind kind, Patience patience,
                      Action *done, void *subject) {
    REQUIRE(process_is_alive(&application->process));
    Errand *errand = application->errands;
    while (errand->owner)
        REQUIRE(++errand < application->errands + CALLS_IN_FLIGHT_MAX);
    application->errand_end =
        MAX_OF(application->errand_end, (size_t)(errand - application->errands) + 1);
    *errand = (Errand){.owner = owner, .patience = patience, .done = done, .subject = subject};
    checker_called(owner, application->session, kind);
    process_wake(&application->process);
}

void application_cancel(Application *application, const Owner *owner) {
    EACH_ERRAND(errand, application) {
        errand->cancel |= errand->owner == owner;
    }
    process_wake(&application->process);
}

// The library fails the calls of an owner that has lost a lock. The checker is told what the server
// would have said, or that nothing was sent.
static enq_result result_for_checker(const Owner *owner, const ClientEvent *event) {
    if (event->result == ENQ_OK) {
        if (!owner->first_caller->over)
            violation("%s was released without a server, and its session lives", owner->id);
        return ENQ_SESSION_LOST;
    }
    if (event->result != ENQ_NOT_HELD && event->result != ENQ_NO_OPTIMISTIC_LOCK)
        return event->result;
    if (owner->mode != 'O' && !owner->released_by_another &&
        owner->first_caller->notices_missed == 0)
        violation("%s is treated as if it had lost a lock, which nothing explains", owner->id);
    return owner->call == CALL_UNLOCK      ? ENQ_OK
           : owner->call == CALL_HAND_OVER ? ENQ_OUTCOME_UNKNOWN
                                           : ENQ_UNREACHABLE;
}

static void take_answer(Application *application, const ClientEvent *event) {
    Errand *errand = &application->errands[event->tag - 1];
    REQUIRE(errand->owner && errand->name == event->call);
    bool runs_on = errand->owner->call != CALL_CHECK_TOKEN || errand->patience.keep_trying;
    const Enq__Reply *reply = frame_decode(&enq__reply__descriptor, event->reply, &arena);
    if (event->result == ENQ_OUTCOME_UNKNOWN && runs_on &&
        strcmp(reply->detail->message, UNANSWERED_MESSAGE) != 0)
        return; // A late answer follows.
    enq_result result = event->is_local ? result_for_checker(errand->owner, event) : event->result;
    finish(application, errand,
           (Answer){result, event->token, event->count, reply->n_not_held,
                    reply->detail ? reply->detail->holder : NULL});
}

static void take_notice(Application *application, const ClientEvent *event) {
    const Enq__Reply *reply = frame_decode(&enq__reply__descriptor, event->reply, &arena);
    if (reply->detail)
        notices_take(application->session, reply->detail->notice);
    else
        notices_take_gap(application->session, event->count);
}

static void end_session(Process *process) {
    Application *application = (Application *)process;
    application->session->over = true;
    EACH_ERRAND(errand, application) {
        if (errand->owner)
            finish(application, errand, (Answer){.result = ENQ_OUTCOME_UNKNOWN});
    }
    client_core_free(application->core);
}

// The calls that the library has not ended by now go on in its next session.
static void move_to_new_session(Application *application) {
    Tenancy *lost = application->session;
    application->session = checker_new_session();
    EACH_ERRAND(errand, application) {
        Owner *owner = errand->owner;
        if (!owner)
            continue;
        owner->caller = application->session;
        if (owner->first_caller == lost && !owner->granted_to)
            owner->first_caller = application->session;
    }
}

// Answers come before the other events, but the checker needs the causes of a loss first.
static void take_events(Application *application) {
    ClientStatus status = client_core_status(application->core);
    if (status.table_id != 0 && status.state != ENQ_LOST)
        checker_welcomed(application->session, status.table_id);
    static ClientEvent answers[2 * CALLS_IN_FLIGHT_MAX]; // Each call may have a late one too.
    size_t answer_count = 0;
    bool is_lost = false;
    for (ClientEvent event; client_core_next(application->core, &event);) {
        if (event.tag != 0) {
            REQUIRE(answer_count < ARRAY_COUNT(answers));
            event.reply = arena_copy(&arena, event.reply);
            answers[answer_count++] = event;
        } else if (event.kind == ENQ_NOTICE) {
            take_notice(application, &event);
        }
        is_lost |= event.kind == ENQ_STATE_CHANGE && event.state == ENQ_LOST;
    }
    if (is_lost) {
        TRACE(application->process.name, "has lost its session");
        checker_session_lost(application->session, application->was_safe);
    }
    for (size_t index = 0; index < answer_count; index++)
        take_answer(application, &answers[index]);
    arena_reset(&arena);
    if (is_lost)
        move_to_new_session(application);
}

// ---- The program ----

static void die(Process *process) {
    application_state((Application *)process);
}

static void begin_pass(Process *process) {
    Application *application = (Application *)process;
    application->was_safe = application_state(application) == ENQ_SAFE;
}

static void opened(Process *process, Link *link) {
    (void)process;
    (void)link;
}

static size_t received(Process *process, Link *link, Bytes input) {
    Bytes rest = input, payload;
    while (timeline.trace && frame_next(&rest, input.len, &payload) == FRAME_WHOLE)
        trace_frame(process->name, HOST_NAMES[link->other->machine], &enq__reply__descriptor,
                    payload);
    return client_core_received(((Application *)process)->core, link->index, input);
}

static void broke(Process *process, Link *link) {
    client_core_broke(((Application *)process)->core, link->index, "the connection broke");
}

static uint64_t end_pass(Process *process) {
    Application *application = (Application *)process;
    EACH_ERRAND(errand, application) {
        enq_result started = errand->owner && !errand->name ? start_call(application, errand) : 0;
        if (started != ENQ_OK)
            finish(application, errand, (Answer){.result = started});
        if (errand->owner && errand->cancel)
            client_core_cancel(application->core, errand->name);
        errand->cancel = false;
    }
    uint64_t next_us = client_core_end_pass(application->core);
    take_events(application);
    return next_us;
}

static const Program APPLICATION_PROGRAM = {open_session, die,      end_session, begin_pass,
                                            opened,       received, broke,       end_pass};

void applications_begin(void) {
    for (unsigned index = 0; index < CLIENTS_MAX; index++) {
        Application *application = &applications[index];
        Machine machine = FIRST_CLIENT_MACHINE + index;
        *application =
            (Application){.driver = {.dial = dial, .send = send_frame, .close = close_line}};
        process_install(&application->process, &APPLICATION_PROGRAM, machine_name(machine),
                        machine);
    }
}
