// Simulated processes: each has a clock of its own, runs a program in loop passes, and can be
// paused, stopped or killed at any step.
#pragma once

#include "common/base/platform.h"
#include "tests/sim/world/timeline.h"

#include <setjmp.h>

// Each has a place of its own in the network.
typedef enum {
    HOST_A,
    HOST_B,
    HOST_C,
    HOSTS_MAX,
    ARBITER_MACHINE = HOSTS_MAX,
    OPERATOR_MACHINE,
    FIRST_CLIENT_MACHINE,
    CLIENTS_MAX = 4,
    MACHINE_COUNT = FIRST_CLIENT_MACHINE + CLIENTS_MAX,
} Machine;

typedef struct Process Process;

// What drives a core. A pass is begin_pass, the events, then end_pass.
typedef struct {
    void (*start)(Process *process);
    void (*die)(Process *process); // Perhaps within a pass. `release` follows, outside one.
    void (*release)(Process *process);
    void (*begin_pass)(Process *process);
    void (*opened)(Process *process, Link *link);
    // Returns how many bytes it took.
    size_t (*received)(Process *process, Link *link, Bytes input);
    void (*broke)(Process *process, Link *link);
    // Returns the steady time at which it wants the next pass.
    uint64_t (*end_pass)(Process *process);
} Program;

typedef enum {
    PROCESS_DOWN,
    PROCESS_RUNNING,
    PROCESS_PAUSED,
    // Killed in the middle of a pass. The code runs on to its end, and none of it has any effect.
    PROCESS_DYING,
} ProcessState;

struct Process {
    Platform platform;
    const Program *program;
    char name[16];
    Machine machine;
    ProcessState state;
    unsigned life;        // Counts its starts.
    bool stopping;        // It was asked to stop cleanly.
    bool signalled;       // And has yet to notice.
    bool exiting;         // Its program has ended, in this pass.
    bool expects_errors;  // Otherwise an error in its log is a violation.
    bool is_starting;     // It holds nothing yet that its files do not.
    bool disk_has_failed; // In this life.
    bool owes_writes;     // Its last pass has not ended yet.
    int drift_ppm;        // Of its steady clock.
    uint64_t steady_offset_us;
    uint64_t wake_us;
    uint64_t blocked_until_us;
    Buffer mailbox;
    Link *links;
    jmp_buf on_failure;
};

// The moments at which a fault is most likely to do harm.
typedef enum {
    STEP_DECISION, // It has changed its role, or asked the arbiter for a swap.
    STEP_DISK,     // It has changed a file.
    STEP_STREAM,   // It has read a message of the replication stream, other than a view.
    STEP_KINDS,
} Step;

// Whoever wants to know, such as the checker. Each may be NULL.
typedef struct {
    void (*ended)(Process *process, bool cleanly);
    void (*logged)(Process *process, LogLevel level, const char *line);
    void (*stepped)(Process *process, Step step);
} ProcessWatch;

extern ProcessWatch process_watch;
extern int64_t wall_clock_error_us[MACHINE_COUNT];

void processes_begin(void);
void processes_end(void);
// Makes the next thing happen, unless that is after `until_us`; returns false then.
bool world_advance(uint64_t until_us);
uint64_t world_pass_count(void);

// `process` must stay in place until processes_end.
void process_install(Process *process, const Program *program, const char *name, Machine machine);

// Each does nothing if the process is in no state for it.
void process_start(Process *process);
void process_stop(Process *process);
void process_kill(Process *process);
void process_pause(Process *process);
void process_resume(Process *process);

static inline bool process_is_alive(const Process *process) {
    return process->state == PROCESS_RUNNING || process->state == PROCESS_PAUSED;
}

bool process_takes_stop_signal(Process *process);
Instant process_now(const Process *process);
void process_wake(Process *process);
// Its present pass takes that much longer. The code runs on at once, but what it sends is held
// back.
void process_block(Process *process, uint64_t duration_us);
// How far the present pass is ahead of true time.
uint64_t process_blocked_us(const Process *process);
// Runs `action` within the process's next pass, unless it dies first.
void process_post(Process *process, Action *action, void *subject);
void process_step(Process *process, Step step);
