// One thread's event loop, cut into passes: the time, then events, then the owner's end of the
// pass, then one write per connection.
//
// Light input is served straight from the poll. The rest queues for a turn (turns.h), and one slice
// of turns follows each poll. A pass that has used its slice ends early. So no amount of heavy
// input delays a light request, a batch, a ping or the reading of a peer by much more than one
// slice.
#pragma once

#include "common/base/clock.h"
#include "common/net/linger.h"
#include "common/net/tls_rounds.h"
#include "common/net/turns.h"

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#define OWNER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))

typedef struct Task Task;
typedef TAILQ_HEAD(TaskQueue, Task) TaskQueue;
struct Task {
    void (*run)(Task *task);
    TaskQueue *queue; // NULL unless it waits.
    TAILQ_ENTRY(Task) place;
};

typedef struct {
    void (*begin_pass)(void *context, Instant now); // May be NULL.
    // Returns the steady time of the next pass that it wants, or NEVER.
    uint64_t (*end_pass)(void *context);
    void *context;
} LoopOwner;

typedef struct {
    uv_loop_t uv;
    LoopOwner owner;
    uv_check_t after_poll;
    uv_idle_t no_sleep;
    uv_timer_t alarm;
    uint64_t alarm_us;

    bool in_pass;
    bool wants_pass;
    uint64_t pass_began_us;
    bool lingers; // Set by the owner.
    Linger for_peer, for_clients;

    Turns turns;
    bool is_behind;       // The last slice of turns left some in the queue.
    uint64_t served_us;   // When that slice began, or the queue did.
    uint64_t reminded_us; // When those in the queue were last told that they wait.

    TaskQueue chores;        // Work for the end of this pass, or of the next if it has ended.
    TaskQueue urgent_reads;  // Stay queued, and run whenever a pass has ended early.
    TaskQueue urgent_writes; // Before `writes`: the replica works while the replies leave.
    TaskQueue writes;
    uint8_t *read_buffer; // Of READ_BUFFER_BYTES, for all connections.
    TlsRounds tls_rounds;
} Loop;

enum {
    READ_BUFFER_BYTES = 512 * 1024
};

void loop_init(Loop *loop, LoopOwner owner);
// Until uv_stop.
void loop_run(Loop *loop);
// Once every other handle is closing. False if background work is still running.
bool loop_close(Loop *loop);

// A socket's callback tells the owner of events between these two.
void loop_enter(Loop *loop);
void loop_leave(Loop *loop);
bool loop_pass_is_overdue(const Loop *loop);
// From anywhere on the loop's thread: another pass follows without sleeping.
void loop_wake(Loop *loop);

// Queues the turn, unless it is queued already.
void loop_defer(Loop *loop, Turn *turn);
// The cost of the work since `began_us`, a steady time in this pass.
uint64_t turn_cost_since(uint64_t began_us);

// Does nothing if it already waits.
static inline void task_enqueue(TaskQueue *queue, Task *task) {
    if (task->queue)
        return;
    task->queue = queue;
    TAILQ_INSERT_TAIL(queue, task, place);
}

static inline void task_cancel(Task *task) {
    if (task->queue)
        TAILQ_REMOVE(task->queue, task, place);
    task->queue = NULL;
}
