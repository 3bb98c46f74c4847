#include "replicator/core/granting.h"

#include "replicator/core/following.h"
#include "replicator/core/founding.h"
#include "replicator/core/hosts.h"
#include "replicator/core/memory.h"
#include "replicator/core/recovery.h"
#include "replicator/core/relaying.h"

#include <stdarg.h>
#include <stdio.h>

void granting_wait_for(Replicator *replicator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(replicator->waiting_for, sizeof replicator->waiting_for, format, arguments);
    va_end(arguments);
}

bool table_is_current(const Replicator *replicator, Record table) {
    const Memory *memory = &replicator->memory;
    return record_is_current(table, (Record){memory->table_id, memory->active, memory->identity},
                             memory->inherited);
}

bool has_current_copy(const Replicator *replicator) {
    return replicator->copy && table_is_current(replicator, replicator->copy->record);
}

Host *grantee_host(Replicator *replicator) {
    EACH_HOST (replicator, host) {
        if (strcmp(host->name, replicator->memory.grantee_host) == 0)
            return host;
    }
    return NULL;
}

// A takeover may have failed for being slower than the timeout, so each failure in a row doubles
// it.
uint64_t granting_patience_us(const Replicator *replicator) {
    unsigned failures = MAX_OF(replicator->unfinished_takeovers, 1) - 1;
    return MAX_OF(replicator->timer.timeout_us, replicator->grantee_timeout_us)
           << MIN_OF(failures, PATIENCE_DOUBLINGS_MAX);
}

// NULL while the latest grantee may still be serving.
static const char *why_grantee_is_done(Replicator *replicator) {
    const Memory *memory = &replicator->memory;
    if (memory->grantee_process == 0)
        return "no server has served this table yet";
    const Host *host = grantee_host(replicator);
    if (host && host->refused)
        return "the last server is gone: its host refuses connections";
    if (host && host->view.process != 0) {
        if (host->view.process != memory->grantee_process)
            return "the last server is gone: a new process answers on its host";
        if (host->view.grant_seen >= host->grant_sent && host->view.grant != memory->granted)
            return "the last server has handed over";
    }
    if (timer_silence_us(&replicator->timer, replicator->grantee_heard_us) >=
        granting_patience_us(replicator))
        return "the last server has been silent for enq/failover_timeout";
    return NULL;
}

// A replicator that was away may have been replaced meanwhile, by a server with a current table.
// That is its last grantee, or any earlier one too if the last has not served. With an arbiter the
// server finds out for itself.
static bool confirm_membership(Replicator *replicator) {
    bool grantee_has_served = replicator->memory.active == replicator->memory.granted;
    const Host *witness = grantee_has_served ? grantee_host(replicator) : NULL;
    bool all_confirm = true;
    EACH_HOST (replicator, host) {
        bool confirms = host->view.record.replica == replicator->memory.identity;
        all_confirm &= confirms;
        replicator->confirmed |=
            (confirms && host == witness) ||
            (host->view.arbiter && !host_is_of_other_deployment(replicator, host));
    }
    replicator->confirmed |= all_confirm;
    if (!replicator->confirmed)
        granting_wait_for(replicator,
                          "the replicator has restarted, and waits for %s to confirm that it "
                          "is still the replica",
                          witness ? witness->name : "every host in enq/serverhost");
    return replicator->confirmed;
}

// A standby that did not just give up, and on another machine, keeps the two copies apart. That
// counts for more than a quick takeover.
static Host *best_standby(Replicator *replicator, bool with_table) {
    Host *best = NULL;
    int best_rank = -1;
    EACH_HOST (replicator, host) {
        if (!host_is_asking(replicator, host) ||
            (with_table && !table_is_current(replicator, host->view.table)))
            continue;
        int rank = 4 * (host->view.process != replicator->memory.grantee_process) +
                   2 * !host->view.shares_machine +
                   (relaying_warmth(replicator, host) == ENQ__WARMTH__WARM);
        if (rank > best_rank) {
            best = host;
            best_rank = rank;
        }
    }
    return best;
}

// Whatever makes takeovers fail at once, they must not follow each other in a tight loop.
static bool may_grant(Replicator *replicator) {
    if (!state_dir_takes_writes(replicator->dir)) {
        granting_wait_for(replicator, "the replicator keeps its copy, but can grant nothing: %s",
                          state_dir_problem(replicator->dir));
        return false;
    }
    unsigned failures = replicator->unfinished_takeovers;
    uint64_t intervals = failures < 2 ? 0 : MIN_OF(failures - 1, PINGS_PER_TIMEOUT);
    if (replicator->timer.now.steady_us >=
        replicator->granted_us + intervals * timer_interval_us(&replicator->timer))
        return true;
    granting_wait_for(replicator, "%u takeovers in a row have failed: see the servers' logs",
                      failures);
    return false;
}

static void grant(Replicator *replicator, Host *host, const char *why) {
    Memory *memory = &replicator->memory;
    bool sends_copy = has_current_copy(replicator);
    memory->granted = MAX_OF(memory->granted, host->view.record.epoch) + 1;
    // Only an arbiter can choose between this grant and a recovery that is under way.
    if (!host->view.arbiter)
        memory->prepared = (Record){0};
    memory_set_grantee(replicator, host);
    if (!memory_sync(replicator))
        return;
    source_end(replicator);
    replicator->unfinished_takeovers++;
    replicator->granted_us = replicator->timer.now.steady_us;
    LOG(replicator, INFO, "granting epoch %" PRIu64 " to %s: %s", memory->granted, host->name, why);

    Record record = {memory->table_id, memory->granted, memory->identity};
    if (sends_copy)
        replicator->copy->record = record;
    host->grant_sent = memory->granted;
    hosts_send_views(replicator, false);
    Enq__Record granted = record_message(record);
    Enq__Grant message = ENQ__GRANT__INIT;
    message.record = &granted;
    message.keep_table = !sends_copy;
    message.founding = memory->active == 0;
    if (sends_copy) {
        relaying_ensure_stream(replicator, host);
        message.batch = replicator->copy->batch;
        message.checksum = state_checksum(replicator->copy);
    }
    channel_send(&host->channel, PEER_MESSAGE(GRANT, grant, &message));
}

// Without an arbiter every new replicator turns to the same host, which takes only one of them.
static Host *founding_server(Replicator *replicator) {
    Host *first = replicator->hosts;
    const Host *unheard = NULL;
    bool arbiter = false;
    bool chosen = false;
    EACH_HOST (replicator, host) {
        if (host->view.record.epoch != 0 &&
            host->view.record.replica != replicator->memory.identity)
            return NULL;
        chosen |= host->view.record.epoch != 0;
        arbiter |= host->view.arbiter;
        if (host->view.process == 0)
            unheard = host;
        if (strcmp(host->name, first->name) < 0)
            first = host;
    }
    if (arbiter || (chosen && !unheard))
        return best_standby(replicator, false);
    if (!unheard)
        return host_is_asking(replicator, first) ? first : NULL;
    granting_wait_for(replicator,
                      "a first table starts only when every host in enq/serverhost confirms "
                      "that it has never known one, and %s has not answered",
                      unheard->name);
    return NULL;
}

static void found_table(Replicator *replicator, const char *why) {
    Memory *memory = &replicator->memory;
    // A spare that holds a copy knows that there has been a table.
    if (replicator->copy && !has_current_copy(replicator))
        return;
    Host *host = founding_server(replicator);
    if (!host || !may_grant(replicator))
        return;
    // Nothing else remembers a table, but durable locks are never dropped unasked.
    const char *problem = NULL;
    State *table = founding_new_table(replicator, NULL, 0, &problem);
    if (problem) {
        granting_wait_for(replicator, "%s", problem);
        return;
    }
    if (!memory->is_replica) {
        memory->table_id = replicator_random(replicator);
        memory->is_replica = true;
        if (!memory_sync(replicator)) {
            files_discard_state(replicator->files, table);
            return;
        }
    }
    replicator->confirmed = true;
    // It has no epoch until it is granted, so the server of an earlier try cannot resume on it.
    table->record = (Record){memory->table_id, 0, memory->identity};
    copy_replace(replicator, table);
    if (host->channel.link)
        grant(replicator, host, why);
}

static bool some_server_has_the_table(Replicator *replicator) {
    EACH_HOST (replicator, host) {
        if (table_is_current(replicator, host->view.table))
            return true;
    }
    return false;
}

void granting_decide(Replicator *replicator) {
    const Memory *memory = &replicator->memory;
    replicator->waiting_for[0] = '\0';
    replicator->loss = false;
    replicator->recovery.invited = NULL;
    if (!memory->is_replica) {
        if (memory->active == 0 && !replicator->source.host)
            found_table(replicator, "this is the first start");
        return;
    }
    bool confirmed = memory->active == 0 || confirm_membership(replicator);
    const char *why = why_grantee_is_done(replicator);
    if (!confirmed || !why)
        return;
    if (memory->active == 0) {
        found_table(replicator, why);
        return;
    }
    Host *standby = best_standby(replicator, !has_current_copy(replicator));
    if (standby) {
        if (may_grant(replicator))
            grant(replicator, standby, why);
    } else if (!has_current_copy(replicator) && !some_server_has_the_table(replicator)) {
        replicator->loss = true;
        recovery_decide(replicator);
    }
}
