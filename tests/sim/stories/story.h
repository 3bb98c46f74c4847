// The words of a test that reads as a trace. The checker watches each story too.
// ENQ_TRACE=1 prints what happens.
#pragma once

#include "tests/sim/application.h"
#include "tests/sim/operator.h"
#include "tests/sim/simulation.h"
#include "tests/sim/world/network.h"

#include <criterion/criterion.h>

// Each story is told several times with different delays, so that none passes by luck.
#define STORY(suite, name)                                                                         \
    static void story_##name(void);                                                                \
    Test(suite, name) {                                                                            \
        tell_story(story_##name);                                                                  \
    }                                                                                              \
    static void story_##name(void)

void tell_story(void (*tell)(void));

#define SERVER(host) (&cluster.servers[HOST_##host].process)
#define REPLICATOR(host) (&cluster.replicators[HOST_##host].process)
#define CLIENT (&applications[0])
#define OTHER_CLIENT (&applications[1])

#define LEASE_MS 2000
#define TIMEOUT_US (FAILOVER_MS * MS)
// Longer than anything that happens by itself takes.
#define LONG_US (6 * TIMEOUT_US)

// Stops the story, with the checker's finding if it has one.
#define EXPECT(condition) cr_assert((condition) && !has_failed(), "%s", story_problem(#condition))
const char *story_problem(const char *expected);

#define EXPECT_WITHIN(limit_us, condition)                                                         \
    do {                                                                                           \
        RUN_UNTIL(condition, limit_us);                                                            \
        EXPECT(condition);                                                                         \
    } while (0)

#define EXPECT_FOR(duration_us, condition)                                                         \
    do {                                                                                           \
        RUN_UNTIL(!(condition), duration_us);                                                      \
        EXPECT(condition);                                                                         \
    } while (0)

// Nothing runs yet but the two clients.
void given_hosts(Deployment deployment, unsigned server_count);
// Server A serves and the other servers stand by. The replica is on C.
void start_a_pair(void);
// Both of those. Returns a lock that is held.
Owner *given_a_serving_pair(Deployment deployment, unsigned server_count);
// Starts the replicator, and waits until it is a level spare.
void given_a_spare(Process *replicator);

// Each waits for its answer.
Owner *lock(const char *argument);
Owner *lock_and_hand_over(const char *argument);
Owner *lock_detached(const char *argument);
bool hands_over(Owner *owner);
bool is_held(Owner *owner);
// The answer comes in `result`, once `pending` is false.
Owner *ask_for_lock(Application *client, const char *argument);
Owner *ask_for_detached_lock(Application *client, const char *argument);
void ask_to_release(Application *client, Owner *owner);

void stop_cleanly(Process *process);
void crash_and_restart(Process *process);
// In both directions.
void cut_between(Machine one, Machine other);
void isolate(Machine machine);
// The process is paused in the pass in which it logs `text`: what it wrote to its disk stays, and
// what it meant to send has not left.
void freeze_when_it_logs(Process *process, const char *text);
// `victim`, which may be `process` itself, is killed as `process` logs `text`.
void kill_when_it_logs(Process *process, const char *text, Process *victim);
// Since the story began, or since the logs were forgotten.
bool has_logged(const Process *process, const char *text);
void forget_the_logs(void);

static inline bool is_paused(const Process *process) {
    return process->state == PROCESS_PAUSED;
}

static inline bool nothing_serves(void) {
    return serving_host() == NO_HOST;
}

// Both copies are gone, so the replica starts a new table by itself.
void expect_a_recovery_by(const Process *replicator);

bool is_replica(const Process *replicator);
uint64_t identity_of(const Process *replicator);
const Enq__Status *status_of(Machine host);
