// The standard faults of drill --local.
#include "common/base/memory.h"
#include "deploy/enqctl/drill/local.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/operating.h"

#include <signal.h>

enum {
    REPLICATOR_FROZEN_MS = 300
};

typedef struct {
    LocalCluster cluster;
    Drill *drill;
    Daemon *primary, *standby, *replica, *spare;
} Cast;

static bool is_ready(const Enq__Status *status, size_t replicators) {
    size_t in_sync = 0;
    for (size_t i = 0; i < status->n_replicators; i++)
        in_sync += status->replicators[i]->phase == ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC;
    return status->standbys > 0 && in_sync >= replicators;
}

// Waits until the cluster can take the next fault, and finds out who serves. If it returns true,
// the caller frees the survey.
static bool survey_when_ready(Cast *cast, size_t replicators, Survey *survey) {
    Drill *drill = cast->drill;
    uint64_t end_us = steady_us() + drill->patience_ms * US_PER_MS;
    while (drill_tick(drill)) {
        local_check(&cast->cluster);
        survey_take(drill->ctl, SURVEY_UNTIL_SERVING, survey);
        if (survey->serving && is_ready(survey->serving->status, replicators)) {
            size_t serving = (size_t)(survey->serving - survey->hosts);
            cast->primary = &cast->cluster.servers[serving];
            cast->standby = &cast->cluster.servers[1 - serving];
            return true;
        }
        if (steady_us() > end_us)
            drill_give_up(drill, survey->serving ? "the cluster did not get ready for a failover"
                                                 : survey_problem(survey));
        survey_free(survey);
    }
    return false;
}

static void await_ready(Cast *cast) {
    Survey survey;
    if (survey_when_ready(cast, 1, &survey))
        survey_free(&survey);
}

static void kill_server(Cast *cast) {
    daemon_signal(&cast->cluster, cast->primary, SIGKILL);
    drill_await_service(cast->drill);
    daemon_start(&cast->cluster, cast->primary);
}

static void freeze_server(Cast *cast) {
    daemon_signal(&cast->cluster, cast->primary, SIGSTOP);
    drill_await_service(cast->drill);
    daemon_signal(&cast->cluster, cast->primary, SIGCONT);
}

static void switch_servers(Cast *cast) {
    drill_switch_over(cast->drill);
}

static void kill_replicator(Cast *cast) {
    daemon_signal(&cast->cluster, cast->replica, SIGKILL);
    daemon_start(&cast->cluster, cast->replica);
}

static void freeze_replicator(Cast *cast) {
    daemon_signal(&cast->cluster, cast->replica, SIGSTOP);
    drill_pause(cast->drill, REPLICATOR_FROZEN_MS);
    daemon_signal(&cast->cluster, cast->replica, SIGCONT);
}

static void move_replica(Cast *cast) {
    daemon_start(&cast->cluster, cast->spare);
    Survey survey;
    if (!survey_when_ready(cast, 2, &survey))
        return;
    Change change = adopt_spare(cast->drill->ctl, survey.serving, 0, false);
    survey_free(&survey);
    if (change.result != ENQ_OK)
        drill_give_up(cast->drill, change.message);
    Daemon *retired = cast->replica;
    cast->replica = cast->spare;
    cast->spare = retired;
    daemon_signal(&cast->cluster, retired, SIGTERM);
}

static void start_all(Cast *cast) {
    daemon_start(&cast->cluster, cast->primary);
    daemon_start(&cast->cluster, cast->standby);
    daemon_start(&cast->cluster, cast->replica);
}

static void restart_all(Cast *cast) {
    daemon_signal(&cast->cluster, cast->standby, SIGTERM);
    daemon_signal(&cast->cluster, cast->primary, SIGTERM);
    daemon_signal(&cast->cluster, cast->replica, SIGTERM);
    start_all(cast);
}

static const struct {
    const char *name;
    void (*cause)(Cast *cast);
} standard_faults[] = {
    {"Kill the server (SIGKILL)", kill_server},
    {"Freeze the server (SIGSTOP) until the standby serves", freeze_server},
    {"Switch over", switch_servers},
    {"Kill the replicator, and start it empty", kill_replicator},
    {"Freeze the replicator for 300 ms", freeze_replicator},
    {"Move the replica to a spare", move_replica},
    {"Stop all three processes, and start them", restart_all},
    {"Kill the server once more", kill_server},
};

// The kinds of lock that outlive a session, which a drill may not leave in a live cluster.
static void take_lasting_locks(Drill *drill) {
    enq_entry entries[] = {{"ORDER", "4711", 'E', ENQ_SCOPE_UPDATE},
                           {"ITEM", "4711" ENQ_WILDCARD ENQ_WILDCARD, 'S', ENQ_SCOPE_DIALOG}};
    enq_request request = {.size = sizeof request,
                           .owner = "dialog",
                           .update_owner = "update",
                           .locks = entries,
                           .lock_count = ARRAY_COUNT(entries),
                           .flags = ENQ_DETACHED};
    enq_client *client = ctl_connect(drill->ctl, NULL);
    enq_result result = enq_lock(client, &request, NULL);
    if (result == ENQ_OK)
        result = enq_hand_over(client, request.update_owner, 0);
    if (result != ENQ_OK)
        drill_give_up(drill, last_message(result));
    enq_close(client, drill->ctl->timeout_ms);
}

void drill_locally(Drill *drill) {
    Cast cast = {.drill = drill};
    local_open(&cast.cluster, drill);
    cast.primary = &cast.cluster.servers[0];
    cast.standby = &cast.cluster.servers[1];
    cast.replica = &cast.cluster.replicators[0];
    cast.spare = &cast.cluster.replicators[1];
    drill_say(drill, "Starting a server, a standby and a replicator on %s.",
              drill->ctl->config->servers);
    start_all(&cast);
    await_ready(&cast);
    if (!drill->problem && !stop_signal())
        take_lasting_locks(drill);
    drill_begin(drill);
    for (size_t i = 0; i < ARRAY_COUNT(standard_faults); i++) {
        await_ready(&cast);
        if (!drill_begin_fault(drill, standard_faults[i].name))
            break;
        standard_faults[i].cause(&cast);
        drill_end_fault(drill);
    }
    drill_end(drill);
    local_check(&cast.cluster);
    bool went_well = !drill->problem && verdict_of(drill).code == EXIT_DONE;
    local_close(&cast.cluster, !went_well && !stop_signal());
}
