#include "replicator/core/membership.h"

#include "replicator/core/following.h"
#include "replicator/core/hosts.h"
#include "replicator/core/memory.h"
#include "replicator/core/recovery.h"

// It may have been prepared more than once from the same table, and any of those may take effect.
static bool is_prepared_for(const Memory *memory, Record record) {
    bool was_proposed_before = memory->inherited.epoch != 0 &&
                               record.epoch > memory->inherited.epoch &&
                               record.epoch < memory->prepared.epoch;
    return record.table_id == memory->prepared.table_id && record.replica == memory->identity &&
           (record.epoch == memory->prepared.epoch || was_proposed_before);
}

static void become_replica(Replicator *replicator, const Host *host, uint64_t epoch) {
    Memory *memory = &replicator->memory;
    memory->is_replica = true;
    memory->table_id = memory->prepared.table_id;
    memory->active = epoch;
    memory->prepared = memory->successor = (Record){0};
    if (!memory_sync(replicator))
        return;
    source_end(replicator);
    replicator->unfinished_takeovers = 0;
    replicator->confirmed = true;
    replicator->grantee_heard_us = replicator->timer.now.steady_us;
    host_audit(replicator, host, "become_replica", NULL);
    LOG(replicator, INFO, "now the replica: the record names it in epoch %" PRIu64, memory->active);
}

static void retire(Replicator *replicator, const Host *host, Record successor, const char *why) {
    replicator->memory.is_replica = false;
    replicator->memory.successor = successor;
    if (!memory_sync(replicator))
        return;
    source_end(replicator);
    host_audit(replicator, host, "retire", NULL);
    LOG(replicator, INFO, "now a spare: %s", why);
}

void membership_on_view(Replicator *replicator, Host *host) {
    const Memory *memory = &replicator->memory;
    Record record = host->view.record;
    if (record.epoch == 0)
        return;
    if (is_prepared_for(memory, record))
        become_replica(replicator, host, record.epoch);
    else if (!memory->is_replica || record.replica == memory->identity ||
             host_is_of_other_cluster(replicator, host))
        return;
    else if (record.replica == 0 && record.epoch >= memory->active)
        retire(replicator, host, (Record){0}, "an operator has declared it dead");
    else if (record.replica != 0 && record.epoch > memory->active)
        retire(replicator, host, (Record){0}, "the record names another replicator");
}

void membership_on_retire(Replicator *replicator, Host *host, const Enq__Retire *request) {
    const Memory *memory = &replicator->memory;
    Record successor = record_from(request->successor);
    if (memory->is_replica && memory->granted == request->epoch)
        retire(replicator, host, successor, "the server has adopted another replicator");
    if (!memory->is_replica && record_equal(memory->successor, successor))
        return;
    host_refuse(
        host,
        state_dir_takes_writes(replicator->dir)
            ? "the replica has granted a newer epoch"
            : "the old replica cannot write to its disk, so it cannot retire: stop it, and add --old-is-dead");
}

// A replica that accepts a loss stays the replica of the old table until the record changes, since
// the change may never happen and a server may yet come back with that table.
void membership_prepare(Replicator *replicator, Host *host, State *copy, Record record,
                        uint64_t oldest_epoch) {
    Memory *memory = &replicator->memory;
    memory->prepared = record;
    memory->granted = record.epoch;
    memory->active = MAX_OF(memory->active, oldest_epoch);
    memory->token_ceiling =
        MAX_OF(memory->token_ceiling, records_last_token(copy->records) + TOKEN_HEADROOM);
    memory_note_leases_renewed(replicator);
    if (!memory_sync(replicator)) {
        if (copy != replicator->copy)
            files_discard_state(replicator->files, copy);
        host_refuse(host, state_dir_problem(replicator->dir));
        return;
    }
    source_end(replicator);
    if (copy != replicator->copy)
        copy_replace(replicator, copy);
    copy->record = record;
    LOG(replicator, INFO, "ready to become the replica in epoch %" PRIu64, record.epoch);
}

void membership_finish_preparing(Replicator *replicator) {
    Source *source = &replicator->source;
    Record record = source->preparing;
    if (record.epoch == 0 || backup_durable_batch(replicator->backup) < replicator->copy->batch)
        return;
    source->preparing = (Record){0};
    memory_set_grantee(replicator, source->host);
    replicator->memory.inherited = source->table;
    replicator->memory.longest_lease_ms = hosts_longest_lease_ms(replicator);
    membership_prepare(replicator, source->host, replicator->copy, record, source->table.epoch);
}

void membership_on_prepare(Replicator *replicator, Host *host, const Enq__Prepare *request) {
    const Memory *memory = &replicator->memory;
    Source *source = &replicator->source;
    Record record = record_from(request->record);
    if (record.table_id == 0)
        recovery_on_prepare(replicator, host, request);
    else if (memory->is_replica || source->host != host || source->incoming)
        host_refuse(host, "this replicator is not a spare that is in sync with the server");
    else if (record.epoch <= MAX_OF(memory->granted, source->table.epoch) ||
             record.replica != memory->identity || record.table_id != source->table.table_id)
        host_refuse(host, "the proposed record does not fit this spare");
    else
        source->preparing = record;
}
