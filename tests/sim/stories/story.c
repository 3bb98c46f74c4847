#include "tests/sim/stories/story.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/sim/checker.h"

#include <stdlib.h>

enum {
    TELLINGS = 10,
    KEYS_MAX = 256,
    CALL_TIMEOUT_MS = 60000,
};

typedef struct {
    Process *logger; // NULL if there is none.
    const char *text;
    void (*fault)(Process *victim);
    Process *victim;
} Ambush;

static struct {
    uint64_t seed;
    const char *arguments[KEYS_MAX];
    size_t key_count;
    Buffer log;
    void (*also_logged)(Process *process, LogLevel level, const char *line);
    Ambush ambush;
} story;

void tell_story(void (*tell)(void)) {
    for (story.seed = 1; story.seed <= TELLINGS; story.seed++) {
        tell();
        checker_review();
        EXPECT(true);
        simulation_end();
        buffer_free(&story.log);
    }
}

const char *story_problem(const char *expected) {
    static char text[1024];
    snprintf(text, sizeof text, "in telling %d, at %.3f ms: %s%s", (int)story.seed,
             (double)timeline.now_us / MS, has_failed() ? "" : "expected ",
             has_failed() ? timeline.violation : expected);
    return text;
}

static void note_log(Process *process, LogLevel level, const char *line) {
    story.also_logged(process, level, line);
    buffer_append(&story.log, process->name, strlen(process->name));
    buffer_append(&story.log, line, strlen(line) + 1);
    if (process == story.ambush.logger && strstr(line, story.ambush.text)) {
        story.ambush.logger = NULL;
        story.ambush.fault(story.ambush.victim);
    }
}

bool has_logged(const Process *process, const char *text) {
    for (size_t at = 0; at < story.log.len;) {
        const char *entry = (const char *)story.log.data + at;
        if (strncmp(entry, process->name, strlen(process->name)) == 0 && strstr(entry, text))
            return true;
        at += strlen(entry) + 1;
    }
    return false;
}

void forget_the_logs(void) {
    story.log.len = 0;
}

void freeze_when_it_logs(Process *process, const char *text) {
    story.ambush = (Ambush){process, text, process_pause, process};
}

void kill_when_it_logs(Process *process, const char *text, Process *victim) {
    story.ambush = (Ambush){process, text, process_kill, victim};
}

void given_hosts(Deployment deployment, unsigned server_count) {
    Layout layout = {.deployment = deployment,
                     .server_count = server_count,
                     .lease_ms = LEASE_MS,
                     .snapshot_chunk_bytes = 64,
                     .backlog_bytes_max = MIB,
                     .disk_us_max = MS};
    simulation_begin(story.seed, layout, getenv("ENQ_TRACE") ? stderr : NULL);
    story.key_count = 0;
    story.ambush = (Ambush){0};
    story.also_logged = process_watch.logged;
    process_watch.logged = note_log;
    process_start(&CLIENT->process);
    process_start(&OTHER_CLIENT->process);
}

void start_a_pair(void) {
    process_start(SERVER(A));
    process_start(REPLICATOR(C));
    if (has_arbiter())
        EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    for (Machine host = HOST_B; host < cluster.layout.server_count; host++)
        process_start(&cluster.servers[host].process);
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_A);
    run_for(TIMEOUT_US);
}

Owner *given_a_serving_pair(Deployment deployment, unsigned server_count) {
    given_hosts(deployment, server_count);
    start_a_pair();
    return lock("first");
}

void given_a_spare(Process *replicator) {
    process_start(replicator);
    EXPECT_WITHIN(LONG_US, replicator_report(((Daemon *)replicator)->replicator).is_following);
    run_for(TIMEOUT_US / 10);
}

static Keys keys_for(const char *argument) {
    REQUIRE(story.key_count < KEYS_MAX);
    story.arguments[story.key_count] = argument;
    return (Keys){&story.arguments[story.key_count++], 1};
}

static void start_call(Application *client, Owner *owner, CallKind kind) {
    application_call(client, owner, kind, (Patience){.timeout_ms = CALL_TIMEOUT_MS}, NULL, NULL);
}

static bool succeeds(Owner *owner) {
    EXPECT_WITHIN(LONG_US, !owner->pending);
    return owner->result == ENQ_OK;
}

Owner *ask_for_lock(Application *client, const char *argument) {
    Owner *owner = checker_new_owner(keys_for(argument), 'E', BOUND_TO_SESSION);
    start_call(client, owner, CALL_LOCK);
    return owner;
}

Owner *lock(const char *argument) {
    Owner *owner = ask_for_lock(CLIENT, argument);
    EXPECT(succeeds(owner));
    return owner;
}

Owner *ask_for_detached_lock(Application *client, const char *argument) {
    Owner *owner = checker_new_owner(keys_for(argument), 'E', DETACHED);
    start_call(client, owner, CALL_LOCK);
    return owner;
}

Owner *lock_detached(const char *argument) {
    Owner *owner = ask_for_detached_lock(CLIENT, argument);
    EXPECT(succeeds(owner));
    return owner;
}

void ask_to_release(Application *client, Owner *owner) {
    start_call(client, owner, CALL_RELEASE);
}

bool hands_over(Owner *owner) {
    start_call(CLIENT, owner, CALL_HAND_OVER);
    return succeeds(owner);
}

Owner *lock_and_hand_over(const char *argument) {
    Owner *owner = lock(argument);
    EXPECT(hands_over(owner));
    return owner;
}

bool is_held(Owner *owner) {
    start_call(CLIENT, owner, CALL_CHECK_TOKEN);
    return succeeds(owner);
}

void stop_cleanly(Process *process) {
    process_stop(process);
    EXPECT_WITHIN(LONG_US, process->state == PROCESS_DOWN);
}

void crash_and_restart(Process *process) {
    process_kill(process);
    process_start(process);
}

void cut_between(Machine one, Machine other) {
    network_cut(one, other);
    network_cut(other, one);
}

void isolate(Machine machine) {
    for (Machine other = HOST_A; other < MACHINE_COUNT; other++)
        cut_between(machine, other);
}

void expect_a_recovery_by(const Process *replicator) {
    EXPECT_FOR(LONG_US, nothing_serves() || has_logged(replicator, "recovering all"));
    EXPECT(!nothing_serves());
}

bool is_replica(const Process *replicator) {
    return runs_the_replica(replicator->machine);
}

uint64_t identity_of(const Process *replicator) {
    return replicator_report(((const Daemon *)replicator)->replicator).identity;
}

const Enq__Status *status_of(Machine host) {
    const Enq__Status *status = operator_status(host);
    EXPECT(status != NULL);
    return status;
}
