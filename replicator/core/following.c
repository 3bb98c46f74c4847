#include "replicator/core/following.h"

#include "replicator/core/hosts.h"
#include "replicator/core/memory.h"
#include "replicator/core/relaying.h"

void copy_replace(Replicator *replicator, State *copy) {
    backup_follow(replicator->backup, NULL);
    replicator->backup_follows = false;
    relaying_end_all(replicator);
    replicator->source.is_recounting = false;
    files_discard_state(replicator->files, replicator->copy);
    replicator->copy = copy;
    replicator->decide_at_us = 0;
}

void source_end(Replicator *replicator) {
    if (replicator->source.is_recounting)
        state_recount_abandon(replicator->copy);
    files_discard_state(replicator->files, replicator->source.incoming);
    replicator->source = (Source){0};
}

static void follow_with_backup(Replicator *replicator) {
    State *copy = replicator->copy;
    if (replicator->backup_follows ||
        !backup_make_way_for(replicator->backup, copy->record.table_id,
                             hosts_keepalive(replicator)))
        return;
    backup_follow(replicator->backup, copy);
    replicator->backup_follows = true;
}

static void begin_acknowledging(Replicator *replicator) {
    follow_with_backup(replicator);
    replicator->source.owes_ack = true;
}

// This is the fence: the replica follows only the latest grantee, in the latest epoch.
static bool is_grantee(const Replicator *replicator, const Host *host, Record table) {
    const Memory *memory = &replicator->memory;
    return host->view.process == memory->grantee_process &&
           record_equal(table, (Record){memory->table_id, memory->granted, memory->identity});
}

static bool spare_prefers(const Replicator *replicator, const Host *host, Record table) {
    const Source *source = &replicator->source;
    if (table.epoch < replicator->memory.active)
        return false;
    return !source->host || source->host == host || table.epoch > source->table.epoch ||
           !host_is_alive(replicator, source->host);
}

void following_on_stream(Replicator *replicator, Host *host, const Enq__Stream *stream) {
    Source *source = &replicator->source;
    Record table = record_from(stream->table);
    if (replicator->memory.is_replica) {
        if (!is_grantee(replicator, host, table)) {
            if (source->host == host)
                source_end(replicator);
            return;
        }
    } else if (!spare_prefers(replicator, host, table)) {
        if (source->host == host)
            source_end(replicator);
        host_refuse(host, "this spare knows a newer epoch");
        return;
    } else if (source->host && source->host != host) {
        host_refuse(source->host, "this spare follows another server now");
    }
    source_end(replicator);
    const State *copy = replicator->copy;
    if (!stream->snapshot &&
        (!copy || !record_equal(copy->record, table) || copy->batch != stream->batch)) {
        host_drop(replicator, host, "it would resume where this copy is not");
        return;
    }

    LOG(replicator, INFO, "following %s in epoch %" PRIu64 " as %s, from %s", host->name,
        table.epoch, replicator->memory.is_replica ? "the replica" : "a spare",
        stream->snapshot ? "a snapshot" : "where the copy stands");
    *source = (Source){.host = host, .table = table};
    if (stream->snapshot) {
        source->incoming = state_new();
        source->incoming->record = table;
        source->incoming->batch = stream->batch;
    } else {
        begin_acknowledging(replicator);
    }
}

void following_on_batch(Replicator *replicator, const Enq__Batch *batch, Bytes payload) {
    Source *source = &replicator->source;
    BatchOutcome outcome = batch_apply(source->incoming ? source->incoming : replicator->copy,
                                       batch, !source->incoming);
    if (outcome == BATCH_OUT_OF_ORDER) {
        host_drop(replicator, source->host, "a batch is out of order");
        return;
    }
    if (outcome == BATCH_APPLIED) {
        if (!source->incoming) {
            source->owes_ack = true;
            relaying_on_batch(replicator, payload);
        }
        return;
    }
    bool copy_is_spoilt = !source->incoming;
    LOG(replicator, ERROR, "the copy differs from the server's table after batch %" PRIu64,
        batch->number);
    host_drop(replicator, source->host, "a new snapshot is needed");
    if (copy_is_spoilt)
        copy_replace(replicator, NULL);
}

void following_on_chunk(Replicator *replicator, const Enq__Chunk *chunk) {
    Source *source = &replicator->source;
    ChunkOutcome outcome = source->incoming ? chunk_apply(source->incoming, chunk) : CHUNK_DAMAGED;
    if (outcome == CHUNK_DAMAGED)
        host_drop(replicator, source->host, "its snapshot is damaged");
    if (outcome != CHUNK_WHOLE)
        return;
    // While the server is in the same epoch, the change of the record may still be on its way.
    if (replicator->memory.prepared.epoch != 0 &&
        !record_equal(source->table, replicator->memory.inherited)) {
        replicator->memory.prepared = replicator->memory.inherited = (Record){0};
        if (!memory_sync(replicator))
            LOG(replicator, INFO, "it stays prepared for a record that may never take effect");
    }
    State *whole = source->incoming;
    source->incoming = NULL;
    copy_replace(replicator, whole);
    LOG(replicator, INFO, "the copy is whole: %" PRIu64 " locks",
        records_row_count(whole->records));
    begin_acknowledging(replicator);
}

void following_on_audit(Replicator *replicator) {
    Source *source = &replicator->source;
    if (source->incoming)
        return;
    if (source->is_recounting)
        state_recount_abandon(replicator->copy);
    source->is_recounting = true;
    source->recounted_batch = replicator->copy->batch;
    state_recount_begin(replicator->copy);
}

bool following_continue_audit(Replicator *replicator) {
    Source *source = &replicator->source;
    StateRecount recount;
    if (!source->is_recounting || !state_recount_step(replicator->copy, &recount))
        return source->is_recounting;
    source->is_recounting = false;
    Enq__Audit audit = ENQ__AUDIT__INIT;
    audit.batch = source->recounted_batch;
    audit.checksum = recount.checksum;
    audit.locks = recount.locks;
    channel_send(&source->host->channel, PEER_MESSAGE(AUDIT, audit, &audit));
    return false;
}

// Before it acknowledges, the disk must know that older tables and lower tokens no longer do, and
// that leases were renewed in this boot. Returns false if it does not. For a longer lease only its
// own session waits.
static bool mark_active(Replicator *replicator) {
    Memory *memory = &replicator->memory;
    uint64_t token = records_last_token(replicator->copy->records);
    uint32_t lease_ms = replicator->source.host->view.longest_lease_ms;
    bool is_active = memory->active == memory->granted && memory->inherited.epoch == 0;
    bool is_covered = (is_active || !memory->is_replica) && token <= memory->token_ceiling &&
                      (memory->boot == 0 || memory->boot == replicator->settings.boot.id);
    bool ceiling_is_near = token + TOKEN_HEADROOM / 2 > memory->token_ceiling;
    if (is_covered && !ceiling_is_near && lease_ms == memory->longest_lease_ms)
        return true;
    if (memory->is_replica) {
        memory->inherited = (Record){0};
        memory->active = memory->granted;
    }
    memory->longest_lease_ms = lease_ms;
    if (ceiling_is_near)
        memory->token_ceiling = token + TOKEN_HEADROOM;
    if (!memory_sync(replicator))
        return is_covered;
    // The server's disk must know both bounds too before it answers, in case this one is lost.
    hosts_send_views(replicator, false);
    return true;
}

// Whatever a restart would find on the disk must still be true after the acknowledgement.
static bool may_acknowledge(Replicator *replicator) {
    if (!hosts_show_it_is_at_home(replicator))
        return false;
    if (!state_dir_remove_copy(replicator->dir))
        return false;
    // The record may name a prepared spare by now, so its server counts on its word too.
    const Memory *memory = &replicator->memory;
    bool counts = memory->is_replica || record_equal(replicator->source.table, memory->inherited);
    if (counts && !mark_active(replicator))
        return false;
    return !state_dir_is_in_doubt(replicator->dir);
}

void following_acknowledge(Replicator *replicator) {
    Source *source = &replicator->source;
    if (!source->host || source->incoming)
        return;
    follow_with_backup(replicator);
    uint64_t backed_up = backup_durable_batch(replicator->backup);
    if ((!source->owes_ack && backed_up == source->backed_up_sent) || !may_acknowledge(replicator))
        return;
    replicator->unfinished_takeovers = 0;
    memory_note_leases_renewed(replicator);
    Enq__Ack ack = ENQ__ACK__INIT;
    ack.batch = replicator->copy->batch;
    ack.backed_up = backed_up;
    ack.longest_lease_ms = replicator->memory.longest_lease_ms;
    ack.epoch = source->table.epoch;
    channel_send(&source->host->channel, PEER_MESSAGE(ACK, ack, &ack));
    source->owes_ack = false;
    source->backed_up_sent = backed_up;
}
