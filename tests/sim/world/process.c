#include "tests/sim/world/process.h"

#include "common/base/memory.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

enum {
    PROCESSES_MAX = 16,
    PASS_US_MAX = 60,
    PASSES_WITHOUT_SLEEP_MAX = 20000,
};

static const uint64_t WALL_START_US = 1800000000000000;

typedef struct {
    Action *action;
    void *subject;
} Letter;

ProcessWatch process_watch;
int64_t wall_clock_error_us[MACHINE_COUNT];

static struct {
    Process *all[PROCESSES_MAX];
    size_t count;
    Process *executing;
    uint64_t passes;
    unsigned passes_without_sleep;
} processes;

static uint64_t platform_random(Platform *platform) {
    (void)platform;
    return any_number() | 1;
}

static void platform_write_log(Platform *platform, LogTopic topic, LogLevel level,
                               const char *line) {
    Process *process = (Process *)platform;
    if (process->state == PROCESS_DYING)
        return;
    TRACE(process->name, "logs: %s", line);
    if (process_watch.logged)
        process_watch.logged(process, level, line);
    if (topic == LOG_TOPIC_ROLE)
        process_step(process, STEP_DECISION);
}

static void platform_give_up(Platform *platform, const char *line) {
    Process *process = (Process *)platform;
    // Only a clean stop may fail for a disk, since it cannot wait for it.
    bool is_excused = process->disk_has_failed && process->stopping;
    if (process->state != PROCESS_DYING && !is_excused)
        violation("%s failed: %s", process->name, line);
    process_kill(process);
    longjmp(process->on_failure, 1);
}

void process_install(Process *process, const Program *program, const char *name, Machine machine) {
    *process = (Process){.program = program, .machine = machine, .wake_us = NEVER};
    process->platform = (Platform){
        .send = link_send,
        .unsent = link_unsent,
        .set_reading = link_set_reading,
        .close = link_close,
        .random = platform_random,
        .log = platform_write_log,
        .fail = platform_give_up,
        .flush = link_flush,
    };
    snprintf(process->name, sizeof process->name, "%s", name);
    REQUIRE(processes.count < PROCESSES_MAX);
    processes.all[processes.count++] = process;
}

static void bury(Process *process) {
    process->state = PROCESS_DYING;
    process->program->release(process);
    links_abandon(process);
    buffer_free(&process->mailbox);
    process->state = PROCESS_DOWN;
    process->wake_us = NEVER;
}

static void execute(Process *process, void (*part)(Process *)) {
    REQUIRE(!processes.executing);
    processes.executing = process;
    if (setjmp(process->on_failure) == 0)
        part(process);
    processes.executing = NULL;
    if (process->state == PROCESS_DYING)
        bury(process);
}

void process_start(Process *process) {
    if (process->state != PROCESS_DOWN || !machine_is_on(process->machine))
        return;
    TRACE(process->name, "STARTS");
    process->state = PROCESS_RUNNING;
    process->life++;
    process->is_starting = true;
    process->stopping = process->signalled = process->exiting = process->owes_writes = false;
    process->blocked_until_us = 0;
    process->steady_offset_us = any_scale(MS, 1000000 * MS);
    process_wake(process);
    execute(process, process->program->start);
}

void process_stop(Process *process) {
    if (!process_is_alive(process) || process->stopping)
        return;
    TRACE(process->name, "IS TOLD TO STOP");
    process->stopping = process->signalled = true;
    process_wake(process);
}

bool process_takes_stop_signal(Process *process) {
    bool signalled = process->signalled;
    process->signalled = false;
    return signalled;
}

static void end_process(Process *process, bool cleanly) {
    TRACE(process->name, cleanly ? "EXITS" : "IS KILLED");
    process->state = PROCESS_DYING;
    process->program->die(process);
    if (process_watch.ended)
        process_watch.ended(process, cleanly);
    if (process != processes.executing)
        bury(process);
}

void process_kill(Process *process) {
    if (process_is_alive(process))
        end_process(process, false);
}

void process_pause(Process *process) {
    if (process->state != PROCESS_RUNNING)
        return;
    TRACE(process->name, "IS PAUSED");
    process->state = PROCESS_PAUSED;
    process->wake_us = NEVER;
}

void process_resume(Process *process) {
    if (process->state != PROCESS_PAUSED)
        return;
    TRACE(process->name, "RESUMES");
    process->state = PROCESS_RUNNING;
    process_wake(process);
}

Instant process_now(const Process *process) {
    int64_t drift_us = (int64_t)timeline.now_us * process->drift_ppm / 1000000;
    return (Instant){
        .steady_us = process->steady_offset_us + timeline.now_us + drift_us,
        .wall_us = WALL_START_US + timeline.now_us + wall_clock_error_us[process->machine],
    };
}

static void wake_within(Process *process, uint64_t delay_us) {
    uint64_t at_us = timeline.now_us + delay_us + any_between(1, PASS_US_MAX);
    if (process->state == PROCESS_RUNNING && at_us < process->wake_us)
        process->wake_us = at_us;
}

void process_wake(Process *process) {
    wake_within(process, 0);
}

uint64_t process_blocked_us(const Process *process) {
    return MAX_OF(process->blocked_until_us, timeline.now_us) - timeline.now_us;
}

void process_block(Process *process, uint64_t duration_us) {
    process->blocked_until_us = timeline.now_us + process_blocked_us(process) + duration_us;
}

void process_post(Process *process, Action *action, void *subject) {
    buffer_append(&process->mailbox, &(Letter){action, subject}, sizeof(Letter));
    process_wake(process);
}

void process_step(Process *process, Step step) {
    if (process_watch.stepped && process->state == PROCESS_RUNNING)
        process_watch.stepped(process, step);
}

static void read_mail(Process *process) {
    for (size_t at = 0; at < process->mailbox.len; at += sizeof(Letter)) {
        Letter letter;
        memcpy(&letter, process->mailbox.data + at, sizeof letter);
        letter.action(letter.subject);
    }
    process->mailbox.len = 0;
}

static void sleep_until(Process *process, uint64_t steady_us) {
    uint64_t now_us = process_now(process).steady_us;
    uint64_t delay_us = steady_us > now_us ? steady_us - now_us : 0;
    processes.passes_without_sleep = delay_us > 0 ? 0 : processes.passes_without_sleep + 1;
    if (processes.passes_without_sleep > PASSES_WITHOUT_SLEEP_MAX)
        violation("%s spins", process->name);
    if (steady_us != NEVER)
        wake_within(process, delay_us * 1000000 / (uint64_t)(1000000 + process->drift_ppm));
}

static void finish_pass(Process *process) {
    process->owes_writes = process_blocked_us(process) > 0;
    if (process->owes_writes) {
        process->wake_us = process->blocked_until_us;
        return;
    }
    links_flush(process);
    if (process->exiting)
        end_process(process, true);
}

static void run_pass(Process *process) {
    process->wake_us = NEVER;
    if (process->owes_writes || process_blocked_us(process) > 0) {
        process_wake(process);
        finish_pass(process);
        return;
    }
    processes.passes++;
    process->program->begin_pass(process);
    read_mail(process);
    links_poll(process);
    sleep_until(process, process->program->end_pass(process));
    // One that was paused in this pass writes, out of date, when it resumes.
    if (process->state == PROCESS_RUNNING)
        finish_pass(process);
}

bool world_advance(uint64_t until_us) {
    Process *next = NULL;
    uint64_t next_us = timeline_next_us();
    for (size_t index = 0; index < processes.count; index++) {
        if (processes.all[index]->wake_us < next_us) {
            next = processes.all[index];
            next_us = next->wake_us;
        }
    }
    if (has_failed() || next_us > until_us) {
        timeline.now_us = MAX_OF(timeline.now_us, until_us);
        return false;
    }
    timeline.now_us = next_us;
    if (next)
        execute(next, run_pass);
    else
        timeline_run_next();
    return true;
}

uint64_t world_pass_count(void) {
    return processes.passes;
}

void processes_begin(void) {
    memset(&processes, 0, sizeof processes);
    memset(wall_clock_error_us, 0, sizeof wall_clock_error_us);
    process_watch = (ProcessWatch){0};
}

void processes_end(void) {
    for (size_t index = 0; index < processes.count; index++)
        if (process_is_alive(processes.all[index]))
            bury(processes.all[index]);
}
