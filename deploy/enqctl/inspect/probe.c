#include "deploy/enqctl/inspect/probe.h"

#include "deploy/enqctl/frame/process.h"

typedef struct {
    Findings *findings;
    json_t *legs;
    uint64_t started_us;
} Stopwatch;

static bool end_leg(Stopwatch *watch, const char *leg, const char *meaning, enq_result result) {
    uint64_t took_us = steady_us() - watch->started_us;
    if (result == ENQ_OK) {
        json_object_set_new(watch->legs, leg, json_integer((json_int_t)took_us));
        finding_add(watch->findings, leg, "", FINDING_OK, "%s %s", duration_text(took_us).text,
                    meaning);
    } else {
        finding_add(watch->findings, leg, "", FINDING_FAILED, "%s: %s", enq_result_name(result),
                    last_message(result));
    }
    watch->started_us = steady_us();
    return result == ENQ_OK;
}

static void time_lock_and_unlock(Stopwatch *watch, enq_client *client) {
    char owner[ENQ_OWNER_SIZE];
    enq_make_owner(owner);
    enq_entry entry = {.name = "ENQ_DOCTOR", .argument = owner};
    enq_request lock = {.size = sizeof lock, .owner = owner, .locks = &entry, .lock_count = 1};
    enq_request unlock = {
        .size = sizeof lock, .owner = owner, .unlocks = &entry, .unlock_count = 1};
    if (!end_leg(watch, "lock", "with the second copy's acknowledgement",
                 enq_lock(client, &lock, NULL)))
        return;
    enq_result result = enq_lock(client, &unlock, NULL);
    end_leg(watch, "unlock", "likewise",
            result == ENQ_OK && enq_last_reply()->not_held_count > 0 ? ENQ_NOT_HELD : result);
}

json_t *probe_locking(Ctl *ctl, Health *health) {
    Stopwatch watch = {&health->findings, json_object(), steady_us()};
    Enq__ClusterRequest status = {.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS,
                                  .status = &(Enq__StatusRequest)ENQ__STATUS_REQUEST__INIT};
    end_leg(&watch, "network", "to the server and back",
            cluster_call(health->summary->client, status));
    enq_client *client = ctl_connect(ctl, NULL);
    if (end_leg(&watch, "session", "to connect and open a session", enq_ping(client)))
        time_lock_and_unlock(&watch, client);
    enq_close(client, ctl->timeout_ms);
    return watch.legs;
}
