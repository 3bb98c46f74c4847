#include "tests/sim/operator.h"

#include "common/base/limits.h"
#include "common/wire/frame.h"
#include "tests/sim/copies.h"
#include "tests/sim/simulation.h"
#include "tests/sim/world/network.h"

enum {
    HELLO_ID = 1,
    COMMAND_ID = 2,
    STATUS_TIMEOUT_US = 300 * MS,
    COMMAND_TIMEOUT_US = 2000 * MS,
};

static struct {
    Process process;
    Arena arena;
    Link *awaited;
    const Enq__Reply *reply;
} terminal;

static void do_nothing(Process *process) {
    (void)process;
}

static void ignore_link(Process *process, Link *link) {
    (void)process;
    (void)link;
}

static size_t received(Process *process, Link *link, Bytes input) {
    Bytes rest = input, payload;
    while (frame_next(&rest, REPLY_FRAME_BYTES_MAX, &payload) == FRAME_WHOLE) {
        const Enq__Reply *reply = frame_decode(&enq__reply__descriptor, payload, &terminal.arena);
        if (reply->id != COMMAND_ID)
            continue;
        if (link == terminal.awaited)
            terminal.reply = reply;
        if (timeline.trace)
            trace_frame(process->name, HOST_NAMES[link->index], &enq__reply__descriptor, payload);
    }
    return input.len - rest.len;
}

static uint64_t end_pass(Process *process) {
    (void)process;
    return NEVER;
}

void operator_begin(void) {
    static const Program PROGRAM = {do_nothing,  do_nothing, do_nothing,  do_nothing,
                                    ignore_link, received,   ignore_link, end_pass};
    process_install(&terminal.process, &PROGRAM, "operator", OPERATOR_MACHINE);
    process_start(&terminal.process);
}

void operator_end(void) {
    arena_free(&terminal.arena);
}

static Link *send_command(Machine host, Enq__ClusterRequest *command) {
    Enq__Hello hello = ENQ__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.observe = true;
    Enq__Request request = ENQ__REQUEST__INIT;
    request.id = HELLO_ID;
    request.body_case = ENQ__REQUEST__BODY_HELLO;
    request.hello = &hello;
    Link *link = link_dial(&terminal.process, host, PORT_CLIENTS, host);
    frame_append(&link->stream, &request.base);
    request.id = COMMAND_ID;
    request.body_case = ENQ__REQUEST__BODY_CLUSTER;
    request.cluster = command;
    frame_append(&link->stream, &request.base);
    return link;
}

static const Enq__Reply *ask(Machine host, Enq__ClusterRequest *command, uint64_t timeout_us) {
    Link *link = terminal.awaited = send_command(host, command);
    terminal.reply = NULL;
    RUN_UNTIL(terminal.reply || !link->process, timeout_us);
    if (link->process)
        link_close(&terminal.process.platform, link);
    return terminal.reply;
}

#define COMMAND(CASE, field, body)                                                                 \
    (&(Enq__ClusterRequest){PROTOBUF_C_MESSAGE_INIT(&enq__cluster_request__descriptor),            \
                            ENQ__CLUSTER_REQUEST__COMMAND_##CASE, .field = (body)})

static bool order(Machine host, Enq__ClusterRequest *command) {
    const Enq__Reply *reply = ask(host, command, COMMAND_TIMEOUT_US);
    return reply && reply->result == ENQ__RESULT__OK;
}

const Enq__Status *operator_status(Machine host) {
    Enq__StatusRequest request = ENQ__STATUS_REQUEST__INIT;
    const Enq__Reply *reply = ask(host, COMMAND(STATUS, status, &request), STATUS_TIMEOUT_US);
    return reply ? reply->detail->cluster->status : NULL;
}

bool operator_switch_over(Machine host) {
    Enq__Switchover request = ENQ__SWITCHOVER__INIT;
    return order(host, COMMAND(SWITCHOVER, switchover, &request));
}

bool operator_verify(Machine host) {
    Enq__Verify request = ENQ__VERIFY__INIT;
    if (!order(host, COMMAND(VERIFY, verify, &request)))
        return false;
    if (!terminal.reply->detail->cluster->verification->equal)
        violation("promise 1: `verify` finds that the two copies differ");
    return true;
}

static bool adopt(Machine host, uint64_t spare, bool old_is_dead) {
    Enq__Adopt request = ENQ__ADOPT__INIT;
    request.spare = spare;
    request.old_is_dead = old_is_dead;
    return order(host, COMMAND(ADOPT, adopt, &request));
}

bool operator_adopt(Machine host, uint64_t spare) {
    return adopt(host, spare, false);
}

void operator_start_adoption(Machine host) {
    Enq__Adopt request = ENQ__ADOPT__INIT;
    send_command(host, COMMAND(ADOPT, adopt, &request));
}

bool operator_park(Machine host) {
    Enq__Park request = ENQ__PARK__INIT;
    return order(host, COMMAND(PARK, park, &request));
}

void operator_start_parking(Machine host) {
    Enq__Park request = ENQ__PARK__INIT;
    send_command(host, COMMAND(PARK, park, &request));
}

bool operator_disown(Machine host, uint64_t epoch) {
    Enq__Disown request = ENQ__DISOWN__INIT;
    request.epoch = epoch;
    // It may take effect at any time from now on, even if no answer comes, and the old replica
    // stands down only when it hears of it.
    copies.replica_was_destroyed = true;
    copies.replica_struck_us = NEVER;
    return order(host, COMMAND(DISOWN, disown, &request));
}

bool operator_replace_dead_replica(Machine vouched_for) {
    Machine holder = NO_HOST;
    uint64_t holder_epoch = 0, highest_epoch = 0;
    bool must_vouch = vouched_for != NO_HOST;
    for (Machine host = HOST_A; host < cluster.layout.server_count; host++) {
        const Enq__Status *status = host == vouched_for ? NULL : operator_status(host);
        if (!status && host != vouched_for)
            return false;
        must_vouch |= status && status->may_have_forgotten;
        if (status && status->holds_table && status->epoch > holder_epoch) {
            holder = host;
            holder_epoch = status->epoch;
        }
        if (status && status->epoch > highest_epoch)
            highest_epoch = status->epoch;
    }
    bool is_truthful = !must_vouch || cluster.followed_epoch <= holder_epoch;
    if (holder == NO_HOST || holder_epoch < highest_epoch || !is_truthful)
        return false;
    if (has_arbiter())
        return adopt(holder, 0, true);
    if (!operator_disown(holder, holder_epoch))
        return false;
    for (Machine host = HOST_A; host < cluster.layout.server_count; host++)
        if (host != holder && host != vouched_for && !operator_disown(host, holder_epoch))
            return false;
    return adopt(holder, 0, true);
}

bool operator_accept_loss(Machine host, bool old_is_dead) {
    char *down[HOSTS_MAX];
    Enq__Recover request = ENQ__RECOVER__INIT;
    request.vouched_for = down;
    for (Machine other = HOST_A; other < cluster.layout.server_count; other++)
        if (!process_is_alive(&cluster.servers[other].process))
            down[request.n_vouched_for++] = (char *)HOST_NAMES[other];
    request.old_is_dead = old_is_dead;
    copies.losses_accepted++;
    copies.backup_is_at_risk |=
        copies.replica_was_destroyed && cluster.layout.deployment != DEPLOYMENT_STORE;
    return order(host, COMMAND(RECOVER, recover, &request));
}
