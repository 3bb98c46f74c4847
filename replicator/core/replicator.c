// The replicator's life: start, each loop pass, and the clean stop.
#include "replicator/core/following.h"
#include "replicator/core/granting.h"
#include "replicator/core/hosts.h"
#include "replicator/core/leaving.h"
#include "replicator/core/membership.h"
#include "replicator/core/memory.h"
#include "replicator/core/relaying.h"

#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>

Replicator *replicator_new(const ReplicatorSettings *settings, Files files, Instant now) {
    REQUIRE(settings->server_host_count > 0 && settings->server_host_count <= SERVER_HOSTS_MAX);
    Replicator *replicator = allocate_zeroed(sizeof *replicator);
    replicator->settings = *settings;
    replicator->files = files;
    replicator->timer = timer_start(now, settings->failover_timeout_ms);
    replicator->process = replicator_random(replicator);
    for (size_t index = 0; index < settings->server_host_count; index++)
        replicator->hosts[index].name = settings->server_hosts[index];
    char memory_path[PATH_MAX], copy_path[PATH_MAX];
    snprintf(memory_path, PATH_MAX, "%s/replica", settings->state_dir);
    snprintf(copy_path, PATH_MAX, "%s/saved-copy", settings->state_dir);
    replicator->dir = state_dir_new(files, hosts_keepalive(replicator), memory_path, copy_path);
    replicator->backup = backup_new(files, settings->backup_path);

    backup_inspect(replicator->backup);
    replicator->acknowledged_us = now.steady_us;
    memory_load(replicator);
    replicator->copy = state_dir_read_copy(replicator->dir);
    LOG(replicator, INFO, "replicator %016" PRIx64 " starts as %s, %s", replicator->memory.identity,
        replicator->memory.is_replica ? "the replica" : "a spare",
        replicator->copy ? "with its saved copy" : "without a copy");
    return replicator;
}

void replicator_free(Replicator *replicator) {
    backup_free(replicator->backup);
    state_dir_free(replicator->dir);
    state_free(replicator->source.incoming);
    state_free(replicator->copy);
    EACH_HOST (replicator, host) {
        channel_free(&host->channel);
    }
    buffer_free(&replicator->to_relay);
    arena_free(&replicator->arena);
    free(replicator);
}

void replicator_set_max_lease(Replicator *replicator, uint32_t max_lease_ms) {
    replicator->settings.max_lease_ms = max_lease_ms;
}

void replicator_set_time(Replicator *replicator, Instant now) {
    timer_set_time(&replicator->timer, now);
}

static void decide(Replicator *replicator) {
    char waited_for[sizeof replicator->waiting_for];
    memcpy(waited_for, replicator->waiting_for, sizeof waited_for);
    if (timer_take_check(&replicator->timer)) {
        state_dir_check(replicator->dir);
        backup_check(replicator->backup);
    }
    hosts_drop_silent(replicator);
    granting_decide(replicator);
    relaying_decide(replicator);
    if (replicator->waiting_for[0] && strcmp(waited_for, replicator->waiting_for) != 0)
        LOG(replicator, INFO, "%s", replicator->waiting_for);
    hosts_send_views(replicator, timer_take_ping(&replicator->timer));
    replicator->decide_at_us = timer_next_us(&replicator->timer, replicator->grantee_heard_us,
                                             granting_patience_us(replicator));
}

static void save_copy(Replicator *replicator) {
    source_end(replicator);
    const Memory *memory = &replicator->memory;
    if (replicator->copy && (memory->is_replica || memory->prepared.epoch != 0)) {
        state_dir_save(replicator->dir, replicator->copy);
        LOG(replicator, INFO, "saved the copy: %" PRIu64 " locks",
            records_row_count(replicator->copy->records));
    }
    replicator->saved = true;
}

uint64_t replicator_end_pass(Replicator *replicator) {
    bool busy = backup_pass(replicator->backup);
    if (replicator->leaving && !replicator->stopping)
        leaving_decide(replicator);
    if (replicator->stopping) {
        if (!replicator->saved && state_dir_is_idle(replicator->dir))
            save_copy(replicator);
        return busy ? 0 : NEVER;
    }
    following_acknowledge(replicator);
    relaying_send_batches(replicator);
    busy |= following_continue_audit(replicator);
    membership_finish_preparing(replicator);
    if (replicator->timer.now.steady_us >= replicator->decide_at_us)
        decide(replicator);
    busy |= relaying_continue_snapshots(replicator);
    return busy ? 0 : replicator->decide_at_us;
}

void replicator_stop(Replicator *replicator) {
    if (!replicator->leaving)
        leaving_begin(replicator);
}

bool replicator_has_stopped(const Replicator *replicator) {
    return replicator->saved && backup_is_idle(replicator->backup);
}

ReplicatorReport replicator_report(const Replicator *replicator) {
    const Source *source = &replicator->source;
    return (ReplicatorReport){
        .identity = replicator->memory.identity,
        .is_replica = replicator->memory.is_replica,
        .is_following = source->host && !source->incoming,
        .copy = replicator->copy,
        .waiting_for = replicator->waiting_for,
    };
}
