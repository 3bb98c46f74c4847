// Becoming the replica, and ceasing to be it.
//
// A spare is first *prepared* for a record, and becomes the replica only when some server shows
// that this record came into force. So a change that is cut short anywhere either never happened
// or is finished by whichever server comes next.
#include "replicator/core/internal.h"

// It may have been prepared more than once from the same table, and any of those may take effect.
static bool is_prepared_for(const Memory *memory, Record record) {
    bool was_proposed_before = memory->inherited.epoch != 0 &&
                               record.epoch > memory->inherited.epoch &&
                               record.epoch < memory->prepared.epoch;
    return record.table_id == memory->prepared.table_id && record.replica == memory->identity &&
           (record.epoch == memory->prepared.epoch || was_proposed_before);
}

static void become_replica(Replicator *replicator, uint64_t epoch) {
    Memory *memory = &replicator->memory;
    source_end(replicator);
    memory->is_replica = true;
    memory->table_id = memory->prepared.table_id;
    memory->active = epoch;
    memory->prepared = memory->successor = (Record){0};
    memory_sync(replicator);
    replicator->confirmed = true;
    replicator->grantee_heard_us = replicator->timer.now.steady_us;
    LOG(replicator, INFO, "now the replica: the record names it in epoch %" PRIu64, memory->active);
}

static void retire(Replicator *replicator, Record successor, const char *why) {
    source_end(replicator);
    replicator->memory.is_replica = false;
    replicator->memory.successor = successor;
    memory_sync(replicator);
    LOG(replicator, INFO, "now a spare: %s", why);
}

void membership_on_view(Replicator *replicator, Host *host) {
    const Memory *memory = &replicator->memory;
    Record record = host->view.record;
    if (record.epoch == 0)
        return;
    if (is_prepared_for(memory, record))
        become_replica(replicator, record.epoch);
    else if (!memory->is_replica || record.replica == memory->identity)
        return;
    else if (record.replica == 0 && record.epoch >= memory->active)
        retire(replicator, (Record){0}, "an operator has declared it dead");
    else if (record.replica != 0 && record.epoch > memory->active)
        retire(replicator, (Record){0}, "the record names another replicator");
}

void membership_on_retire(Replicator *replicator, Host *host, const Enq__Retire *request) {
    const Memory *memory = &replicator->memory;
    Record successor = record_from(request->successor);
    if (memory->is_replica && memory->granted == request->epoch)
        retire(replicator, successor, "the server has adopted another replicator");
    else if (!record_equal(memory->successor, successor))
        host_refuse(host, "the replica has granted a newer epoch");
}

static void prepare(Replicator *replicator, Record record, uint64_t oldest_epoch) {
    Memory *memory = &replicator->memory;
    source_end(replicator);
    replicator->copy->record = record;
    memory->is_replica = false;
    memory->prepared = record;
    memory->granted = record.epoch;
    memory->active = MAX_OF(memory->active, oldest_epoch);
    memory->token_ceiling = MAX_OF(memory->token_ceiling,
                                   records_last_token(replicator->copy->records) + TOKEN_HEADROOM);
    memory_sync(replicator);
    LOG(replicator, INFO, "ready to become the replica in epoch %" PRIu64, record.epoch);
}

void membership_finish_preparing(Replicator *replicator) {
    const Source *source = &replicator->source;
    if (source->preparing.epoch == 0 ||
        backup_durable_batch(replicator->backup) < replicator->copy->batch)
        return;
    memory_set_grantee(replicator, source->host);
    replicator->memory.inherited = source->table;
    prepare(replicator, source->preparing, source->table.epoch);
}

static uint64_t newest_epoch_in_force(Replicator *replicator) {
    uint64_t newest = replicator->memory.active;
    EACH_HOST (replicator, host) {
        newest = MAX_OF(newest, host->view.record.epoch);
    }
    return newest;
}

static const char *why_nothing_is_lost(Replicator *replicator) {
    bool is_replica = replicator->memory.is_replica;
    if (is_replica && replicator->confirmed && has_current_copy(replicator))
        return "nothing is lost: the replica has its copy";
    uint64_t newest = newest_epoch_in_force(replicator);
    EACH_HOST (replicator, host) {
        if (is_replica && replicator->confirmed && table_is_current(replicator, host->view.table))
            return "nothing is lost: a server has the table, and will refill the replica";
        if (host->view.table.epoch != 0 && host->view.table.epoch >= newest)
            return "nothing is lost: a server has the table; run `enqctl replica adopt`";
    }
    return NULL;
}

static void accept_loss(Replicator *replicator, Host *host, uint64_t least_epoch) {
    Memory *memory = &replicator->memory;
    const char *problem = why_nothing_is_lost(replicator);
    State *backup = problem || replicator->copy ? NULL : backup_read(replicator->backup, &problem);
    if (problem) {
        host_refuse(host, problem);
        return;
    }
    State *table = state_found(backup ? backup : replicator->copy, hosts_token_floor(replicator),
                               replicator->settings.max_lease_ms);
    state_free(backup);
    uint64_t newest = newest_epoch_in_force(replicator);
    uint64_t epoch = MAX_OF(least_epoch, MAX_OF(newest, memory->granted) + 1);
    memory_set_grantee(replicator, host);
    memory->grantee_process = 0;
    memory->inherited = (Record){0};
    source_end(replicator);
    copy_replace(replicator, table);
    LOG(replicator, WARNING,
        "accepting the loss of the table; %" PRIu64 " handed-over locks remain",
        records_row_count(table->records));
    prepare(replicator, (Record){replicator_random(replicator), epoch, memory->identity},
            MAX_OF(newest, 1));
}

void membership_on_prepare(Replicator *replicator, Host *host, const Enq__Prepare *request) {
    const Memory *memory = &replicator->memory;
    Source *source = &replicator->source;
    Record record = record_from(request->record);
    if (record.table_id == 0)
        accept_loss(replicator, host, record.epoch);
    else if (memory->is_replica || source->host != host || source->incoming)
        host_refuse(host, "this replicator is not a spare that is in sync with the server");
    else if (record.epoch <= MAX_OF(memory->granted, source->table.epoch) ||
             record.replica != memory->identity || record.table_id != source->table.table_id)
        host_refuse(host, "the proposed record does not fit this spare");
    else
        source->preparing = record;
}
