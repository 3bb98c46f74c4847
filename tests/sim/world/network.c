#include "tests/sim/world/network.h"

#include "common/base/arena.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/sim/world/chance.h"

#include <stdlib.h>

enum {
    LATENCY_US_MIN = 20,
    RETRANSMIT_US_MAX = 100 * MS,
};

typedef struct Connection {
    Link dialler, acceptor;
    struct Connection *next;
} Connection;

// A write from within a pass that is blocked.
typedef struct {
    Link *link;
    size_t sent;
} Flush;

NetworkQuality network_quality;

static struct {
    Connection *connections;
    Arena flushes;
    Process *listeners[MACHINE_COUNT];
    bool cut[MACHINE_COUNT][MACHINE_COUNT];
    bool off[MACHINE_COUNT];
} network;

void network_begin(void) {
    memset(&network, 0, sizeof network);
    network_quality = (NetworkQuality){.latency_us_max = 200, .window_bytes = MIB};
}

void network_end(void) {
    arena_free(&network.flushes);
    while (network.connections) {
        Connection *connection = network.connections;
        network.connections = connection->next;
        buffer_free(&connection->dialler.stream);
        buffer_free(&connection->acceptor.stream);
        free(connection);
    }
}

void network_listen(Process *process) {
    network.listeners[process->machine] = process;
}

const char *machine_name(Machine machine) {
    static const char *const NAMES[MACHINE_COUNT] = {
        "A", "B", "C", "arbiter", "operator", "client 1", "client 2", "client 3", "client 4"};
    return NAMES[machine];
}

bool machine_is_on(Machine machine) {
    return !network.off[machine];
}

bool network_reaches(Machine from, Machine to) {
    return !network.cut[from][to] && machine_is_on(from) && machine_is_on(to);
}

uint64_t network_latency_us(void) {
    if (network_quality.slow_one_in > 0 && one_in(network_quality.slow_one_in))
        return any_scale(network_quality.latency_us_max, network_quality.slow_us_max);
    return any_between(LATENCY_US_MIN, network_quality.latency_us_max);
}

// ---- Between the ends ----

static void arrive(void *subject);

static void transmit(Link *link, uint64_t delay_us) {
    if (link->in_transit)
        return;
    link->in_transit = true;
    link->stalled = false;
    after(delay_us + network_latency_us(), arrive, link);
}

static void notify(Link *link) {
    if (link->process)
        process_wake(link->process);
}

static void attach(Link *link, Process *process) {
    link->process = process;
    link->reading = true;
    link->next = process->links;
    process->links = link;
}

static void accept_or_refuse(Link *acceptor) {
    Process *listener = network.listeners[acceptor->machine];
    if (listener && process_is_alive(listener)) {
        attach(acceptor, listener);
        acceptor->connected = true;
    } else {
        acceptor->closed = acceptor->other->refused = true;
    }
    transmit(acceptor, 0);
}

static void deliver(Link *from, Link *to) {
    size_t flying = from->written - from->arrived;
    from->arrived += flying > 1 && one_in(16) ? any_between(1, flying) : flying;
    if (from->arrived < from->written)
        transmit(from, 0);
    else if (from->closed)
        to->ended = true;
    to->connected |= !to->refused;
    notify(to);
}

static void arrive(void *subject) {
    Link *from = subject, *to = from->other;
    from->in_transit = false;
    if (from->closed && to->closed)
        return;
    if (!network_reaches(from->machine, to->machine)) {
        from->stalled = true;
    } else if (from->severed) {
        from->ended = true;
        notify(from);
    } else if (to->closed) {
        transmit(to, 0); // Answered by a reset.
    } else if (!to->process) {
        accept_or_refuse(to);
        deliver(from, to);
    } else {
        deliver(from, to);
    }
}

static void retransmit_stalled(void) {
    for (Connection *connection = network.connections; connection; connection = connection->next) {
        Link *ends[] = {&connection->dialler, &connection->acceptor};
        for (size_t index = 0; index < ARRAY_COUNT(ends); index++)
            if (ends[index]->stalled)
                transmit(ends[index], any_scale(LATENCY_US_MIN, RETRANSMIT_US_MAX));
    }
}

// ---- Faults ----

void network_cut(Machine from, Machine to) {
    TRACE("network", "IS CUT from %s to %s", machine_name(from), machine_name(to));
    network.cut[from][to] = from != to;
}

void network_repair(Machine machine) {
    TRACE("network", "IS REPAIRED around %s", machine_name(machine));
    for (Machine other = HOST_A; other < MACHINE_COUNT; other++)
        network.cut[machine][other] = network.cut[other][machine] = false;
    retransmit_stalled();
}

void network_repair_all(void) {
    memset(network.cut, 0, sizeof network.cut);
    retransmit_stalled();
}

void machine_switch(Machine machine, bool on) {
    network.off[machine] = !on;
    if (on)
        retransmit_stalled();
}

static void sever(Link *link) {
    link->severed = true;
    if (one_in(2))
        transmit(link, 0);
}

void network_reset(Machine one, Machine other) {
    for (Connection *connection = network.connections; connection; connection = connection->next) {
        Link *dialler = &connection->dialler, *acceptor = &connection->acceptor;
        bool between = (dialler->machine == one && acceptor->machine == other) ||
                       (dialler->machine == other && acceptor->machine == one);
        if (between && dialler->process && dialler->connected && acceptor->process) {
            TRACE("network", "RESETS a connection from %s to %s", dialler->process->name,
                  acceptor->process->name);
            sever(dialler);
            sever(acceptor);
        }
    }
}

// ---- At an end ----

Link *link_dial(Process *process, Machine to, Port port, unsigned index) {
    Connection *connection = allocate_zeroed(sizeof *connection);
    Link *dialler = &connection->dialler, *acceptor = &connection->acceptor;
    connection->next = network.connections;
    network.connections = connection;
    *dialler = (Link){.port = port, .index = index, .machine = process->machine, .other = acceptor};
    *acceptor =
        (Link){.port = port, .dialler_name = process->name, .machine = to, .other = dialler};
    attach(dialler, process);
    transmit(dialler, 0);
    return dialler;
}

void link_send(Platform *platform, Link *link, Bytes bytes) {
    REQUIRE(link->process == (Process *)platform);
    buffer_append(&link->stream, bytes.data, bytes.len);
    link->sent += bytes.len;
    timeline_absorb(bytes.len);
}

size_t link_unsent(Platform *platform, Link *link) {
    REQUIRE(link->process == (Process *)platform);
    return link->stream.len - link->written;
}

void link_set_reading(Platform *platform, Link *link, bool reading) {
    REQUIRE(link->process == (Process *)platform);
    link->reading = reading;
    if (reading && link->other->polled < link->other->arrived)
        notify(link);
}

// All but the last `held` bytes.
static void flush(Link *link, size_t held) {
    size_t end = MIN_OF(link->stream.len - MIN_OF(held, link->stream.len),
                        link->polled + network_quality.window_bytes);
    if (end <= link->written || !link->connected)
        return;
    link->written = end;
    transmit(link, 0);
}

static void flush_as_planned(void *subject) {
    const Flush *plan = subject;
    Link *link = plan->link;
    if (link->process && link->process->state == PROCESS_RUNNING)
        flush(link, link->sent - plan->sent);
}

void link_flush(Platform *platform, Link *link) {
    REQUIRE(link->process == (Process *)platform);
    Flush *plan = arena_allocate(&network.flushes, sizeof *plan);
    *plan = (Flush){link, link->sent};
    after(process_blocked_us(link->process), flush_as_planned, plan);
}

static void detach(Link *link) {
    Link **place = &link->process->links;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    link->process = NULL;
    link->closed = true;
    // A socket that is closed with input unread drops what it has yet to deliver.
    if (!machine_is_on(link->machine) || one_in(8))
        link->written = link->arrived;
    if (machine_is_on(link->machine))
        transmit(link, 0);
}

void link_close(Platform *platform, Link *link) {
    REQUIRE(link->process == (Process *)platform);
    if (link->process->state != PROCESS_DYING)
        flush(link, 0);
    detach(link);
}

static void take_input(Process *process, Link *link) {
    Link *sender = link->other;
    size_t taken =
        process->program->received(process, link, bytes_of(sender->stream.data, sender->arrived));
    buffer_consume(&sender->stream, taken);
    sender->written -= taken;
    sender->arrived -= taken;
    sender->polled = sender->arrived;
    if (sender->written < sender->stream.len)
        notify(sender); // Its window has opened.
}

static void poll_link(Process *process, Link *link) {
    if (link->process && link->connected && !link->announced) {
        link->announced = true;
        process->program->opened(process, link);
    }
    if (link->process && link->reading && link->other->polled < link->other->arrived)
        take_input(process, link);
    if (link->process && link->ended) {
        detach(link);
        process->program->broke(process, link);
    }
}

void links_poll(Process *process) {
    // A link that is closed meanwhile keeps its `next`, so the walk goes on.
    for (Link *link = process->links; link; link = link->next)
        poll_link(process, link);
}

void links_flush(Process *process) {
    for (Link *link = process->links; link; link = link->next) {
        size_t written = link->written;
        flush(link, 0);
        if (link->written > written && link->backed_up)
            process_wake(process);
        link->backed_up = link->written < link->stream.len;
    }
}

void links_abandon(Process *process) {
    while (process->links)
        detach(process->links);
}
