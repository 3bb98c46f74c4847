#include "replicator/core/memory.h"

#include "replicator/core/hosts.h"

#include <stdio.h>

void memory_load(Replicator *replicator) {
    Memory *memory = &replicator->memory;
    const Enq__ReplicatorMemory *stored =
        state_dir_read(replicator->dir, &enq__replicator_memory__descriptor, &replicator->arena);
    if (!stored) {
        memory->identity = replicator_random(replicator);
        if (!memory_sync(replicator))
            platform_fail(replicator->files.platform, "%s", state_dir_problem(replicator->dir));
        return;
    }
    *memory = (Memory){
        .identity = stored->identity,
        .is_replica = stored->replica,
        .table_id = stored->table_id,
        .granted = stored->granted,
        .active = stored->active,
        .grantee_process = stored->grantee_process,
        .prepared = record_from(stored->prepared),
        .inherited = record_from(stored->inherited),
        .successor = record_from(stored->successor),
        .keeper = stored->keeper,
        .token_ceiling = stored->token_ceiling,
        .longest_lease_ms = stored->longest_lease_ms,
        .machine = stored->machine,
        .boot = stored->boot,
    };
    Boot boot = replicator->settings.boot;
    if (boot.machine == memory->machine && boot.id != memory->boot)
        replicator->quiet_before_start_us = boot.up_us;
    snprintf(memory->grantee_host, sizeof memory->grantee_host, "%s", stored->grantee_host);
    replicator->stored = *memory;
}

bool memory_sync(Replicator *replicator) {
    Memory *memory = &replicator->memory;
    Enq__Record prepared = record_message(memory->prepared);
    Enq__Record inherited = record_message(memory->inherited);
    Enq__Record successor = record_message(memory->successor);
    Enq__ReplicatorMemory stored = ENQ__REPLICATOR_MEMORY__INIT;
    stored.identity = memory->identity;
    stored.replica = memory->is_replica;
    stored.table_id = memory->table_id;
    stored.granted = memory->granted;
    stored.active = memory->active;
    stored.grantee_host = memory->grantee_host;
    stored.grantee_process = memory->grantee_process;
    stored.prepared = &prepared;
    stored.inherited = &inherited;
    stored.successor = &successor;
    stored.keeper = memory->keeper;
    stored.token_ceiling = memory->token_ceiling;
    stored.longest_lease_ms = memory->longest_lease_ms;
    stored.machine = memory->machine = replicator->settings.boot.machine;
    stored.boot = memory->boot = replicator->settings.boot.id;
    if (!state_dir_write(replicator->dir, &stored.base)) {
        *memory = replicator->stored;
        return false;
    }
    replicator->stored = *memory;
    replicator->decide_at_us = 0;
    return true;
}

void memory_note_leases_renewed(Replicator *replicator) {
    replicator->acknowledged_us = replicator->timer.now.steady_us;
    replicator->quiet_before_start_us = 0;
}

void memory_set_grantee(Replicator *replicator, const Host *host) {
    Memory *memory = &replicator->memory;
    snprintf(memory->grantee_host, sizeof memory->grantee_host, "%s", host->name);
    memory->grantee_process = host->view.process;
    memory->keeper = host_record_keeper(host);
    replicator->grantee_heard_us = replicator->timer.now.steady_us;
    replicator->grantee_timeout_us = host->channel.peer_timeout_us;
}
