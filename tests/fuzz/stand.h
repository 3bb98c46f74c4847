// A test stand for one core. The input is a script: each step is one byte, which names a link and
// an action, and a frame after it if the action is to send one.
#pragma once

#include "common/base/instant.h"
#include "enqserver/core/server.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/files/memory_disk.h"

enum {
    STAND_LINKS = 4
};

typedef enum {
    STAND_SEND,
    STAND_PASS,
    STAND_WAIT, // A fifth of the failover timeout, then a pass.
    STAND_BREAK,
    STAND_STOP,
    STAND_ACTIONS,
} StandAction;

struct Link {
    bool is_open;
    void *handle;
    const ProtobufCMessageDescriptor *output_type; // What the core must send on it, or NULL.
    void (*take_output)(Link *link, Bytes bytes);  // Or NULL.
};

// A link is opened when it is first needed.
typedef struct {
    void (*open)(unsigned link);
    void (*frame)(unsigned link, Bytes payload);
    void (*broke)(unsigned link);
    void (*pass)(void);
    void (*stop)(void);
} Subject;

typedef struct {
    Files files; // Its random numbers count up from 1, so that a fuzzer can guess them.
    MemoryDisk *disk;
    Instant now;
    Server *server; // If that is the subject.
    Link links[STAND_LINKS];
    const char *excusable_failure; // It ends the script. Any other is a finding.
} Stand;

extern Stand stand;

void stand_begin(const ProtobufCMessageDescriptor *output_type);
void stand_end(void);
void stand_play(const Subject *subject, Bytes script);
// Runs the pass until the disk has nothing left to do.
void stand_settle(const Subject *subject);

// With a NULL `store_path` it replicates over TCP.
void stand_start_server(const char *store_path);
void stand_pass_server(void);
void stand_stop_server(void);

// For seeds.
void script_step(Buffer *script, StandAction action, unsigned link);
void script_send(Buffer *script, unsigned link, const ProtobufCMessage *message);
// Adds it, and leaves it empty.
void script_add_seed(Buffer *script);
