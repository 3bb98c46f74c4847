#include "replicator/core/leaving.h"

#include "replicator/core/hosts.h"

void leaving_begin(Replicator *replicator) {
    replicator->leaving = true;
    replicator->leave_by_us = replicator->timer.now.steady_us + RELIEF_MS_MAX * US_PER_MS;
    replicator->decide_at_us = 0;
}

// The record may name a prepared spare at any moment, until its server streams to it again, or
// knows of another replica in that epoch.
static bool is_being_adopted(Replicator *replicator) {
    const Memory *memory = &replicator->memory;
    EACH_HOST (replicator, host) {
        Record record = host->view.record;
        bool is_passed_over = record.epoch >= memory->prepared.epoch && record.replica != 0 &&
                              record.replica != memory->identity;
        if (host_is_alive(replicator, host) && host->view.process == memory->grantee_process)
            return memory->prepared.epoch != 0 && !replicator->source.host && !is_passed_over;
    }
    return false;
}

static bool is_depended_on(Replicator *replicator) {
    if (!replicator->memory.is_replica)
        return is_being_adopted(replicator);
    // One that can neither acknowledge nor grant has nobody to wait for.
    return replicator->source.host ||
           (replicator->memory.active != 0 && replicator->confirmed && !replicator->loss);
}

// A standby counts too, since it may be about to take over from a server that stops on this host.
static bool may_be_relieved(Replicator *replicator) {
    EACH_HOST (replicator, host) {
        if (host_is_alive(replicator, host) && host->view.has_spare &&
            !host_is_of_other_cluster(replicator, host))
            return true;
    }
    return false;
}

// Without an arbiter, this may be the only process that knows the new record.
static bool has_yet_to_name_its_successor(Replicator *replicator) {
    EACH_HOST (replicator, host) {
        if (host_is_alive(replicator, host) &&
            host->view.record.epoch < replicator->memory.successor.epoch)
            return true;
    }
    return false;
}

void leaving_decide(Replicator *replicator) {
    bool waits = (is_depended_on(replicator) && may_be_relieved(replicator)) ||
                 has_yet_to_name_its_successor(replicator);
    if (waits && replicator->timer.now.steady_us < replicator->leave_by_us)
        return;
    if (waits)
        LOG(replicator, WARNING, "no spare has taken this replicator's place in %d ms",
            RELIEF_MS_MAX);
    LOG(replicator, INFO, "stopping: nothing more is acknowledged");
    replicator->stopping = true;
}
