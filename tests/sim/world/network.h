// TCP between simulated machines: ordered bytes that arrive late, in pieces, or never.
#pragma once

#include "tests/sim/world/process.h"

typedef enum {
    PORT_CLIENTS,
    PORT_REPLICATORS,
} Port;

// One end of a connection.
struct Link {
    // For the program.
    Port port;
    unsigned index;
    void *handle;
    uint64_t last_view_hash;
    const char *dialler_name;
    bool is_sessionless; // It stands for a gRPC connection.
    bool refused;        // Why it broke: nothing listened.

    // For the network.
    Process *process; // NULL before it is accepted and once it is closed.
    Machine machine;
    Link *other, *next;
    // What this end sent and the other has not taken, with marks in it: polled <= arrived <=
    // written.
    Buffer stream;
    size_t polled, arrived, written;
    size_t sent; // In all.
    bool connected, announced, reading;
    bool closed, severed, ended;
    bool in_transit, stalled, backed_up;
};

typedef struct {
    uint64_t latency_us_max;
    unsigned slow_one_in; // How often a delivery takes up to `slow_us_max` instead; 0 for never.
    uint64_t slow_us_max;
    size_t window_bytes;
} NetworkQuality;

extern NetworkQuality network_quality;

void network_begin(void);
void network_end(void);

void network_listen(Process *process);
uint64_t network_latency_us(void);
bool network_reaches(Machine from, Machine to);
// One direction. Nothing is lost: what was held back arrives after the repair.
void network_cut(Machine from, Machine to);
// Every path to it and from it.
void network_repair(Machine machine);
void network_repair_all(void);
// Breaks every connection between the two. An end may learn of it only when it next writes.
void network_reset(Machine one, Machine other);

const char *machine_name(Machine machine);
bool machine_is_on(Machine machine);
// Switch it off before killing its processes, so that nobody is told.
void machine_switch(Machine machine, bool on);

Link *link_dial(Process *process, Machine to, Port port, unsigned index);

// These five are the Platform's.
void link_send(Platform *platform, Link *link, Bytes bytes);
size_t link_unsent(Platform *platform, Link *link);
void link_set_reading(Platform *platform, Link *link, bool reading);
void link_flush(Platform *platform, Link *link);
void link_close(Platform *platform, Link *link);

// For a process's loop.
void links_poll(Process *process);
void links_flush(Process *process);
void links_abandon(Process *process);
