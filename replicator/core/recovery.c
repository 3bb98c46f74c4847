#include "replicator/core/recovery.h"

#include "common/state/cluster_id.h"
#include "replicator/core/founding.h"
#include "replicator/core/granting.h"
#include "replicator/core/hosts.h"
#include "replicator/core/membership.h"
#include "replicator/core/memory.h"

#include <stdio.h>
#include <strings.h>

enum {
    TIMEOUTS_TO_CHANGE_THE_RECORD = 2,
    TIMEOUTS_BEFORE_READING_AGAIN = 20,
};

#define OR_ACCEPT_THE_LOSS "run `enqctl recover --accept-loss`"

static bool has_arbiter(Replicator *replicator) {
    EACH_HOST (replicator, host) {
        if (host->view.arbiter)
            return true;
    }
    return false;
}

// A table that this replica's grant is bringing to the server counts too.
static bool confirms_the_loss(const Replicator *replicator, const Host *host) {
    return host_is_alive(replicator, host) && host->view.grant == 0 &&
           host->view.grant_seen >= host->grant_sent &&
           !table_is_current(replicator, host->view.table) &&
           host->view.record.replica == replicator->memory.identity;
}

// Only the grantees since the active epoch can have the table. Without an arbiter, any host may
// also know that an operator has replaced this replica while it was away.
static const Host *first_that_must_confirm(Replicator *replicator) {
    const Memory *memory = &replicator->memory;
    bool one_will_do = has_arbiter(replicator) && memory->active == memory->granted;
    const Host *grantee = one_will_do ? grantee_host(replicator) : NULL;
    EACH_HOST (replicator, host) {
        if ((!grantee || host == grantee) &&
            (!confirms_the_loss(replicator, host) || host->view.may_have_forgotten))
            return host;
    }
    return NULL;
}

// None asks if the record names a table that an earlier recovery left unfinished.
static const Host *best_recoverer(Replicator *replicator) {
    const Host *best = NULL;
    EACH_HOST (replicator, host) {
        if (confirms_the_loss(replicator, host) && (!best || host->view.asks > best->view.asks))
            best = host;
    }
    return best;
}

static void rest(Replicator *replicator, uint64_t timeouts) {
    replicator->recovery.rests_until_us =
        replicator->timer.now.steady_us + timeouts * replicator->timer.timeout_us;
    replicator->decide_at_us = 0;
}

void recovery_decide(Replicator *replicator) {
    Recovery *recovery = &replicator->recovery;
    const Host *awaited = first_that_must_confirm(replicator);
    if (recovery->obstacle[0])
        granting_wait_for(replicator, "both copies are lost, and %s: put the file back, or %s",
                          recovery->obstacle, OR_ACCEPT_THE_LOSS);
    else if (awaited && host_is_alive(replicator, awaited) && awaited->view.may_have_forgotten)
        granting_wait_for(replicator, "both copies are lost, and %s has a new state directory: %s",
                          awaited->name, OR_ACCEPT_THE_LOSS);
    else if (awaited)
        granting_wait_for(replicator,
                          "the replica has no copy, and waits for the server at %s, which may have "
                          "the table: start it, or if it is gone for good, %s",
                          awaited->name, OR_ACCEPT_THE_LOSS);
    else if (!state_dir_takes_writes(replicator->dir))
        granting_wait_for(replicator, "both copies are lost, and the replica %s",
                          state_dir_problem(replicator->dir));
    else
        granting_wait_for(replicator, "both copies are lost: recovering from the backup file");
    if (!awaited && state_dir_takes_writes(replicator->dir) &&
        replicator->timer.now.steady_us >= recovery->rests_until_us)
        recovery->invited = best_recoverer(replicator);
}

static uint64_t newest_epoch_in_force(Replicator *replicator) {
    uint64_t newest = replicator->memory.active;
    EACH_HOST (replicator, host) {
        newest = MAX_OF(newest, host->view.record.epoch);
    }
    return newest;
}

static void offer(Replicator *replicator, Host *host, State *table, uint64_t table_id,
                  uint64_t least_epoch) {
    Memory *memory = &replicator->memory;
    uint64_t newest = newest_epoch_in_force(replicator);
    uint64_t epoch = MAX_OF(least_epoch, MAX_OF(newest, memory->granted) + 1);
    memory_set_grantee(replicator, host);
    memory->grantee_process = 0;
    memory->inherited = (Record){0};
    memory->longest_lease_ms = (uint32_t)table->quarantine_ms;
    replicator->recovery.obstacle[0] = '\0';
    rest(replicator, TIMEOUTS_TO_CHANGE_THE_RECORD);
    membership_prepare(replicator, host, table, (Record){table_id, epoch, memory->identity},
                       MAX_OF(newest, 1));
}

// ---- Without an operator ----

// No session has been answered since this replica's last acknowledgement.
static uint64_t lease_left_ms(const Replicator *replicator) {
    uint64_t quiet_us = replicator->timer.now.steady_us - replicator->acknowledged_us +
                        replicator->quiet_before_start_us;
    uint64_t longest_ms = replicator->memory.longest_lease_ms;
    return longest_ms - MIN_OF(longest_ms, quiet_us / US_PER_MS);
}

static void recover(Replicator *replicator, Host *host, uint64_t least_epoch) {
    uint64_t lost_table_id = replicator->memory.table_id;
    granting_decide(replicator);
    if (!replicator->recovery.invited || !confirms_the_loss(replicator, host)) {
        host_refuse(host, "the replica no longer sees a loss that it may recover from");
        return;
    }
    const char *problem = NULL;
    State *table =
        founding_from_own_file(replicator, lost_table_id, lease_left_ms(replicator), &problem);
    if (problem) {
        snprintf(replicator->recovery.obstacle, REASON_BYTES, "%s", problem);
        rest(replicator, TIMEOUTS_BEFORE_READING_AGAIN);
        host_refuse(host, problem);
        return;
    }
    LOG(replicator, WARNING,
        "both copies are lost, and no host has the table: recovering all %" PRIu64 " durable locks",
        records_row_count(table->records));
    offer(replicator, host, table, heir_table_id(lost_table_id), least_epoch);
}

// ---- On an operator's word ----

// From the latest table that anyone in reach remembers, so that the cluster keeps its identity.
static uint64_t new_table_id(Replicator *replicator) {
    Record lost = replicator->copy ? replicator->copy->record : (Record){0};
    if (replicator->memory.active > lost.epoch && replicator->memory.table_id != 0)
        lost = (Record){replicator->memory.table_id, replicator->memory.active, 0};
    EACH_HOST (replicator, host) {
        if (host->view.record.table_id != 0 && host->view.record.epoch > lost.epoch &&
            !host_is_of_other_cluster(replicator, host))
            lost = host->view.record;
    }
    return successor_table_id(lost.table_id, replicator_random(replicator));
}

static const char *why_nothing_is_lost(Replicator *replicator) {
    bool is_replica = replicator->memory.is_replica;
    if (is_replica && replicator->confirmed && has_current_copy(replicator))
        return "nothing is lost: the replica has its copy";
    uint64_t newest = newest_epoch_in_force(replicator);
    EACH_HOST (replicator, host) {
        if (!host_is_alive(replicator, host))
            continue;
        if (is_replica && replicator->confirmed && table_is_current(replicator, host->view.table))
            return "nothing is lost: a server has the table, and will refill the replica";
        if (host->view.table.epoch != 0 && host->view.table.epoch >= newest)
            return "nothing is lost: a server has the table; run `enqctl replica adopt`";
    }
    return NULL;
}

static bool is_vouched_for(const Host *host, const Enq__Prepare *request) {
    for (size_t index = 0; index < request->n_vouched_for; index++)
        if (strcasecmp(request->vouched_for[index], host->name) == 0)
            return true;
    return false;
}

// The operator's own list of hosts may be incomplete, so it is checked here.
static const char *why_another_may_serve(Replicator *replicator, const Enq__Prepare *request) {
    static const size_t TEXT_BYTES = 2 * (size_t)REASON_BYTES;
    EACH_HOST (replicator, host) {
        if (host_is_alive(replicator, host) || is_vouched_for(host, request))
            continue;
        char *text = arena_allocate(&replicator->arena, TEXT_BYTES);
        snprintf(text, TEXT_BYTES,
                 "the server at %s cannot be asked, and may still serve: start it, or power its "
                 "host off and then add --vouch-for %s",
                 host->name, host->name);
        return text;
    }
    return NULL;
}

// The figures in reach may be a spare's or a standby's, and out of date. So the limit counts too.
static void accept_loss(Replicator *replicator, Host *host, const Enq__Prepare *request) {
    uint64_t limit_ms = MAX_OF(replicator->settings.max_lease_ms, request->max_lease_ms);
    uint64_t quarantine_ms = MAX_OF(limit_ms, hosts_longest_lease_ms(replicator));
    const char *problem = why_nothing_is_lost(replicator);
    if (!problem && !request->is_only_server)
        problem = why_another_may_serve(replicator, request);
    State *table =
        problem ? NULL : founding_new_table(replicator, replicator->copy, quarantine_ms, &problem);
    host_audit(replicator, host, "recover", problem);
    if (problem) {
        host_refuse(host, problem);
        return;
    }
    LOG(replicator, WARNING, "accepting the loss of the table; %" PRIu64 " durable locks remain",
        records_row_count(table->records));
    offer(replicator, host, table, new_table_id(replicator), record_from(request->record).epoch);
}

void recovery_on_prepare(Replicator *replicator, Host *host, const Enq__Prepare *request) {
    if (request->unattended)
        recover(replicator, host, record_from(request->record).epoch);
    else
        accept_loss(replicator, host, request);
}
