#include "tests/sim/simulation.h"

#include "common/base/memory.h"
#include "tests/sim/application.h"
#include "tests/sim/checker.h"
#include "tests/sim/copies.h"
#include "tests/sim/operator.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

GrantCount grant_count;
WarmCount warm_total;

static void note_end(Process *process, bool cleanly) {
    // A server that stops before the arbiter has confirmed its takeover has no table to save.
    if (is_server(process) && cluster.layout.deployment != DEPLOYMENT_STORE &&
        (!cleanly || ((Daemon *)process)->arbiter.claim_is_open))
        copies.server_struck_us = timeline.now_us;
    if (!cleanly && is_replicator(process) && copies.replica_struck_us != NEVER)
        copies.replica_struck_us = timeline.now_us;
}

static bool drops_a_link_without_need(const char *line) {
    static const char *const NEEDS[] = {"silent", "dialled again", "would resume"};
    for (size_t index = 0; index < ARRAY_COUNT(NEEDS); index++)
        if (strstr(line, NEEDS[index]))
            return false;
    return strstr(line, "closing the link") != NULL;
}

// The daemons repair a copy or a stream that has gone wrong, which would hide the bug behind it.
static void note_log(Process *process, LogLevel level, const char *line) {
    if (strstr(line, "granting epoch")) {
        grant_count.all++;
        grant_count.for_silence += strstr(line, "silent") != NULL;
    }
    if (strstr(line, "no host has the table: recovering")) {
        copies.losses_accepted++;
        if (!copies_may_both_be_gone())
            violation("promise 5: %s starts a new table, although a copy is left", process->name);
    }
    bool is_warm_takeover = strstr(line, "with the warm copy");
    bool standby_differs = strstr(line, "the standby's copy differs");
    grant_count.warm += is_warm_takeover;
    warm_total.takeovers += is_warm_takeover;
    warm_total.fell_behind += strstr(line, "goes cold") != NULL;
    warm_total.differed += standby_differs;
    if (standby_differs && ((Daemon *)process)->was_tampered_with)
        return;
    bool is_alarming =
        level == LOG_ERROR_LEVEL || (level == LOG_WARNING_LEVEL && drops_a_link_without_need(line));
    if (is_alarming && !process->expects_errors)
        violation("%s logs: %s", process->name, line);
}

void simulation_begin(uint64_t seed, Layout layout, FILE *trace) {
    chance_seed(seed);
    grant_count = (GrantCount){0};
    timeline_begin(trace);
    processes_begin();
    network_begin();
    authority_begin();
    cluster_begin(layout);
    checker_begin();
    applications_begin();
    operator_begin();
    process_watch = (ProcessWatch){.ended = note_end, .logged = note_log};
}

void simulation_end(void) {
    timeline.trace = NULL;
    processes_end();
    operator_end();
    checker_end();
    cluster_end();
    authority_end();
    network_end();
    timeline_end();
}

void run_for(uint64_t duration_us) {
    RUN_UNTIL(false, duration_us);
}

Machine serving_host(void) {
    for (Machine host = HOST_A; host < cluster.layout.server_count; host++) {
        const Daemon *daemon = &cluster.servers[host];
        if (daemon->process.state == PROCESS_RUNNING && daemon->server &&
            server_is_serving(daemon->server))
            return host;
    }
    return NO_HOST;
}
