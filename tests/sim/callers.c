#include "tests/sim/callers.h"

#include "common/base/memory.h"
#include "common/wire/frame.h"
#include "enqserver/grpc/translation.h"
#include "tests/sim/copies.h"
#include "tests/sim/simulation.h"
#include "tests/sim/tenures.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

#define LOCK_NAME "JOBS"

enum {
    CALLERS_MAX = 3,
    CONNECTIONS = 2 * HOSTS_MAX, // Two to each host, so that calls overtake each other.
    COPIES_MAX = 1024,           // Then the oldest is forgotten.
    MESSAGE_BYTES_MAX = 64,
    WAIT_MS_MOST = 1000,
    LONG_DELAY_US_MAX = 3000 * MS,
    KEEPALIVE_US = 3 * WAIT_MS_MOST * MS,
    AUDIT_US = 20000 * MS,
};

typedef struct Caller Caller;

// One sending of a call.
typedef struct {
    Caller *caller;
    unsigned call; // Which of the caller's; 0 for a stray, whose answer nobody reads.
    Method method;
    uint8_t message[MESSAGE_BYTES_MAX];
    size_t len;
    uint64_t id;
    Link *link; // NULL unless it is in flight.
    LockCall lock_call;
} Copy;

// It keeps its owner's id for good, so late copies meet later grants.
struct Caller {
    char owner[4];
    unsigned call;
    bool is_calling;
    uint64_t called_us, repeat_at_us;
    Copy original;
    Tenure asked;
    Tenure *tenure; // Its latest.
    bool holds;
};

CallerCount caller_total;

static struct {
    Process process;
    Caller callers[CALLERS_MAX];
    Link *links[CONNECTIONS];
    uint64_t unanswered_since_us[CONNECTIONS]; // Or NEVER.
    Copy copies[COPIES_MAX];
    uint64_t last_id;
    bool is_resting;
} world;

static Arena arena; // For one event. Keeps its one block from run to run.

static void post(void *subject, Action *action) {
    process_post(&world.process, action, subject);
}

// ---- Copies ----

static Copy *copy_of(const Copy *original, unsigned call) {
    Copy *copy = &world.copies[++world.last_id % COPIES_MAX];
    *copy = *original;
    copy->id = world.last_id;
    copy->call = call;
    return copy;
}

static void send_request(const Copy *copy, Enq__Request *request) {
    request->id = copy->id;
    request->slot = copy->id % REPLY_SLOTS_MAX;
    Buffer frame = {0};
    frame_append(&frame, &request->base);
    link_send(&world.process.platform, copy->link, buffer_bytes(&frame));
    buffer_free(&frame);
    arena_reset(&arena);
}

static Enq__Request *request_of(Copy *copy) {
    GrpcStatus status;
    Enq__Request *request = call_to_request(
        &copy->lock_call, copy->method, bytes_of(copy->message, copy->len), NEVER, &arena, &status);
    REQUIRE(request);
    return request;
}

static void broke(Process *process, Link *link);

// A host that loses power sends no reset, so only the library's keepalive ends such a connection.
static Link *live_link(Machine host, unsigned index) {
    Link *link = world.links[index];
    uint64_t *since_us = &world.unanswered_since_us[index];
    if (link && *since_us != NEVER && timeline.now_us - *since_us > KEEPALIVE_US) {
        broke(&world.process, link);
        link_close(&world.process.platform, link);
    }
    if (!world.links[index]) {
        world.links[index] = link_dial(&world.process, host, PORT_CLIENTS, index);
        world.links[index]->other->is_sessionless = true;
        *since_us = NEVER;
    }
    *since_us = MIN_OF(*since_us, timeline.now_us);
    return world.links[index];
}

// Health checks lead most calls to the primary.
static void send_copy(void *subject) {
    Copy *copy = subject;
    Machine host = serving_host();
    if (host == NO_HOST || one_in(6))
        host = any_below(cluster.layout.server_count);
    copy->link = live_link(host, 2 * host + any_below(2));
    send_request(copy, request_of(copy));
}

static void send_stray(void *subject) {
    caller_total.strays++;
    post(subject, send_copy);
}

static void cancel_copy(Copy *copy) {
    Enq__Request *request = request_of(copy);
    request->give_up = ENQ__GIVE_UP__CANCEL;
    send_request(copy, request);
    copy->link = NULL;
}

// ---- Calls ----

static void go_on(void *subject);

static void wake_caller(void *subject) {
    post(subject, go_on);
}

// Some are long enough for a time to live to run out.
static uint64_t any_delay_us(uint64_t usual_us_max, unsigned long_one_in) {
    return one_in(long_one_in) ? any_below(LONG_DELAY_US_MAX) : any_scale(MS, usual_us_max);
}

static void end_call(Caller *caller) {
    caller->is_calling = false;
    after(any_delay_us(500 * MS, 8), wake_caller, caller);
}

static void repeat_within(Caller *caller, uint64_t delay_us) {
    caller->repeat_at_us = MIN_OF(caller->repeat_at_us, timeline.now_us + delay_us);
}

// The earlier copy stays in flight, and the first answer counts.
static void send_call(Caller *caller) {
    send_copy(copy_of(&caller->original, caller->call));
    caller->repeat_at_us = timeline.now_us + any_scale(20 * MS, 4 * WAIT_MS_MOST * MS);
}

static void begin_call(Caller *caller, Method method, const ProtobufCMessage *message) {
    caller->call++;
    caller->is_calling = true;
    caller->called_us = timeline.now_us;
    caller->original = (Copy){caller, .method = method};
    REQUIRE(protobuf_c_message_get_packed_size(message) <= MESSAGE_BYTES_MAX);
    caller->original.len = protobuf_c_message_pack(message, caller->original.message);
    send_call(caller);
    if (method != METHOD_CHECK && one_in(2))
        after(any_delay_us(1000 * MS, 2), send_stray, copy_of(&caller->original, 0));
}

static void abandon_call(Caller *caller) {
    for (Copy *copy = world.copies; copy < world.copies + COPIES_MAX; copy++)
        if (copy->link && copy->caller == caller && copy->call == caller->call &&
            copy->method == METHOD_ACQUIRE)
            cancel_copy(copy);
    end_call(caller);
}

static Standard__Time duration_of(uint64_t ms) {
    Standard__Time time = STANDARD__TIME__INIT;
    time.seconds = (int64_t)(ms / 1000);
    time.nanos = (int32_t)(ms % 1000 * 1000000);
    return time;
}

static uint64_t microseconds_of(const Standard__Time *time) {
    return time->seconds * 1000 * MS + time->nanos / NS_PER_US;
}

static Enq__V1__Lock lock_of(const Tenure *tenure) {
    Enq__V1__Lock lock = ENQ__V1__LOCK__INIT;
    lock.name = bytes_of_string(LOCK_NAME);
    lock.argument = bytes_of_string(tenure->argument);
    lock.mode = tenure->is_shared ? ENQ__V1__MODE__SHARED : ENQ__V1__MODE__EXCLUSIVE;
    return lock;
}

static Enq__V1__Grant grant_of(const Tenure *tenure) {
    Enq__V1__Grant grant = ENQ__V1__GRANT__INIT;
    grant.owner = bytes_of_string(tenure->owner);
    grant.token = tenure->token;
    grant.serial = tenure->serial;
    return grant;
}

static void acquire(Caller *caller) {
    caller->asked = (Tenure){caller->owner, one_in(4) ? "2" : "1", .is_shared = one_in(4),
                             .asked_us = timeline.now_us, .released_us = NEVER};
    Enq__V1__Lock lock = lock_of(&caller->asked), *locks = &lock;
    Standard__Time ttl = duration_of(any_scale(TTL_MS_MIN, 3 * TTL_MS_MIN));
    Standard__Time wait = duration_of(one_in(3) ? 0 : any_scale(2, WAIT_MS_MOST));
    Enq__V1__AcquireRequest request = ENQ__V1__ACQUIRE_REQUEST__INIT;
    request.owner = bytes_of_string(caller->owner);
    request.n_locks = 1;
    request.locks = &locks;
    request.ttl = &ttl;
    request.wait = &wait;
    begin_call(caller, METHOD_ACQUIRE, &request.base);
}

static void renew(Caller *caller) {
    Enq__V1__Grant grant = grant_of(caller->tenure);
    Standard__Time ttl = duration_of(any_scale(TTL_MS_MIN, 3 * TTL_MS_MIN));
    Enq__V1__RenewRequest request = ENQ__V1__RENEW_REQUEST__INIT;
    request.grant = &grant;
    request.ttl = &ttl;
    begin_call(caller, METHOD_RENEW, &request.base);
}

static void release(Caller *caller) {
    Enq__V1__Grant grant = grant_of(caller->tenure);
    Enq__V1__ReleaseRequest request = ENQ__V1__RELEASE_REQUEST__INIT;
    request.grant = &grant;
    caller->holds = false;
    caller->tenure->relied_until_us = MIN_OF(caller->tenure->relied_until_us, timeline.now_us);
    begin_call(caller, METHOD_RELEASE, &request.base);
}

static void check(Caller *caller) {
    Enq__V1__Lock lock = lock_of(caller->tenure);
    Enq__V1__CheckRequest request = ENQ__V1__CHECK_REQUEST__INIT;
    request.lock = &lock;
    request.token = caller->tenure->token;
    begin_call(caller, METHOD_CHECK, &request.base);
}

static void go_on(void *subject) {
    Caller *caller = subject;
    if (world.is_resting)
        return;
    if (caller->tenure && one_in(4))
        check(caller);
    else if (!caller->holds)
        acquire(caller);
    else if (one_in(2))
        renew(caller);
    else
        release(caller);
}

// ---- Answers ----

static void take_response(Caller *caller, Method method, const void *response) {
    Tenure *tenure = caller->tenure;
    if (method == METHOD_ACQUIRE) {
        const Enq__V1__AcquireResponse *acquired = response;
        caller->asked.token = acquired->grant->token;
        caller->asked.serial = acquired->grant->serial;
        caller->asked.told_us = timeline.now_us;
        caller->tenure = tenure_add(caller->asked);
        caller->holds = true;
        tenure_extend(caller->tenure, caller->called_us, microseconds_of(acquired->time_left));
        caller_total.grants++;
    } else if (method == METHOD_RENEW) {
        const Enq__V1__RenewResponse *renewed = response;
        tenure->serial = renewed->grant->serial;
        tenure_extend(tenure, caller->called_us, microseconds_of(renewed->time_left));
    } else if (method == METHOD_RELEASE) {
        tenure->released_us = timeline.now_us;
    } else {
        tenure_found(tenure, caller->called_us, ((const Enq__V1__CheckResponse *)response)->held);
    }
}

static void take_refusal(Caller *caller, Method method, GrpcCode code) {
    if (method == METHOD_RENEW && code == GRPC_NOT_FOUND) {
        tenure_found(caller->tenure, caller->called_us, false);
        caller->holds = false;
    } else if (!(method == METHOD_ACQUIRE && code == GRPC_ABORTED) &&
               !(method == METHOD_RELEASE && code == GRPC_FAILED_PRECONDITION) &&
               !(code == GRPC_RESOURCE_EXHAUSTED && cluster.disks_have_failed)) {
        violation("%s got the status %d, which nothing explains", caller->owner, code);
    }
}

static bool is_awaited(const Copy *copy) {
    return copy->caller->is_calling && copy->call == copy->caller->call;
}

static void take_reply(Link *link, const Enq__Reply *reply) {
    Copy *copy = &world.copies[reply->id % COPIES_MAX];
    if (copy->id != reply->id || copy->link != link)
        return;
    copy->link = NULL;
    GrpcStatus status = grpc_status(GRPC_OK, NULL);
    const void *response = call_answer(&copy->lock_call, reply, &arena, &status);
    caller_total.late_releases += copy->call == 0 && copy->method == METHOD_RELEASE &&
                                  status.code == GRPC_FAILED_PRECONDITION;
    if (!is_awaited(copy))
        return;
    if (status.code == GRPC_UNAVAILABLE) {
        repeat_within(copy->caller, any_scale(MS, 200 * MS));
        return;
    }
    if (response)
        take_response(copy->caller, copy->method, response);
    else
        take_refusal(copy->caller, copy->method, status.code);
    end_call(copy->caller);
}

// ---- The program ----

static void do_nothing(Process *process) {
    (void)process;
}

static void opened(Process *process, Link *link) {
    (void)process, (void)link;
}

static size_t received(Process *process, Link *link, Bytes input) {
    Bytes rest = input, payload;
    world.unanswered_since_us[link->index] = NEVER;
    while (frame_next(&rest, REPLY_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE) {
        if (timeline.trace)
            trace_frame(process->name, HOST_NAMES[link->index / 2], &enq__reply__descriptor,
                        payload);
        take_reply(link, frame_decode(&enq__reply__descriptor, payload, &arena));
        arena_reset(&arena);
    }
    return input.len - rest.len;
}

static void broke(Process *process, Link *link) {
    (void)process;
    world.links[link->index] = NULL;
    for (Copy *copy = world.copies; copy < world.copies + COPIES_MAX; copy++) {
        if (copy->link != link)
            continue;
        copy->link = NULL;
        if (is_awaited(copy))
            repeat_within(copy->caller, any_scale(20 * MS, 400 * MS));
    }
}

static uint64_t end_pass(Process *process) {
    uint64_t next_us = NEVER;
    for (Caller *caller = world.callers; caller < world.callers + CALLERS_MAX; caller++) {
        bool is_due = caller->is_calling && caller->repeat_at_us <= timeline.now_us;
        if (is_due && !world.is_resting && one_in(4))
            abandon_call(caller);
        else if (is_due)
            send_call(caller);
        if (caller->is_calling)
            next_us = MIN_OF(next_us, caller->repeat_at_us);
    }
    return next_us == NEVER ? NEVER : process_now(process).steady_us + next_us - timeline.now_us;
}

void callers_begin(unsigned count) {
    static const Program PROGRAM = {do_nothing, do_nothing, do_nothing, do_nothing,
                                    opened,     received,   broke,      end_pass};
    REQUIRE(count <= CALLERS_MAX);
    memset(&world, 0, sizeof world);
    tenures_begin();
    if (count == 0)
        return;
    process_install(&world.process, &PROGRAM, "callers", FIRST_CLIENT_MACHINE);
    process_start(&world.process);
    for (unsigned index = 0; index < count; index++) {
        Caller *caller = &world.callers[index];
        snprintf(caller->owner, sizeof caller->owner, "g%c", '0' + index);
        end_call(caller);
    }
}

static const Caller *first_unanswered(void) {
    for (const Caller *caller = world.callers; caller < world.callers + CALLERS_MAX; caller++)
        if (caller->is_calling)
            return caller;
    return NULL;
}

void callers_audit(void) {
    world.is_resting = true;
    RUN_UNTIL(!first_unanswered(), AUDIT_US);
    if (first_unanswered())
        violation("no progress: the faults have stopped, and %s gets no answer",
                  first_unanswered()->owner);
    tenures_review();
}
