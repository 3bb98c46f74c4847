#include "common/net/loop.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    PASS_SLICE_US = 1000,
    // libuv may poll many times in a row. The queue waits no longer than this for it to finish.
    SLICE_INTERVAL_US_MAX = 5000,
    REMINDER_INTERVAL_US = 10000,
};

static void run_first(TaskQueue *queue) {
    Task *task = TAILQ_FIRST(queue);
    task_cancel(task);
    task->run(task);
}

static void run_all(TaskQueue *queue) {
    while (!TAILQ_EMPTY(queue))
        run_first(queue);
}

// A task may cancel any other, so each goes back to `queue` just before it runs.
static void run_standing(TaskQueue *queue) {
    TaskQueue waiting = TAILQ_HEAD_INITIALIZER(waiting);
    for (Task *task; (task = TAILQ_FIRST(queue));) {
        task_cancel(task);
        task_enqueue(&waiting, task);
    }
    for (Task *task; (task = TAILQ_FIRST(&waiting));) {
        task_cancel(task);
        task_enqueue(queue, task);
        task->run(task);
    }
}

static void do_nothing(uv_idle_t *handle) {
    (void)handle;
}

void loop_wake(Loop *loop) {
    loop->wants_pass = true;
    uv_idle_start(&loop->no_sleep, do_nothing);
}

void loop_defer(Loop *loop, Turn *turn) {
    if (loop->turns.count == 0)
        loop->served_us = loop->pass_began_us;
    turns_join(&loop->turns, turn);
    loop_wake(loop);
}

// Cores cut their work into slices, so a turn that took much longer was held up by the kernel. That
// must not send a light connection to the back of a long queue.
uint64_t turn_cost_since(uint64_t began_us) {
    return MIN_OF(steady_us() - began_us, TURN_COST_US_MAX);
}

static void on_alarm(uv_timer_t *alarm) {
    Loop *loop = OWNER_OF(alarm, Loop, alarm);
    loop->alarm_us = NEVER;
    loop_wake(loop);
}

// An alarm that is too early only costs an idle pass, so it is moved forward and never back.
static void plan_next_pass(Loop *loop, uint64_t due_us) {
    if (due_us <= loop->pass_began_us) {
        loop_wake(loop);
    } else if (due_us < loop->alarm_us) {
        loop->alarm_us = due_us;
        uint64_t wait_ms = (due_us - loop->pass_began_us + US_PER_MS - 1) / US_PER_MS;
        uv_timer_start(&loop->alarm, on_alarm, wait_ms, 0);
    }
}

void loop_enter(Loop *loop) {
    if (loop->in_pass)
        return;
    Instant now = instant_now();
    loop->in_pass = true;
    loop->pass_began_us = now.steady_us;
    if (loop->owner.begin_pass)
        loop->owner.begin_pass(loop->owner.context, now);
}

// A batch to the replica is answered by replies to clients, and those by whatever is written next.
static void linger(Loop *loop) {
    bool to_peer = !TAILQ_EMPTY(&loop->urgent_writes), to_clients = !TAILQ_EMPTY(&loop->writes);
    bool awaits_peer = linger_pass(&loop->for_peer, loop->pass_began_us, to_clients, to_peer);
    bool awaits_clients =
        linger_pass(&loop->for_clients, loop->pass_began_us, to_peer || to_clients, to_clients);
    if (awaits_peer || awaits_clients)
        loop_wake(loop);
}

static void end_pass(Loop *loop) {
    run_all(&loop->chores);
    loop->wants_pass = loop->turns.count > 0;
    plan_next_pass(loop, loop->owner.end_pass(loop->owner.context));
    loop->in_pass = false;
    if (loop->lingers)
        linger(loop);
    run_all(&loop->urgent_writes);
    run_all(&loop->writes);
}

bool loop_pass_is_overdue(const Loop *loop) {
    return steady_us() > loop->pass_began_us + PASS_SLICE_US;
}

static void begin_next_pass(Loop *loop) {
    end_pass(loop);
    loop_enter(loop);
    run_standing(&loop->urgent_reads);
}

// At least one turn, and then those that are likely to fit.
static void run_slice_of_turns(Loop *loop) {
    Turns *turns = &loop->turns;
    uint64_t began_us = loop->served_us = steady_us();
    do
        turns_run_first(turns);
    while (turns->count > 0 &&
           steady_us() + turns_first(turns)->last_us < began_us + PASS_SLICE_US);
    if (turns->count > 0 && began_us - loop->reminded_us >= REMINDER_INTERVAL_US) {
        loop->reminded_us = began_us;
        turns_tell_waiting(turns);
    }
}

static void serve_queue(Loop *loop) {
    if (loop->turns.count > 0)
        run_slice_of_turns(loop);
    loop->is_behind = loop->turns.count > 0;
}

void loop_leave(Loop *loop) {
    if (!loop_pass_is_overdue(loop))
        return;
    begin_next_pass(loop);
    if (loop->pass_began_us > loop->served_us + SLICE_INTERVAL_US_MAX)
        serve_queue(loop);
}

static void after_poll(uv_check_t *handle) {
    Loop *loop = OWNER_OF(handle, Loop, after_poll);
    if (loop->is_behind && loop->in_pass) // What the poll has served does not wait for the slice.
        begin_next_pass(loop);
    loop_enter(loop);
    serve_queue(loop);
    end_pass(loop);
    if (!loop->wants_pass)
        uv_idle_stop(&loop->no_sleep);
}

void loop_init(Loop *loop, LoopOwner owner) {
    *loop = (Loop){.owner = owner, .alarm_us = NEVER};
    loop->read_buffer = reallocate(NULL, READ_BUFFER_BYTES);
    TAILQ_INIT(&loop->chores);
    TAILQ_INIT(&loop->urgent_reads);
    TAILQ_INIT(&loop->urgent_writes);
    TAILQ_INIT(&loop->writes);
    REQUIRE(uv_loop_init(&loop->uv) == 0);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_idle_init(&loop->uv, &loop->no_sleep);
    uv_timer_init(&loop->uv, &loop->alarm);
    tls_rounds_init(&loop->tls_rounds, &loop->uv);
}

void loop_run(Loop *loop) {
    uv_check_start(&loop->after_poll, after_poll);
    loop_wake(loop);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_check_stop(&loop->after_poll);
}

bool loop_close(Loop *loop) {
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
    uv_close((uv_handle_t *)&loop->no_sleep, NULL);
    uv_close((uv_handle_t *)&loop->alarm, NULL);
    tls_rounds_close(&loop->tls_rounds);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    free(loop->read_buffer);
    turns_free(&loop->turns);
    return uv_loop_close(&loop->uv) == 0;
}
