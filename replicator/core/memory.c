// What the replicator must still know after a crash.
#include "replicator/core/internal.h"

#include <stdio.h>

void memory_load(Replicator *replicator) {
    Memory *memory = &replicator->memory;
    const Enq__ReplicatorMemory *stored =
        files_read_message(replicator->files, replicator->memory_path,
                           &enq__replicator_memory__descriptor, &replicator->arena);
    if (!stored) {
        memory->identity = replicator_random(replicator);
        memory_sync(replicator);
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
        .token_ceiling = stored->token_ceiling,
    };
    snprintf(memory->grantee_host, sizeof memory->grantee_host, "%s", stored->grantee_host);
}

void memory_sync(Replicator *replicator) {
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
    stored.token_ceiling = memory->token_ceiling;
    files_write_message(replicator->files, replicator->memory_path, &stored.base);
    replicator->decide_at_us = 0;
}

void memory_set_grantee(Replicator *replicator, const Host *host) {
    Memory *memory = &replicator->memory;
    snprintf(memory->grantee_host, sizeof memory->grantee_host, "%s", host->name);
    memory->grantee_process = host->view.process;
    replicator->grantee_heard_us = replicator->timer.now.steady_us;
}
